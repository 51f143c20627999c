//! The optimizer. `pipeline` lists the passes, and the driver here runs, times and verifies them. `visits` takes each
//! function through those that need only one at a time.
//!
//! Every pass takes compact functions and leaves them compact.

mod context;
mod edit;
mod local;
mod loops;
mod memory;
mod objects;
mod pipeline;
mod program;
mod size;
#[cfg(test)]
mod tests;
mod vectorize;
mod visits;

use std::io::{self, BufWriter, Write};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use crate::analysis::{Cfg, Dominators, Frequencies, Loops};
use crate::ir::{self, Entity, Notes, Program};
use crate::settings::Settings;
use crate::support::escape::printable;
use crate::support::output::Blocking;
use context::{Context, Summaries, Visit};
pub use context::{Noted, Output, Remark};
#[cfg(feature = "fuzz")]
pub use pipeline::names;
use pipeline::{FunctionPass, Run, Selection, Step};
use visits::{Batch, Effort};

/// What `--dump-after` calls the stage before the first pass.
const DECODE: &str = "decode";

/// Optimizes `program` as hard as `settings` say.
pub fn run(program: &mut Program, output: Output, settings: &Settings) -> Result<()> {
    run_steps(program, settings, &Context::new(settings, output, false), &pipeline::at(settings.level))
}

/// Optimizes `program`, and says what the passes proved and did.
pub fn explain(program: &mut Program, settings: &Settings) -> Result<Vec<Noted>> {
    let context = Context::new(settings, Output::MachineCode, true);
    run_steps(program, settings, &context, &pipeline::at(settings.level))?;
    Ok(context.into_remarks())
}

fn run_steps(program: &mut Program, settings: &Settings, context: &Context, steps: &[Step]) -> Result<()> {
    let skipped = parse_selections(settings.skipped_passes.iter(), steps)?;
    let dumped = parse_selections(settings.dump_after.iter().filter(|name| *name != DECODE), steps)?;
    check_promises(program)?;
    if settings.dump_after.iter().any(|name| name == DECODE) {
        dump(program, DECODE);
    }
    verify(program, settings, DECODE)?;

    let has_objects = program.module.types.has_aggregates();
    let effort = Effort::of(program, context);
    let runs = |step: Step| {
        (has_objects || !step.is_for_objects)
            && (effort != Effort::Thrifty || !step.needs_full_effort)
            && !skipped.iter().any(|selection| selection.includes(step))
    };
    let watcher = Watcher { settings, dumped: &dumped };
    settings.progress.begin("optimizing", steps.len());
    let mut rest = steps;
    while let [first, ..] = rest {
        let taken;
        if let Run::Program(run) = first.pass.run
            && runs(*first)
        {
            (taken, rest) = rest.split_at(1);
            let start = Instant::now();
            run(program, context);
            watcher.after(program, *first, Some(start))?;
        } else {
            (taken, rest) = rest.split_at(visits::batch_len(rest, runs));
            run_batch(program, context, effort, &watcher, taken, runs)?;
        }
        for _ in taken {
            settings.progress.step();
        }
    }
    Ok(())
}

/// Takes steps that each work on one function at a time, or else are left out.
fn run_batch(
    program: &mut Program,
    context: &Context,
    effort: Effort,
    watcher: &Watcher,
    steps: &[Step],
    runs: impl Fn(Step) -> bool,
) -> Result<()> {
    let mut start = Instant::now();
    let mut passes: Vec<&FunctionPass> = vec![];
    for &step in steps {
        if runs(step) {
            passes.extend(step.pass.on_functions());
        }
    }
    let batch = Batch::new(program, context, effort, &passes);
    if !watcher.is_watching() {
        batch.run(program, &passes);
        return Ok(());
    }
    // To show the whole program after each pass, they must take turns. The outcome is the same.
    for &step in steps {
        if runs(step)
            && let Some(pass) = step.pass.on_functions()
        {
            batch.run(program, &[pass]);
            watcher.after(program, step, Some(start))?;
        } else {
            watcher.after(program, step, None)?;
        }
        start = Instant::now();
    }
    Ok(())
}

/// Logs, verifies and dumps the program between steps, as far as the settings ask.
struct Watcher<'a> {
    settings: &'a Settings,
    dumped: &'a [Selection],
}

impl Watcher<'_> {
    fn is_watching(&self) -> bool {
        self.settings.verbose || self.settings.verify || !self.dumped.is_empty()
    }

    /// A step that was left out has no `start`.
    fn after(&self, program: &Program, step: Step, start: Option<Instant>) -> Result<()> {
        let label = step.to_string();
        if let Some(start) = start {
            self.settings.log(&label, start, || program.size());
            verify(program, self.settings, &label)?;
        }
        if self.dumped.iter().any(|selection| selection.includes(step)) {
            dump(program, &label);
        }
        Ok(())
    }
}

fn parse_selections<'a>(names: impl Iterator<Item = &'a String>, steps: &[Step]) -> Result<Vec<Selection>> {
    names.map(|name| Selection::parse(name, steps)).collect()
}

/// A promise about an import that the module lacks is most likely misspelled.
fn check_promises(program: &Program) -> Result<()> {
    for name in &program.promises.readonly_imports {
        let mut functions =
            program.module.imports.iter().filter(|import| matches!(import.entity, Entity::Func(_)));
        ensure!(functions.any(|import| import.is_named(name)), "the module imports no function `{name}`");
    }
    Ok(())
}

/// Prints the IR to standard error. Like the log, it is not worth failing for.
fn dump(program: &Program, stage: &str) {
    _ = write_dump(&mut BufWriter::new(Blocking(io::stderr().lock())), program, stage);
}

fn write_dump(out: &mut impl Write, program: &Program, stage: &str) -> io::Result<()> {
    writeln!(out, "; after {stage}")?;
    for (id, function) in program.functions() {
        let cfg = Cfg::new(function);
        let frequencies = Frequencies::new(function, &cfg, &Loops::new(&cfg));
        let notes = Notes { inlinings: &program.inlinings, frequency: &|block| frequencies.block(block) };
        writeln!(out, "{}", function.display_with_notes(&program.module, id, notes))?;
    }
    out.flush()
}

fn verify(program: &Program, settings: &Settings, stage: &str) -> Result<()> {
    if !settings.verify {
        return Ok(());
    }
    let failure = program.par_functions().find_map_first(|(id, function)| {
        let dominators = Dominators::new(&Cfg::new(function));
        let error = ir::verify(&program.module, id, function, |a, b| dominators.dominates(a, b)).err()?;
        Some((id, function, error))
    });
    if let Some((id, function, error)) = failure {
        let (name, text) = (program.module.name(id), function.display(&program.module, id));
        bail!("internal error: `{stage}` broke {}: {error:#}\n{text}", printable(&name));
    }
    Ok(())
}
