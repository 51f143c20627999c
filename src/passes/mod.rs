//! The optimizer. `pipeline` lists the passes, and the driver here runs, times and verifies them.
//!
//! Every pass takes compact functions and leaves them compact.

mod context;
mod edit;
mod local;
mod loops;
mod memory;
mod pipeline;
mod program;
mod size;
#[cfg(test)]
mod tests;

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use crate::analysis::{Cfg, Dominators};
use crate::ir::{self, Entity, Program};
use crate::settings::Settings;
use crate::support::escape::printable;
use context::Context;
pub use context::{Noted, Remark};
use pipeline::{Pass, Run};

/// Optimizes `program` as hard as `settings` say.
pub fn run(program: &mut Program, settings: &Settings) -> Result<()> {
    let passes = chosen(program, settings)?;
    run_passes(program, settings, &Context::new(settings, false), &passes)
}

/// Optimizes `program`, and says what the passes proved and did.
pub fn explain(program: &mut Program, settings: &Settings) -> Result<Vec<Noted>> {
    let (context, passes) = (Context::new(settings, true), chosen(program, settings)?);
    run_passes(program, settings, &context, &passes)?;
    Ok(context.into_remarks())
}

/// The passes to run, provided that each name in `settings` stands for something.
fn chosen(program: &Program, settings: &Settings) -> Result<Vec<&'static Pass>> {
    for name in &settings.skipped_passes {
        pipeline::named(name)?;
    }
    for name in &program.promises.readonly_imports {
        let mut functions =
            program.module.imports.iter().filter(|import| matches!(import.entity, Entity::Func(_)));
        ensure!(functions.any(|import| import.is_named(name)), "the module imports no function `{name}`");
    }
    let wanted = |pass: &&Pass| !settings.skipped_passes.iter().any(|name| name == pass.name);
    Ok(pipeline::at(settings.level).filter(wanted).collect())
}

/// The passes that run at `level`, each named once, in the order in which they first run.
#[cfg(feature = "fuzz")]
pub fn names(level: crate::settings::OptLevel) -> impl Iterator<Item = &'static str> {
    let mut seen = rustc_hash::FxHashSet::default();
    pipeline::at(level).map(|pass| pass.name).filter(move |&name| seen.insert(name))
}

fn run_passes(program: &mut Program, settings: &Settings, context: &Context, passes: &[&Pass]) -> Result<()> {
    verify(program, settings, "decode")?;
    settings.progress.begin("optimizing", passes.len());
    for pass in passes {
        let start = Instant::now();
        match pass.run {
            Run::Function(bit, run) => program.transform_functions(|module, _, function| {
                if function.seen_by & bit == 0 {
                    run(module, function);
                    function.seen_by |= bit;
                }
            }),
            Run::Program(run) => run(program, context),
        }
        settings.log(pass.name, start, || program.size());
        settings.progress.step();
        verify(program, settings, pass.name)?;
    }
    Ok(())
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
