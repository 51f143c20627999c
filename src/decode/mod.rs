//! From WebAssembly to the IR. Input is validated on the way, so what comes out can be trusted.

mod body;
mod features;
mod hints;
mod init;
mod locals;
mod operators;
mod sections;
pub mod text;
mod types;

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use wasmparser::Parser;

#[cfg(feature = "fuzz")]
pub use features::SUPPORTED;
pub use features::Unsupported;

use crate::ir::{Inlinings, Program, World};
use crate::settings::Settings;

/// The most bytes that a module may have, in either format. wasmparser sets the limits on its parts.
pub const MAX_MODULE_LEN: u64 = 256 << 20;

pub fn check_len(len: u64) -> Result<()> {
    ensure!(len <= MAX_MODULE_LEN, "the module is larger than the limit of {} MiB", MAX_MODULE_LEN >> 20);
    Ok(())
}

/// Validates and decodes a binary module.
pub fn program(bytes: &[u8], world: World, settings: &Settings) -> Result<Program> {
    check_len(bytes.len() as u64)?;
    if Parser::is_component(bytes) {
        bail!(Unsupported::COMPONENTS);
    }
    let start = Instant::now();
    let program = decode(bytes, world, settings).map_err(|error| features::explain(bytes, error))?;
    settings.log("decode", start, || program.size());
    Ok(program)
}

fn decode(bytes: &[u8], world: World, settings: &Settings) -> Result<Program> {
    let (context, code) = sections::decode(bytes)?;
    let imported = context.module.funcs.len() - code.len();
    settings.progress.begin("decoding", code.len());
    let decoded: Vec<_> = code
        .into_par_iter()
        .map_init(body::Scratch::default, |scratch, (func, body)| {
            settings.progress.step();
            body::decode(&context, func, &body, scratch)
        })
        .collect();
    // Collected in order, so that the error is that of the first bad function, whichever thread met it.
    let defined = decoded.into_iter().map(|body| body.map(Some));
    let bodies = (0..imported).map(|_| Ok(None)).chain(defined).collect::<Result<_>>()?;
    let promises = settings.promises.clone();
    Ok(Program { module: context.module, bodies, inlinings: Inlinings::default(), world, promises })
}
