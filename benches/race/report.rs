//! Prints the figures: those of the first engine, the baseline, in full, and the others as ratios to them.

use std::iter;

use crate::engine::Engine;
use crate::race::{Entry, Results, Row};
use crate::startup::{self, Startup};

#[derive(Clone, Copy)]
enum Figure {
    RunTime,
    CompileTime,
    CompileMemory,
}

impl Figure {
    const ALL: [Figure; 3] = [Figure::RunTime, Figure::CompileTime, Figure::CompileMemory];

    fn title_and_unit(self) -> (&'static str, &'static str) {
        match self {
            Figure::RunTime => ("Run time", "s"),
            Figure::CompileTime => ("Compile CPU time", "s"),
            Figure::CompileMemory => ("Peak compile memory", "MB"),
        }
    }

    fn of(self, entry: &Entry) -> Option<f64> {
        let Entry::Timed { compile, run_seconds } = entry else { return None };
        match self {
            Figure::RunTime => geomean(run_seconds),
            Figure::CompileTime => compile.map(|cost| cost.usage.cpu_seconds),
            Figure::CompileMemory => compile.map(|cost| cost.usage.peak_bytes as f64 / 1e6),
        }
    }

    fn ratio(self, row: &Row, column: usize) -> Option<f64> {
        Some(self.of(&row.entries[column])? / self.of(&row.entries[0])?)
    }

    fn is_reused(self, entry: &Entry) -> bool {
        !matches!(self, Figure::RunTime)
            && matches!(entry, Entry::Timed { compile: Some(cost), .. } if cost.reused)
    }
}

pub fn race(results: &Results) {
    for figure in Figure::ALL {
        print_figure(figure, results);
    }
    println!("\nRounds: {}", results.rounds);
    for engine in results.engines {
        if let Some(version) = engine.peer_version() {
            println!("Peer: {version}");
        }
    }
    for (program, feature) in &results.skipped {
        println!("Skipped: {}, which needs {feature}", program.name);
    }
    if results.engines.iter().any(Engine::is_debug_build) {
        println!("Warning: wasmelt is a debug build, which overstates what compiling costs");
    }
}

fn print_figure(figure: Figure, Results { engines, rows, .. }: &Results) {
    // An engine with nothing to show gets no column, unless it is the baseline.
    let shows = |entry: &Entry| matches!(entry, Entry::Failed) || figure.of(entry).is_some();
    let has_column = |column: usize| rows.iter().any(|row| shows(&row.entries[column]));
    if !has_column(0) {
        return;
    }
    let rivals: Vec<usize> = (1..engines.len()).filter(|&column| has_column(column)).collect();

    let (title, unit) = figure.title_and_unit();
    let names = rivals.iter().map(|&column| engines[column].to_string());
    let mut table = vec![line(title, format!("{}, {unit}", engines[0]), names)];
    for row in rows {
        let baseline = cell(figure, &row.entries[0], figure.of(&row.entries[0]));
        let ratios =
            rivals.iter().map(|&column| cell(figure, &row.entries[column], figure.ratio(row, column)));
        table.push(line(&row.program.name, baseline, ratios));
    }

    let mut notes = vec![];
    for sample in samples(figure, rows, &rivals) {
        let mut label = String::from("geomean");
        if sample.len() < rows.len() {
            let mark = format!("[{}]", notes.len() + 1);
            let names: Vec<&str> = sample.iter().map(|&index| rows[index].program.name.as_str()).collect();
            label = format!("{label} {mark}");
            notes.push(format!("{mark} over {}", names.join(", ")));
        }
        let means = rivals.iter().map(|&column| {
            let ratios: Option<Vec<f64>> = sample.iter().map(|&i| figure.ratio(&rows[i], column)).collect();
            number(ratios.and_then(|ratios| geomean(&ratios)))
        });
        table.push(line(&label, String::new(), means));
    }
    if rows.iter().flat_map(|row| &row.entries).any(|entry| figure.is_reused(entry)) {
        notes.push("* reused from an earlier race".into());
    }
    print_table(&table);
    notes.iter().for_each(|note| println!("  {note}"));
}

/// Returns the sets of rows to take means over, largest first: for each rival, those where it has a ratio.
///
/// Means over different programs cannot be compared. So each set gets a line of its own, with every rival
/// that has all of its programs.
fn samples(figure: Figure, rows: &[Row], rivals: &[usize]) -> Vec<Vec<usize>> {
    let mut samples: Vec<Vec<usize>> = (rivals.iter())
        .map(|&column| (0..rows.len()).filter(|&i| figure.ratio(&rows[i], column).is_some()).collect())
        .collect();
    samples.retain(|sample| !sample.is_empty());
    samples.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
    samples.dedup();
    samples
}

pub fn startup(startups: &[Startup]) {
    if startups.is_empty() {
        return;
    }
    let title = format!("Start-up of {}", startup::PROGRAM);
    let mut table =
        vec![vec![title, "size, KB".into(), "time, µs".into(), format!("to {}", startup::YARDSTICK)]];
    for Startup { engine, bytes, time, yardstick } in startups {
        table.push(vec![
            engine.to_string(),
            format!("{:.1}", *bytes as f64 / 1e3),
            time.as_micros().to_string(),
            number(Some(time.div_duration_f64(*yardstick))),
        ]);
    }
    print_table(&table);
    println!("  medians of {} runs with no arguments", startup::RUNS);
}

pub fn geomean(values: &[f64]) -> Option<f64> {
    let logarithms = values.iter().map(|value| value.ln());
    (!values.is_empty()).then(|| (logarithms.sum::<f64>() / values.len() as f64).exp())
}

pub fn number(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| format!("{value:.2}"))
}

fn cell(figure: Figure, entry: &Entry, value: Option<f64>) -> String {
    match entry {
        Entry::Failed => "FAILED".into(),
        _ if figure.is_reused(entry) => format!("*{}", number(value)),
        _ => number(value),
    }
}

fn line(label: &str, baseline: String, rivals: impl Iterator<Item = String>) -> Vec<String> {
    iter::chain([label.into(), baseline], rivals).collect()
}

/// Prints lines of equal length in columns, the first aligned to the left and the others to the right.
pub fn print_table(table: &[Vec<String>]) {
    let width = |column: usize| table.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    println!();
    for line in table {
        print!("{:<1$}", line[0], width(0));
        for (column, text) in line.iter().enumerate().skip(1) {
            print!("   {text:>0$}", width(column));
        }
        println!();
    }
}
