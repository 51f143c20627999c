//! The race itself. The engines compile each program in one contest, and then run it in another.
//! An engine that fails is out for that program, and the race goes on.

use anyhow::{Error, Result};

use crate::compile::{self, Cost};
use crate::contest::{self, Rules};
use crate::engine::Engine;
use crate::manifest::Program;
use crate::process::Usage;
use crate::workload::Workload;

#[derive(Clone, Copy)]
pub struct Plan {
    pub compiling: Rules,
    /// None if the programs are only compiled.
    pub running: Option<Rules>,
    /// An artifact of an earlier race will do.
    pub reuse: bool,
}

pub struct Results<'a> {
    pub engines: &'a [Engine],
    pub plan: Plan,
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    pub program: &'a Program,
    /// One for each engine.
    pub entries: Vec<Entry>,
}

#[derive(Clone)]
pub enum Entry {
    /// The engine does not take part on this program.
    Absent,
    Failed,
    /// What was built with the corpus has no cost of compiling.
    Timed {
        compile: Option<Cost>,
        run: Option<Usage>,
    },
}

impl Results<'_> {
    pub fn all_passed(&self) -> bool {
        !self.rows.iter().flat_map(|row| &row.entries).any(|entry| matches!(entry, Entry::Failed))
    }
}

pub fn run<'a>(programs: &'a [Program], engines: &'a [Engine], plan: Plan) -> Result<Results<'a>> {
    let mut rows = vec![];
    for program in programs {
        eprintln!("racing {}", program.name);
        let mut entries = compile_all(program, engines, plan)?;
        if let Some(rules) = plan.running {
            run_all(program, engines, rules, &mut entries)?;
        }
        rows.push(Row { program, entries });
    }
    Ok(Results { engines, plan, rows })
}

fn compile_all(program: &Program, engines: &[Engine], plan: Plan) -> Result<Vec<Entry>> {
    let mut entries = vec![Entry::Absent; engines.len()];
    let mut columns = vec![];
    let mut compilations = vec![];
    let compares_code = engines[0].as_wasmelt().is_some();
    for (column, engine) in engines.iter().enumerate() {
        if !engine.enters(program)? {
            continue;
        }
        if let Err(error) = engine.train(program, plan.reuse) {
            entries[column] = fail(engine, program, &error);
            continue;
        }
        entries[column] = Entry::Timed { compile: None, run: None };
        if let Some(compilation) = engine.compilation(program, compares_code)? {
            columns.push(column);
            compilations.push(compilation);
        }
    }
    for (column, cost) in columns.into_iter().zip(compile::race(compilations, plan.compiling, plan.reuse)?) {
        entries[column] = match cost {
            Ok(cost) => Entry::Timed { compile: Some(cost), run: None },
            Err(error) => fail(&engines[column], program, &error),
        };
    }
    Ok(entries)
}

fn run_all(program: &Program, engines: &[Engine], rules: Rules, entries: &mut [Entry]) -> Result<()> {
    let mut entrants = vec![];
    let mut workloads = vec![];
    for (engine, entry) in engines.iter().zip(entries) {
        if matches!(entry, Entry::Timed { .. }) {
            workloads.push(Workload::new(program, engine.runner(program, engine.artifact(program)))?);
            entrants.push((engine, entry));
        }
    }
    for ((engine, entry), usage) in entrants.into_iter().zip(contest::hold(&mut workloads, rules)?) {
        let Entry::Timed { run, .. } = entry else { unreachable!("only those that compiled were entered") };
        match usage {
            Ok(usage) => *run = Some(usage),
            Err(error) => *entry = fail(engine, program, &error),
        }
    }
    Ok(())
}

fn fail(engine: &Engine, program: &Program, error: &Error) -> Entry {
    eprintln!("{} under {engine} FAILED: {error:#}", program.name);
    Entry::Failed
}
