//! Optimizing a module into another module: decode, run the passes, encode, and check the promises.
//!
//! The output validates under the features that the input used, less any that are disabled. Where it would
//! need another feature, pass an engine's limits, or be larger when it was to be small, the input's own code
//! is the output.

mod command;
pub mod features;

use anyhow::{Context, Result, bail, ensure};
use wasmparser::{Parser, Payload, WasmFeatures};

pub use crate::encode::Subject;
use crate::encode::{self, Custom, TooLarge};
use crate::ir::{Program, World};
use crate::settings::Settings;
use crate::support::escape::printable;
use crate::{decode, passes};

/// The features that code with exceptions may come to need, although its input did without them: a shared
/// landing pad has an `exnref`, and a `(ref exn)` that comes out of a local has a `ref.as_non_null`.
const WANTED_BY_EXCEPTIONS: WasmFeatures =
    WasmFeatures::REFERENCE_TYPES.union(WasmFeatures::FUNCTION_REFERENCES);

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub settings: Settings,
    /// The module is a WASI command: nothing but `_start` is called, and that once.
    pub command: bool,
    /// Optimize the output again for as long as that makes it smaller.
    pub converge: bool,
    /// The custom sections to leave out.
    pub stripped: Vec<Subject>,
    /// The features that the output must not use.
    pub disabled: Vec<&'static str>,
}

pub struct Optimized {
    pub bytes: Vec<u8>,
    /// What the user should know about the output.
    pub notes: Vec<String>,
}

pub fn optimize(input: &[u8], options: &Options) -> Result<Optimized> {
    let mut best = optimize_once(input, options)?;
    if options.converge {
        loop {
            let next = optimize_once(&best.bytes, options)?.bytes;
            if next.len() >= best.bytes.len() {
                break;
            }
            best.bytes = next;
        }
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
    let used = settings.timed("features", || features::used_by(input, &program));
    let allowed = features::without_named(used, &options.disabled);
    if options.command {
        command::close_world(&mut program)?;
    }

    // Taking a dispatch loop apart is faster, but each loop that gains entries costs a label variable.
    let for_passes = Settings { structured: settings.for_size, ..settings.clone() };
    passes::run(&mut program, passes::Output::WebAssembly, &for_passes)?;

    let keep_input = |reason: &str| {
        check_enabled(used, &options.disabled)?;
        let bytes = without_sections(input, &options.stripped)?;
        Ok(Optimized { bytes, notes: vec![format!("kept the input's code, as {reason}")] })
    };
    let bytes = match settings.timed("encode", || encode::module(&program, &customs, allowed, settings)) {
        Ok(bytes) => bytes,
        Err(TooLarge(func)) => {
            let name = program.module.name(func);
            return keep_input(&format!("{} would be too large for engines", printable(&name)));
        }
    };

    let needed = settings.timed("validate", || features_of_output(&bytes, &program, allowed))?;
    if let Some(name) = first_gained(used, needed) {
        let is_foreseen = used.exceptions() && used.union(WANTED_BY_EXCEPTIONS).contains(needed);
        ensure!(is_foreseen || !settings.verify, "internal error: the output needs {name}, unlike the input");
        return keep_input(&format!("the optimized module would need {name}"));
    }
    check_enabled(needed, &options.disabled)?;

    let may_keep_input = allowed == used;
    if settings.for_size && may_keep_input && bytes.len() > without_sections(input, &options.stripped)?.len()
    {
        return keep_input("the optimized module is no smaller");
    }
    Ok(Optimized { bytes, notes: notes_on_dropping(&outdated) })
}

/// Validates the output, and returns features that are enough for it: the `allowed` ones if they are, and
/// otherwise the least.
fn features_of_output(bytes: &[u8], program: &Program, allowed: WasmFeatures) -> Result<WasmFeatures> {
    if features::validate(bytes, allowed).is_ok() {
        return Ok(features::with_tail_calls(allowed, program));
    }
    features::validate(bytes, features::all()).context("internal error: the output is not valid")?;
    Ok(features::used_by(bytes, program))
}

/// The name of a feature that is among those `after` and not among those `before`.
fn first_gained(before: WasmFeatures, after: WasmFeatures) -> Option<&'static str> {
    let known: Vec<_> = features::names(before).collect();
    features::names(after).find(|name| !known.contains(name))
}

fn check_enabled(used: WasmFeatures, disabled: &[&str]) -> Result<()> {
    for name in features::names(used) {
        ensure!(!disabled.contains(&name), "the module uses {name}, which is disabled");
    }
    Ok(())
}

fn notes_on_dropping(sections: &[Custom]) -> Vec<String> {
    if sections.is_empty() {
        return vec![];
    }
    let names: Vec<_> = sections.iter().map(|custom| printable(custom.name()).to_string()).collect();
    vec![format!("dropped the sections that refer to the old code: {}", names.join(", "))]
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
