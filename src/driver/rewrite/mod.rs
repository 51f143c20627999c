//! Optimizing a module into another module: decode, run the passes, encode, and check the promises.
//!
//! The output validates under the features that the input used. Where it would pass an engine's limits,
//! or would be larger when it was to be small, the input's own code is the output.

pub mod features;

use anyhow::{Context, Result, bail, ensure};
use wasmparser::{Parser, Payload, Validator, WasmFeatures};

pub use crate::encode::Subject;
use crate::encode::{self, Custom, TooLarge};
use crate::ir::{Entity, Program, World};
use crate::runtime::imports::START;
use crate::settings::Settings;
use crate::support::escape::printable;
use crate::{decode, passes};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub settings: Settings,
    /// The module is a WASI command: nothing but `_start` is called, and that once.
    pub command: bool,
    /// Optimize the output again for as long as that makes it smaller.
    pub converge: bool,
    /// The custom sections to leave out.
    pub stripped: Vec<Subject>,
    /// The features that the input must not use.
    pub disabled: Vec<&'static str>,
}

pub struct Optimized {
    pub bytes: Vec<u8>,
    /// What the user should know about the output.
    pub notes: Vec<String>,
}

pub fn optimize(input: &[u8], options: &Options) -> Result<Optimized> {
    let mut best = optimize_once(input, options)?;
    while options.converge
        && let next = optimize_once(&best.bytes, options)?.bytes
        && next.len() < best.bytes.len()
    {
        best.bytes = next;
    }
    Ok(best)
}

fn optimize_once(input: &[u8], options: &Options) -> Result<Optimized> {
    let settings = &options.settings;
    let mut program = decode::program(input, World::Open, settings)?;
    let mut customs = Custom::all(input)?;
    if customs.iter().any(|custom| custom.subject() == Subject::Linking) {
        bail!("this is a relocatable object file: link it first, and optimize the result");
    }
    customs.retain(|custom| !options.stripped.contains(&custom.subject()));
    let outdated: Vec<_> = customs.extract_if(.., |custom| custom.subject().has_code_offsets()).collect();
    let features = settings.timed("features", || features::used_by(input, &program));
    check_allowed(features, &options.disabled)?;
    if options.command {
        close_world(&mut program)?;
    }

    // Taking a dispatch loop apart is faster, but each loop that gains entries costs a label variable.
    passes::run(&mut program, &Settings { structured: settings.for_size, ..settings.clone() })?;
    let original = |reason: String| {
        let bytes = without_sections(input, &options.stripped)?;
        Ok(Optimized { bytes, notes: vec![format!("kept the input's code, as {reason}")] })
    };
    let bytes = match settings.timed("encode", || encode::module(&program, &customs, features, settings)) {
        Ok(bytes) => bytes,
        Err(TooLarge(func)) => {
            let name = program.module.name(func);
            return original(format!("{} would be too large for engines", printable(&name)));
        }
    };
    settings
        .timed("validate", || Validator::new_with_features(features).validate_all(&bytes))
        .context("internal error: the output is not valid")?;
    if settings.for_size && bytes.len() > without_sections(input, &options.stripped)?.len() {
        return original("the optimized module is no smaller".into());
    }

    let names: Vec<_> = outdated.iter().map(|custom| printable(custom.name()).to_string()).collect();
    let note = format!("dropped the sections that refer to the old code: {}", names.join(", "));
    Ok(Optimized { bytes, notes: Vec::from_iter((!names.is_empty()).then_some(note)) })
}

fn check_allowed(used: WasmFeatures, disabled: &[&str]) -> Result<()> {
    for (name, feature) in features::SUPPORTED {
        ensure!(
            !used.contains(feature) || !disabled.contains(&name),
            "the module uses {name}, which is disabled"
        );
    }
    Ok(())
}

/// Takes `program` for a WASI command, and drops the exports that a host of one has no use for.
fn close_world(program: &mut Program) -> Result<()> {
    let module = &program.module;
    ensure!(
        matches!(module.export(START), Some(Entity::Func(_))),
        "this is not a WASI command: it exports no function `{START}`"
    );
    for import in &module.imports {
        ensure!(
            matches!(import.entity, Entity::Func(_)),
            "this is not a WASI command: it imports `{}.{}`, which is not a function",
            printable(&import.module),
            printable(&import.name)
        );
    }
    program.world = World::Closed { entries: vec![START.into()] };
    program.module.exports = program.live_exports().cloned().collect();
    Ok(())
}

/// A copy of a valid module, less its custom sections about `subjects`.
fn without_sections(bytes: &[u8], subjects: &[Subject]) -> Result<Vec<u8>> {
    let mut module = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::CustomSection(section) if subjects.contains(&Subject::of(section.name())) => {}
            payload if let Some((id, range)) = payload.as_section() => {
                module.section(&wasm_encoder::RawSection {
                    id,
                    data: &bytes[range.start as usize..range.end as usize],
                });
            }
            _ => {}
        }
    }
    Ok(module.finish())
}
