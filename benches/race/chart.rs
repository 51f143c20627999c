//! Draws the run times as an SVG bar chart: a group of bars for each program, and then for each mean.
//!
//! The background is transparent, and every colour is a middle tone that shows on white and on black.

use std::fmt::{self, Display, Formatter};
use std::iter;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fs_err as fs;

use crate::figure::{BASELINE, Comparison, Figure};
use crate::race::Results;

const INK: &str = "#737d87";
const COLOURS: [&str; 5] = ["#e8590c", "#3b8bd9", "#9aa3ad", "#2f9e6e", "#a371d9"];

// The layout, in pixels.
const WIDTH: f64 = 800.0;
const LEFT: f64 = 130.0;
const RIGHT: f64 = WIDTH - 45.0;
const TOP: f64 = 78.0;
const BAR: f64 = 12.0;
const GAP: f64 = 10.0;
const LETTER_WIDTH: f64 = 7.5;
const HALF_LETTER_HEIGHT: f64 = 4.0;

/// The distance between grid lines, as a ratio.
const STEP: f64 = 0.25;
/// Where the axis ends at the latest. A longer bar is cut off, and keeps its number.
const MAX_RATIO: f64 = 2.0;

struct Chart {
    baseline: String,
    rivals: Vec<String>,
    groups: Vec<Group>,
}

struct Group {
    label: String,
    subject: Subject,
    /// One for each rival that has a ratio.
    bars: Vec<Bar>,
}

struct Bar {
    /// The position among the chart's rivals.
    rival: usize,
    ratio: f64,
}

#[derive(Clone, Copy)]
enum Subject {
    Program,
    Mean,
}

pub fn write(results: &Results, path: &Path) -> Result<()> {
    const NOTHING_TO_DRAW: &str =
        "a chart needs a program that counts in the means, and two engines that ran it";
    let figure = Figure::RunTime;
    let Comparison { rivals, headline, means, .. } =
        Comparison::new(figure, results).context(NOTHING_TO_DRAW)?;
    ensure!(!means.is_empty(), NOTHING_TO_DRAW);

    let mut groups = vec![];
    for row in headline {
        let ratios: Vec<_> = rivals.iter().map(|&column| figure.ratio(row, column)).collect();
        groups.push(Group::new(row.program.name.clone(), Subject::Program, &ratios));
    }
    for mean in means {
        groups.push(Group::new(format!("geomean of {}", mean.programs.len()), Subject::Mean, &mean.ratios));
    }
    groups.retain(|group| !group.bars.is_empty());
    let chart = Chart {
        baseline: results.engines[BASELINE].to_string(),
        rivals: rivals.iter().map(|&column| results.engines[column].to_string()).collect(),
        groups,
    };
    Ok(fs::write(path, chart.to_string())?)
}

impl Group {
    fn new(label: String, subject: Subject, ratios: &[Option<f64>]) -> Group {
        let mut bars = vec![];
        for (rival, &ratio) in ratios.iter().enumerate() {
            if let Some(ratio) = ratio {
                bars.push(Bar { rival, ratio });
            }
        }
        Group { label, subject, bars }
    }

    fn height(&self) -> f64 {
        self.bars.len() as f64 * BAR
    }
}

impl Display for Chart {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let bottom = TOP + self.groups.iter().map(|group| group.height() + GAP).sum::<f64>();
        let title = format!("Run time as a share of {}'s (shorter is faster)", escape(&self.baseline));
        write!(f, r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom}" "#)?;
        writeln!(
            f,
            r#"viewBox="0 0 {WIDTH} {bottom}" font-family="sans-serif" font-size="13" fill="{INK}">"#
        )?;
        writeln!(f, "<title>{title}</title>")?;
        writeln!(f, r#"<text x="{LEFT}" y="18" font-size="15" font-weight="bold">{title}</text>"#)?;
        self.legend(f)?;
        self.grid(f, bottom)?;
        let mut top = TOP;
        for group in &self.groups {
            self.group(f, group, top)?;
            top += group.height() + GAP;
        }
        writeln!(f, "</svg>")
    }
}

impl Chart {
    /// The number of grid steps that the axis has.
    fn steps(&self) -> u32 {
        let ratios = self.groups.iter().flat_map(|group| &group.bars).map(|bar| bar.ratio);
        (ratios.fold(1.0, f64::max).min(MAX_RATIO) / STEP).ceil() as u32
    }

    fn x(&self, ratio: f64) -> f64 {
        let axis_end = f64::from(self.steps()) * STEP;
        let share = (ratio / axis_end).min(1.0);
        LEFT + ((RIGHT - LEFT) * share).round()
    }

    fn legend(&self, f: &mut Formatter) -> fmt::Result {
        let mut x = LEFT;
        for (name, colour) in iter::zip(&self.rivals, COLOURS.iter().cycle()) {
            writeln!(f, r#"<rect x="{x}" y="31" width="{BAR}" height="{BAR}" fill="{colour}"/>"#)?;
            writeln!(f, r#"<text x="{}" y="42">{}</text>"#, x + 1.5 * BAR, escape(name))?;
            x += 3.0 * BAR + name.len() as f64 * LETTER_WIDTH;
        }
        Ok(())
    }

    fn grid(&self, f: &mut Formatter, bottom: f64) -> fmt::Result {
        for ratio in (0..=self.steps()).map(|step| f64::from(step) * STEP) {
            let x = self.x(ratio);
            let top = TOP - GAP / 2.0;
            let (label, opacity) =
                if ratio == 1.0 { (escape(&self.baseline), 1.0) } else { (ratio.to_string(), 0.2) };
            writeln!(f, r#"<path d="M{x} {top}V{bottom}" stroke="{INK}" stroke-opacity="{opacity}"/>"#)?;
            writeln!(f, r#"<text x="{x}" y="{}" text-anchor="middle">{label}</text>"#, TOP - GAP)?;
        }
        Ok(())
    }

    fn group(&self, f: &mut Formatter, group: &Group, top: f64) -> fmt::Result {
        let weight = match group.subject {
            Subject::Program => "normal",
            Subject::Mean => "bold",
        };
        writeln!(f, r#"<g font-weight="{weight}">"#)?;
        let x = LEFT - GAP;
        let y = top + group.height() / 2.0 + HALF_LETTER_HEIGHT;
        writeln!(f, r#"<text x="{x}" y="{y}" text-anchor="end">{}</text>"#, escape(&group.label))?;
        for (index, &Bar { rival, ratio }) in group.bars.iter().enumerate() {
            let end = self.x(ratio);
            let y = top + index as f64 * BAR;
            let width = end - LEFT;
            let height = BAR - 1.0;
            let colour = COLOURS[rival % COLOURS.len()];
            writeln!(f, r#"<rect x="{LEFT}" y="{y}" width="{width}" height="{height}" fill="{colour}"/>"#)?;
            writeln!(f, r#"<text x="{}" y="{}" font-size="11">{ratio:.2}</text>"#, end + 4.0, y + BAR - 2.0)?;
        }
        writeln!(f, "</g>")
    }
}

/// An engine's name may hold a path, and so any character.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
