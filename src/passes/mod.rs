//! The optimizer. `pipeline` lists the passes, and the driver here runs, times and verifies them.
//!
//! Every pass takes compact functions and leaves them compact.

mod dead_code;
mod edit;
mod pipeline;
mod simplify;
#[cfg(test)]
mod tests;
mod tidy;

use std::time::Instant;

use anyhow::{Result, bail};
use rayon::prelude::*;

use crate::analysis::{Cfg, Dominators};
use crate::ir::{self, Program};
use crate::settings::Settings;
use crate::text::printable;
use pipeline::{Pass, Run};

/// Optimizes `program` as hard as `settings` say.
pub fn run(program: &mut Program, settings: &Settings) -> Result<()> {
    for name in &settings.skipped_passes {
        pipeline::named(name)?;
    }
    let wanted = |pass: &&Pass| !settings.skipped_passes.iter().any(|name| name == pass.name);
    run_passes(program, settings, pipeline::at(settings.level).iter().filter(wanted))
}

/// The passes that run at `level`, each named once, in the order in which they first run.
#[cfg(feature = "fuzz")]
pub fn names(level: crate::settings::OptLevel) -> impl Iterator<Item = &'static str> {
    let mut seen = rustc_hash::FxHashSet::default();
    pipeline::at(level).iter().map(|pass| pass.name).filter(move |&name| seen.insert(name))
}

fn run_passes<'a>(
    program: &mut Program,
    settings: &Settings,
    passes: impl Iterator<Item = &'a Pass>,
) -> Result<()> {
    verify(program, settings, "decode")?;
    for pass in passes {
        let start = Instant::now();
        match pass.run {
            Run::Function(run) => program.transform_functions(|module, _, function| run(module, function)),
        }
        settings.log(pass.name, start, || program.size());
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
