//! From WebAssembly to the IR. Input is validated on the way, so what comes out can be trusted.

mod body;
mod budget;
mod context;
mod features;
mod gc;
mod hints;
mod init;
mod locals;
mod operators;
mod sections;
mod size;
pub mod text;
mod types;

use std::time::Instant;

use anyhow::{Result, bail};
use cranelift_entity::PrimaryMap;
use rayon::prelude::*;
use wasmparser::Parser;

#[cfg(feature = "fuzz")]
pub use features::SUPPORTED;
pub use features::{FOR_COMPONENTS, Unsupported, explain as explain_refusal};
pub use size::{MAX_MODULE_LEN, check_len};

use crate::ir::{Function, Inlinings, Program, World};
use crate::settings::Settings;
use budget::ModuleBudget;

/// Validates and decodes a binary module, with the counts of the profile if there is one.
pub fn program(bytes: &[u8], world: World, settings: &Settings) -> Result<Program> {
    check_len(bytes.len() as u64)?;
    if Parser::is_component(bytes) {
        bail!(Unsupported::COMPONENTS);
    }
    let start = Instant::now();
    let mut program = decode(bytes, world, settings).map_err(|error| features::explain(bytes, error))?;
    settings.log("decode", start, || program.size());
    if let Some(guide) = &settings.guide {
        settings.timed("profile", || guide.apply(&mut program, bytes))?;
    }
    Ok(program)
}

fn decode(bytes: &[u8], world: World, settings: &Settings) -> Result<Program> {
    let (mut context, code) = sections::decode(bytes)?;
    context.keeps_legacy_tries = settings.legacy_exceptions;
    let imported = context.module.funcs.len() - code.len();
    settings.progress.begin("decoding", code.len());
    let budget = ModuleBudget::new(code.iter().map(|code| code.body.as_bytes().len()).sum());
    let functions: Vec<Result<Function>> = code
        .into_par_iter()
        .map_init(body::Scratch::default, |scratch, code| {
            settings.progress.step();
            body::decode(&context, code, &budget, scratch)
        })
        .collect();
    // Which functions ran out of budget depends on the threads, so this comes before their own errors.
    budget.check()?;

    let mut bodies: PrimaryMap<_, _> = (0..imported).map(|_| None).collect();
    // The error is that of the first bad function, whichever thread met it.
    for function in functions {
        bodies.push(Some(function?));
    }
    let promises = settings.promises.clone();
    Ok(Program {
        module: context.module,
        bodies,
        inlinings: Inlinings::default(),
        world,
        promises,
        measurements: None,
    })
}
