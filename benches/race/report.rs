//! Prints the figures: those of the first engine, the baseline, in full, and the others as ratios to them.

use crate::contest::{Rules, Schedule};
use crate::engine::Engine;
use crate::figure::{self, BASELINE, Comparison, Figure, Style};
use crate::manifest::Program;
use crate::race::{Entry, Results, Row};
use crate::startup::{self, Startup};
use crate::table;

// Marks in a cell.
const REUSED: char = '†';
const ASIDE: char = '‡';
const SAME_CODE: char = '=';

pub fn race(results: &Results) {
    for figure in Figure::ALL {
        if let Some(comparison) = Comparison::new(figure, results) {
            print_figure(figure, &comparison, results.engines);
        }
    }
    if let [baseline, rival] = results.engines
        && baseline.as_wasmelt().is_some()
        && rival.as_wasmelt().is_some()
    {
        print_two_builds(results);
    }
    print_conditions(results.plan.running.unwrap_or(results.plan.compiling), results.engines);
}

/// Says how the figures were taken.
pub fn print_conditions<'a>(rules: Rules, engines: impl IntoIterator<Item = &'a Engine>) {
    let schedule = match rules.schedule {
        Schedule::Together => "at the same time on one core",
        Schedule::Apart => "in turns",
    };
    let mut notes = vec![format!("Rounds: {}, {schedule}", rules.rounds)];
    for engine in engines {
        if let Some(version) = engine.peer_version() {
            notes.push(format!("Peer: {version}"));
        }
        if engine.is_debug_build() {
            notes.push(format!("Warning: {engine} is a debug build, which overstates what compiling costs"));
        }
    }
    table::print_notes(&notes);
}

fn print_figure(figure: Figure, comparison: &Comparison, engines: &[Engine]) {
    let Comparison { rivals, headline, aside, means } = comparison;
    let Style { title, unit, .. } = figure.style();
    let mut heading = vec![title.into(), format!("{}, {unit}", engines[BASELINE])];
    heading.extend(rivals.iter().map(|&column| engines[column].to_string()));

    let mut lines = vec![heading];
    let mut notes = vec![];
    lines.extend(headline.iter().map(|row| figure_line(figure, row, rivals)));
    for mean in means {
        let mut line = vec!["**geomean**".into(), String::new()];
        if mean.programs.len() < headline.len() {
            let footnote = format!("[{}]", notes.len() + 1);
            line[0] = format!("**geomean {footnote}**");
            notes.push(format!("{footnote} over {}", mean.programs.join(", ")));
        }
        line.extend(mean.ratios.iter().copied().map(table::ratio));
        lines.push(line);
    }
    lines.extend(aside.iter().map(|row| figure_line(figure, row, rivals)));

    notes.extend(legend(&lines));
    if figure == Figure::RunMemory {
        notes.push("Linux starts the count from the few MB of the benchmark's own process".into());
    }
    table::print(&lines);
    table::print_notes(&notes);
}

fn figure_line(figure: Figure, row: &Row, rivals: &[usize]) -> Vec<String> {
    let value = table::number(figure.of(&row.entries[BASELINE]), figure.style().places);
    let mut line = vec![label(row.program), cell(figure, row, BASELINE, value)];
    line.extend(rivals.iter().map(|&column| ratio_cell(figure, row, column)));
    line
}

/// Sets all the figures of the second build side by side, each as a ratio to the first build's.
fn print_two_builds(results: &Results) {
    const RIVAL: usize = BASELINE + 1;
    let mut figures = Figure::ALL.to_vec();
    figures.retain(|&figure| Comparison::new(figure, results).is_some());
    let (aside, headline): (Vec<_>, Vec<_>) = results.rows.iter().partition(|row| row.program.aside);
    let row_line = |row: &Row| {
        let mut line = vec![label(row.program)];
        for &figure in &figures {
            line.push(ratio_cell(figure, row, RIVAL));
        }
        line
    };

    let mut heading = vec!["Second to first".to_string()];
    heading.extend(figures.iter().map(|figure| figure.style().title.into()));
    let mut means = vec!["**geomean**".to_string()];
    means.extend(figures.iter().map(|figure| table::ratio(figure.mean_ratio(&headline, RIVAL))));
    let mut lines = vec![heading];
    lines.extend(headline.into_iter().map(row_line));
    lines.push(means);
    lines.extend(aside.into_iter().map(row_line));

    let same = results.rows.iter().filter(|row| figure::has_same_code(row, RIVAL) == Some(true)).count();
    let mut notes = legend(&lines);
    notes.push(format!("The code is the same for {same} of {} programs", results.rows.len()));
    table::print(&lines);
    table::print_notes(&notes);
}

pub fn label(program: &Program) -> String {
    let name = &program.name;
    if program.aside { format!("{name} {ASIDE}") } else { name.clone() }
}

fn ratio_cell(figure: Figure, row: &Row, column: usize) -> String {
    if figure == Figure::CodeSize && figure::has_same_code(row, column) == Some(true) {
        return SAME_CODE.into();
    }
    cell(figure, row, column, table::ratio(figure.ratio(row, column)))
}

fn cell(figure: Figure, row: &Row, column: usize, value: String) -> String {
    let entry = &row.entries[column];
    if matches!(entry, Entry::Failed) {
        "FAILED".into()
    } else if figure.is_reused(entry) || figure.is_reused(&row.entries[BASELINE]) {
        format!("{REUSED}{value}")
    } else {
        value
    }
}

/// Explains the marks that appear under a table's heading.
pub fn legend(lines: &[Vec<String>]) -> Vec<String> {
    let meanings = [
        (REUSED, "from an earlier race, so less exact"),
        (ASIDE, "in no mean"),
        (SAME_CODE, "byte for byte the same code"),
    ];
    let mut notes = vec![];
    for (mark, meaning) in meanings {
        if lines[1..].iter().flatten().any(|text| text.contains(mark)) {
            notes.push(format!("{mark} {meaning}"));
        }
    }
    notes
}

pub fn startup(startups: &[Startup]) {
    if startups.is_empty() {
        return;
    }
    let title = format!("Start-up of {}", startup::PROGRAM);
    let mut lines =
        vec![vec![title, "size, KB".into(), "time, µs".into(), format!("to {}", startup::YARDSTICK)]];
    for Startup { engine, bytes, time, yardstick } in startups {
        lines.push(vec![
            engine.to_string(),
            format!("{:.1}", *bytes as f64 / 1e3),
            time.as_micros().to_string(),
            format!("{:.2}", time.div_duration_f64(*yardstick)),
        ]);
    }
    table::print(&lines);
    table::print_notes(&[format!("Medians of {} runs with no arguments", startup::RUNS)]);
}
