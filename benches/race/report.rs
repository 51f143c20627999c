//! Prints the figures: those of the first engine, the baseline, in full, and the others as ratios to them.
//!
//! The output is Markdown, aligned so that it also reads in a terminal.

use std::iter;

use crate::engine::Engine;
use crate::figure::{Comparison, Figure};
use crate::race::{Entry, Results, Row};
use crate::startup::{self, Startup};

const REUSED: char = '†';
const ASIDE: char = '‡';

pub fn race(results: &Results) {
    for figure in Figure::ALL {
        print_figure(figure, results);
    }
    let mut notes = Vec::from_iter(results.rounds.map(|rounds| format!("Rounds: {rounds}")));
    notes.extend(results.engines.iter().filter_map(Engine::peer_version).map(|peer| format!("Peer: {peer}")));
    if results.engines.iter().any(Engine::is_debug_build) {
        notes.push("Warning: wasmelt is a debug build, which overstates what compiling costs".into());
    }
    print_notes(&notes);
}

fn print_figure(figure: Figure, results: &Results) {
    let Some(Comparison { rivals, headline, aside, means }) = Comparison::new(figure, results) else {
        return;
    };
    let (title, unit, places) = figure.style();
    let row_line = |label: &str, row: &Row| {
        let baseline = figure.of(&row.entries[0]).map_or("-".into(), |value| format!("{value:.places$}"));
        let ratio = |&column: &usize| cell(figure, &row.entries[column], number(figure.ratio(row, column)));
        line(label, cell(figure, &row.entries[0], baseline), rivals.iter().map(ratio))
    };

    let names = rivals.iter().map(|&column| results.engines[column].to_string());
    let mut table = vec![line(title, format!("{}, {unit}", results.engines[0]), names)];
    table.extend(headline.iter().map(|row| row_line(&row.program.name, row)));
    let mut notes = vec![];
    for mean in means {
        let mut label = String::from("geomean");
        if mean.programs.len() < headline.len() {
            let mark = format!("[{}]", notes.len() + 1);
            label = format!("{label} {mark}");
            notes.push(format!("{mark} over {}", mean.programs.join(", ")));
        }
        table.push(line(&format!("**{label}**"), String::new(), mean.ratios.into_iter().map(number)));
    }
    table.extend(aside.iter().map(|row| row_line(&format!("{} {ASIDE}", row.program.name), row)));

    for (mark, meaning) in [(REUSED, "from an earlier compilation"), (ASIDE, "in no mean")] {
        if table.iter().flatten().any(|text| text.contains(mark)) {
            notes.push(format!("{mark} {meaning}"));
        }
    }
    if matches!(figure, Figure::RunMemory) {
        notes.push("Linux starts the count from the few MB of the benchmark's own process".into());
    }
    print_table(&table);
    print_notes(&notes);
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
    print_notes(&[format!("Medians of {} runs with no arguments", startup::RUNS)]);
}

pub fn geomean(values: &[f64]) -> Option<f64> {
    let logarithms = values.iter().map(|value| value.ln());
    (!values.is_empty()).then(|| (logarithms.sum::<f64>() / values.len() as f64).exp())
}

pub fn number(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| format!("{value:.2}"))
}

fn cell(figure: Figure, entry: &Entry, value: String) -> String {
    match entry {
        Entry::Failed => "FAILED".into(),
        _ if figure.is_reused(entry) => format!("{REUSED}{value}"),
        _ => value,
    }
}

fn line(label: &str, baseline: String, rivals: impl Iterator<Item = String>) -> Vec<String> {
    iter::chain([label.into(), baseline], rivals).collect()
}

/// Prints a heading and lines of its length, the first column aligned to the left and the others to the right.
pub fn print_table(table: &[Vec<String>]) {
    let width = |column: usize| table.iter().map(|line| line[column].chars().count()).fold(2, usize::max);
    let print_line = |line: &[String]| {
        print!("| {:<1$} |", line[0], width(0));
        for (column, text) in line.iter().enumerate().skip(1) {
            print!(" {text:>0$} |", width(column));
        }
        println!();
    };
    let rules = (1..table[0].len()).map(|column| format!("{:->1$}", ':', width(column)));
    println!();
    print_line(&table[0]);
    print_line(&Vec::from_iter(iter::once("-".repeat(width(0))).chain(rules)));
    table[1..].iter().for_each(|line| print_line(line));
}

fn print_notes(notes: &[String]) {
    if !notes.is_empty() {
        println!("\n- {}", notes.join("\n- "));
    }
}
