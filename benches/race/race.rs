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
    let row = |program: &'a Program| {
        eprintln!("racing {}", program.name);
        let mut entries: Vec<_> = engines.iter().map(|engine| enter(engine, program, reuse)).collect();
        for _ in 0..rounds.map_or(0, NonZeroU32::get) {
            run_round(program, engines, &mut entries);
        }
        Row { program, entries }
    };
    Results { engines, rounds, rows: programs.iter().map(row).collect() }
}

fn enter(engine: &Engine, program: &Program, reuse: bool) -> Entry {
    match compile::run(engine, program, reuse) {
        Ok(Outcome::Ready(compile)) => Entry::Timed { compile, runs: vec![] },
        Ok(Outcome::Absent) => Entry::Absent,
        Err(error) => fail(engine, program, &error),
    }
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
