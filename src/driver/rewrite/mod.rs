//! Optimizing a module into another module: decode, run the passes, encode, and check the promises.
//!
//! The output validates under the features that the input used, less any that are disabled. Where it would
//! need another feature, pass an engine's limits, or be larger when it was to be small, the input's own code
//! is the output.
//!
//! Handlers are written as legacy `try` if that is the only form that the input has, and otherwise as
//! `try_table`.

mod command;
mod component;
mod exceptions;
pub mod features;

use anyhow::{Context, Result, bail, ensure};
use wasmparser::{Parser, Payload, WasmFeatures};

pub use crate::encode::Subject;
use crate::encode::{self, Custom, Unwritable};
use crate::ir::{Program, World};
use crate::settings::Settings;
use crate::support::escape::printable;
use crate::{decode, passes};
use exceptions::Forms;

/// The features that `try_table` needs to do what `try` does: it holds the exception of a `rethrow` as an
/// `exnref`, and delivers values as the results of a block.
const WANTED_BY_TRANSLATION: WasmFeatures = WasmFeatures::REFERENCE_TYPES.union(WasmFeatures::MULTI_VALUE);

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub settings: Settings,
    /// The module is a WASI command: nothing but `_start` is called, and that once.
    pub command: bool,
    /// Optimize the output again for as long as that makes it smaller.
    pub converge: bool,
    /// Write legacy `try` as `try_table`.
    pub translate_to_exnref: bool,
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
    if Parser::is_component(input) {
        component::optimize(input, options)
    } else {
        optimize_module(input, options)
    }
}

fn optimize_module(input: &[u8], options: &Options) -> Result<Optimized> {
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

struct Input {
    program: Program,
    used: WasmFeatures,
    forms: Forms,
    /// With the form that handlers are to have.
    settings: Settings,
}

impl Input {
    fn decode(bytes: &[u8], options: &Options) -> Result<Input> {
        // Only a `try` is decoded differently for this, so the guess is right unless the module mixes the forms.
        let mut settings =
            Settings { legacy_exceptions: !options.translate_to_exnref, ..options.settings.clone() };
        let mut program = decode::program(bytes, World::Open, &settings)?;
        let used = settings.timed("features", || features::used_by(bytes, &program));
        let forms = if used.exceptions() { Forms::used_by(bytes)? } else { Forms::default() };
        let guessed_wrong = settings.legacy_exceptions && forms.legacy && forms.exnref;
        settings.legacy_exceptions &= forms.legacy && !forms.exnref;
        if guessed_wrong {
            program = decode::program(bytes, World::Open, &settings)?;
        }
        Ok(Input { program, used, forms, settings })
    }
}

fn optimize_once(input: &[u8], options: &Options) -> Result<Optimized> {
    let Input { mut program, used, forms, ref settings } = Input::decode(input, options)?;
    let translates = options.translate_to_exnref && forms.legacy;
    let used = if translates { used | WANTED_BY_TRANSLATION } else { used };
    let mut customs = Custom::all(input)?;
    if customs.iter().any(|custom| custom.subject() == Subject::Linking) {
        bail!("this is a relocatable object file: link it first, and optimize the result");
    }
    customs.retain(|custom| !options.stripped.contains(&custom.subject()));
    let outdated: Vec<_> = customs.extract_if(.., |custom| custom.subject().has_code_offsets()).collect();
    let allowed = features::without_named(used, &options.disabled);
    if options.command {
        command::close_world(&mut program)?;
    }

    // Taking a dispatch loop apart is faster, but each loop that gains entries costs a label variable.
    let for_passes = Settings { structured: settings.for_size, ..settings.clone() };
    passes::run(&mut program, passes::Output::WebAssembly, &for_passes)?;

    let keep_input = |reason: &str| {
        ensure!(!translates, "cannot translate the module to exnref, as {reason}");
        check_enabled(used, &options.disabled)?;
        let bytes = without_sections(input, &options.stripped)?;
        Ok(Optimized { bytes, notes: vec![format!("kept the input's code, as {reason}")] })
    };
    // Only the output can show whether garbage collection is still needed.
    let spellings = allowed | used.intersection(WasmFeatures::GC);
    let bytes = match settings.timed("encode", || encode::module(&program, &customs, spellings, settings)) {
        Ok(bytes) => bytes,
        Err(Unwritable::ScatteredHandlers(func)) => {
            let reason =
                format!("the handlers of {} no longer fit `try`", printable(&program.module.name(func)));
            ensure!(!settings.verify, "internal error: {reason}");
            return keep_input(&reason);
        }
        Err(Unwritable::TooLarge(func)) => {
            let name = program.module.name(func);
            return keep_input(&format!("{} would be too large for engines", printable(&name)));
        }
    };

    let needed = settings.timed("validate", || features_of_output(&bytes, &program, allowed))?;
    if let Some(name) = first_gained(used, needed) {
        let is_foreseen = used.exceptions() && used.union(foreseen_gains(forms, settings)).contains(needed);
        ensure!(is_foreseen || !settings.verify, "internal error: the output needs {name}, unlike the input");
        return keep_input(&format!("the optimized module would need {name}"));
    }
    check_enabled(needed, &options.disabled)?;
    if settings.verify && settings.legacy_exceptions {
        ensure!(!Forms::used_by(&bytes)?.exnref, "internal error: the output needs exnref, unlike the input");
    }

    let may_keep_input = allowed == used && !translates;
    if settings.for_size && may_keep_input && bytes.len() > without_sections(input, &options.stripped)?.len()
    {
        return keep_input("the optimized module is no smaller");
    }
    Ok(Optimized { bytes, notes: notes_on_dropping(&outdated) })
}

/// The features that code with exceptions may come to need, although its input did without them.
fn foreseen_gains(forms: Forms, settings: &Settings) -> WasmFeatures {
    // A `(ref exn)` that comes out of a local has a `ref.as_non_null`.
    let mut features = WasmFeatures::FUNCTION_REFERENCES;
    if !settings.legacy_exceptions {
        // A shared pad has an `exnref`.
        features |= if forms.legacy { WANTED_BY_TRANSLATION } else { WasmFeatures::REFERENCE_TYPES };
    }
    features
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
