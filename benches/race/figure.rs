//! What a race measures, and how the engines compare in it with the first of them, the baseline.

use std::cmp::Reverse;

use crate::code::Code;
use crate::contest::Schedule;
use crate::race::{Entry, Results, Row};

/// The column of the baseline.
pub const BASELINE: usize = 0;

#[derive(Clone, Copy, PartialEq)]
pub enum Figure {
    RunTime,
    RunWallTime,
    RunMemory,
    CompileTime,
    CompileWallTime,
    CompileMemory,
    CodeSize,
    Spills,
}

pub struct Style {
    pub title: &'static str,
    pub unit: &'static str,
    /// The decimal places of a value in that unit.
    pub places: usize,
}

impl Figure {
    pub const ALL: [Figure; 8] = [
        Figure::RunTime,
        Figure::RunWallTime,
        Figure::RunMemory,
        Figure::CompileTime,
        Figure::CompileWallTime,
        Figure::CompileMemory,
        Figure::CodeSize,
        Figure::Spills,
    ];

    pub fn style(self) -> Style {
        let (title, unit, places) = match self {
            Figure::RunTime => ("Run time", "s", 2),
            Figure::RunWallTime => ("Run wall time", "s", 2),
            Figure::RunMemory => ("Run memory", "MB", 0),
            Figure::CompileTime => ("Compile time", "s", 2),
            Figure::CompileWallTime => ("Compile wall time", "s", 2),
            Figure::CompileMemory => ("Compile memory", "MB", 0),
            Figure::CodeSize => ("Code size", "KB", 0),
            Figure::Spills => ("Spills", "count", 0),
        };
        Style { title, unit, places }
    }

    /// Whether the figure means anything for the engine in this column. Contestants that share a core wait
    /// for each other, and only wasmelt logs its code.
    fn applies(self, results: &Results, column: usize) -> bool {
        match self {
            Figure::RunTime | Figure::RunMemory => results.plan.running.is_some(),
            Figure::RunWallTime => {
                results.plan.running.is_some_and(|rules| rules.schedule == Schedule::Apart)
            }
            Figure::CompileTime | Figure::CompileMemory => true,
            Figure::CompileWallTime => results.plan.compiling.schedule == Schedule::Apart,
            Figure::CodeSize | Figure::Spills => results.engines[column].as_wasmelt().is_some(),
        }
    }

    pub fn of(self, entry: &Entry) -> Option<f64> {
        let Entry::Timed { compile, run } = entry else { return None };
        Some(match self {
            Figure::RunTime => run.as_ref()?.cpu_seconds,
            Figure::RunWallTime => run.as_ref()?.wall_seconds,
            Figure::RunMemory => run.as_ref()?.peak_bytes as f64 / 1e6,
            Figure::CompileTime => compile.as_ref()?.usage.cpu_seconds,
            Figure::CompileWallTime => compile.as_ref()?.usage.wall_seconds,
            Figure::CompileMemory => compile.as_ref()?.usage.peak_bytes as f64 / 1e6,
            Figure::CodeSize => code(entry)?.bytes as f64 / 1e3,
            Figure::Spills => code(entry)?.spills as f64,
        })
    }

    pub fn ratio(self, row: &Row, column: usize) -> Option<f64> {
        let baseline = self.of(&row.entries[BASELINE])?;
        if baseline == 0.0 {
            return None;
        }
        Some(self.of(&row.entries[column])? / baseline)
    }

    /// Whether it is a measurement from an earlier race.
    pub fn is_reused(self, entry: &Entry) -> bool {
        matches!(self, Figure::CompileTime | Figure::CompileWallTime | Figure::CompileMemory)
            && matches!(entry, Entry::Timed { compile: Some(cost), .. } if cost.reused)
    }

    /// Whether the engine in this column has a value or a failure to show.
    fn has_column(self, results: &Results, column: usize) -> bool {
        let mut entries = results.rows.iter().map(|row| &row.entries[column]);
        self.applies(results, column)
            && entries.any(|entry| matches!(entry, Entry::Failed) || self.of(entry).is_some())
    }

    /// The mean of an engine's ratios, provided that it has one in each of the rows.
    pub fn mean_ratio(self, rows: &[&Row], column: usize) -> Option<f64> {
        let ratios: Option<Vec<f64>> = rows.iter().map(|row| self.ratio(row, column)).collect();
        geomean(&ratios?)
    }
}

fn code(entry: &Entry) -> Option<&Code> {
    let Entry::Timed { compile: Some(cost), .. } = entry else { return None };
    cost.code.as_ref()
}

/// Whether an engine's machine code is byte for byte that of the baseline, if both tell.
pub fn has_same_code(row: &Row, column: usize) -> Option<bool> {
    Some(code(&row.entries[BASELINE])?.digest == code(&row.entries[column])?.digest)
}

pub fn geomean(values: &[f64]) -> Option<f64> {
    if values.is_empty() {
        return None;
    }
    let sum: f64 = values.iter().map(|value| value.ln()).sum();
    Some((sum / values.len() as f64).exp())
}

/// One figure, over a whole race.
pub struct Comparison<'a> {
    /// The columns of the engines that have something to show, but for the baseline.
    pub rivals: Vec<usize>,
    /// The rows that count in the means.
    pub headline: Vec<&'a Row<'a>>,
    pub aside: Vec<&'a Row<'a>>,
    /// Means over different programs cannot be compared. So there is one for each set of programs on which
    /// some rival has ratios, the largest first.
    pub means: Vec<Mean<'a>>,
}

pub struct Mean<'a> {
    pub programs: Vec<&'a str>,
    /// One for each rival, provided that it has a ratio on all the programs.
    pub ratios: Vec<Option<f64>>,
}

impl<'a> Comparison<'a> {
    /// Returns `None` if the baseline has nothing to show.
    pub fn new(figure: Figure, results: &'a Results) -> Option<Comparison<'a>> {
        if !figure.has_column(results, BASELINE) {
            return None;
        }
        let others = BASELINE + 1..results.engines.len();
        let rivals: Vec<usize> = others.filter(|&column| figure.has_column(results, column)).collect();
        // Without the baseline there are no ratios.
        let rows = results.rows.iter().filter(|row| !matches!(row.entries[BASELINE], Entry::Absent));
        let (aside, headline): (Vec<_>, Vec<_>) = rows.partition(|row| row.program.aside);
        let means = means(figure, &headline, &rivals);
        Some(Comparison { rivals, headline, aside, means })
    }
}

fn means<'a>(figure: Figure, rows: &[&'a Row], rivals: &[usize]) -> Vec<Mean<'a>> {
    let mut means: Vec<Mean> = vec![];
    for &rival in rivals {
        let sample: Vec<&Row> =
            rows.iter().copied().filter(|row| figure.ratio(row, rival).is_some()).collect();
        let programs: Vec<&str> = sample.iter().map(|row| row.program.name.as_str()).collect();
        if programs.is_empty() || means.iter().any(|mean| mean.programs == programs) {
            continue;
        }
        let ratios = rivals.iter().map(|&column| figure.mean_ratio(&sample, column)).collect();
        means.push(Mean { programs, ratios });
    }
    means.sort_by_key(|mean| Reverse(mean.programs.len()));
    means
}
