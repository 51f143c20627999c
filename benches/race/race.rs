//! The race itself: every engine compiles a program, and then they take turns to run it.
//!
//! Taking turns spreads a slow spell of the machine over all the engines. One that fails is out for that
//! program, and the race goes on.

use std::num::NonZeroU32;

use anyhow::Error;

use crate::compile::{self, Cost, Outcome};
use crate::engine::Engine;
use crate::manifest::Program;
use crate::process::Usage;
use crate::workload;

pub struct Results<'a> {
    pub engines: &'a [Engine],
    /// None if the programs were only compiled.
    pub rounds: Option<NonZeroU32>,
    pub rows: Vec<Row<'a>>,
    /// The programs that nobody ran because wasmelt refused them, each with the feature that it needs.
    pub skipped: Vec<(&'a Program, String)>,
}

pub struct Row<'a> {
    pub program: &'a Program,
    /// One for each engine.
    pub entries: Vec<Entry>,
}

#[derive(Clone)]
pub enum Entry {
    Absent,
    Failed,
    Timed { compile: Option<Cost>, runs: Vec<Usage> },
}

impl Results<'_> {
    pub fn all_passed(&self) -> bool {
        !self.rows.iter().flat_map(|row| &row.entries).any(|entry| matches!(entry, Entry::Failed))
    }
}

pub fn run<'a>(
    programs: &'a [Program],
    engines: &'a [Engine],
    rounds: Option<NonZeroU32>,
    reuse: bool,
) -> Results<'a> {
    let mut results = Results { engines, rounds, rows: vec![], skipped: vec![] };
    for program in programs {
        eprintln!("racing {}", program.name);
        match compile_all(program, engines, reuse) {
            Ok(mut entries) => {
                for _ in 0..rounds.map_or(0, NonZeroU32::get) {
                    run_round(program, engines, &mut entries);
                }
                results.rows.push(Row { program, entries });
            }
            Err(feature) => results.skipped.push((program, feature)),
        }
    }
    results
}

/// Returns an entry for each engine, or else the feature for which the program was refused.
fn compile_all(program: &Program, engines: &[Engine], reuse: bool) -> Result<Vec<Entry>, String> {
    // The peers go last, so that they spend nothing on a program that is skipped.
    let mut order: Vec<_> = engines.iter().enumerate().collect();
    order.sort_by_key(|(_, engine)| engine.is_peer());
    let mut entries = vec![Entry::Absent; engines.len()];
    for (index, engine) in order {
        entries[index] = match compile::run(engine, program, reuse) {
            Ok(Outcome::Ready(compile)) => Entry::Timed { compile, runs: vec![] },
            Ok(Outcome::Absent) => Entry::Absent,
            Ok(Outcome::Refused(feature)) => return Err(feature),
            Err(error) => fail(engine, program, &error),
        };
    }
    Ok(entries)
}

fn run_round(program: &Program, engines: &[Engine], entries: &mut [Entry]) {
    for (engine, entry) in engines.iter().zip(entries) {
        let Entry::Timed { runs, .. } = entry else { continue };
        match workload::run(engine, program) {
            Ok(usage) => runs.push(usage),
            Err(error) => *entry = fail(engine, program, &error),
        }
    }
}

fn fail(engine: &Engine, program: &Program, error: &Error) -> Entry {
    eprintln!("{} under {engine} FAILED: {error:#}", program.name);
    Entry::Failed
}
