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
mod customs;
mod exceptions;
pub mod features;
mod lines;
mod lower;

use anyhow::{Context, Result, ensure};
use wasm_encoder::Encode;
use wasmparser::{Parser, Payload, WasmFeatures};

pub use self::customs::size_of_names;
pub use self::lower::FEATURES as LOWERABLE;
pub use crate::encode::Subject;

use self::customs::{Customs, without_sections};
use crate::debug::SourceMap;
use crate::encode::{self, Unwritable};
use crate::ir::{Program, World};
use crate::settings::Settings;
use crate::support::escape::printable;
use crate::{decode, passes, profile};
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
    /// Those of the disabled features whose operators are to be replaced.
    pub lowered: Vec<String>,
    /// Write DWARF for the new code, if the input has some.
    pub keep_lines: bool,
    /// That of the input, if the output is to have one.
    pub source_map: Option<SourceMap>,
    pub source_map_url: Option<String>,
}

pub struct Optimized {
    pub bytes: Vec<u8>,
    /// What the user should know about the output.
    pub notes: Vec<String>,
    pub source_map: Option<SourceMap>,
}

pub fn optimize(input: &[u8], options: &Options) -> Result<Optimized> {
    if Parser::is_component(input) {
        component::optimize(input, options)
    } else {
        let decoded = Input::decode(input, options)?;
        let note = profile::check_fit(&decoded.program)?;
        let mut optimized = optimize_module(input, decoded, options)?;
        optimized.notes.extend(note);
        Ok(optimized)
    }
}

fn optimize_module(input: &[u8], decoded: Input, options: &Options) -> Result<Optimized> {
    let mut best = optimize_once(input, decoded, options)?;
    if options.converge {
        loop {
            // A profile is of the input. The output has what it said as branch hints.
            let settings = Settings { guide: None, ..options.settings.clone() };
            let options = &Options { settings, source_map: best.source_map.clone(), ..options.clone() };
            let next = optimize_once(&best.bytes, Input::decode(&best.bytes, options)?, options)?;
            if next.bytes.len() >= best.bytes.len() {
                break;
            }
            best = Optimized { notes: best.notes, ..next };
        }
    }
    if let Some(url) = &options.source_map_url {
        let mut data = vec![];
        url.encode(&mut data);
        customs::append(&mut best.bytes, "sourceMappingURL", &data);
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

fn optimize_once(input: &[u8], decoded: Input, options: &Options) -> Result<Optimized> {
    let Input { mut program, used, forms, mut settings } = decoded;
    let translates = options.translate_to_exnref && forms.legacy;
    let used = if translates { used | WANTED_BY_TRANSLATION } else { used };
    let customs = Customs::of(input, options)?;
    settings.keeps_positions = customs.keeps_dwarf || options.source_map.is_some();
    let settings = &settings;
    let allowed = features::without_named(used, &options.disabled);
    if options.command {
        command::close_world(&mut program)?;
    }

    // Taking a dispatch loop apart is faster, but each loop that gains entries costs a label variable.
    let for_passes = Settings { structured: settings.for_size, ..settings.clone() };
    passes::run(&mut program, passes::Output::WebAssembly, &for_passes)?;
    lower::run(&mut program, &options.lowered);

    let keep_input = |reason: &str| {
        ensure!(!translates, "cannot translate the module to exnref, as {reason}");
        check_enabled(used, &options.disabled)?;
        with_input_code(input, options, reason)
    };
    // Only the output can show whether garbage collection is still needed.
    let spellings = allowed | used.intersection(WasmFeatures::GC);
    let encoded =
        match settings.timed("encode", || encode::module(&program, &customs.kept, spellings, settings)) {
            Ok(encoded) => encoded,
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

    let bytes = &encoded.bytes;
    let needed = settings.timed("validate", || features_of_output(bytes, &program, allowed))?;
    if let Some(name) = first_gained(used, needed) {
        let is_foreseen = used.exceptions() && used.union(foreseen_gains(forms, settings)).contains(needed);
        ensure!(is_foreseen || !settings.verify, "internal error: the output needs {name}, unlike the input");
        return keep_input(&format!("the optimized module would need {name}"));
    }
    check_enabled(needed, &options.disabled)?;
    if settings.verify && settings.legacy_exceptions {
        ensure!(!Forms::used_by(bytes)?.exnref, "internal error: the output needs exnref, unlike the input");
    }

    let may_keep_input = allowed == used && !translates;
    if settings.for_size && may_keep_input && bytes.len() > without_sections(input, &options.stripped)?.len()
    {
        return keep_input("the optimized module is no smaller");
    }
    if !settings.keeps_positions {
        return Ok(Optimized { bytes: encoded.bytes, notes: customs.notes(), source_map: None });
    }

    let code = lines::Code::of(&encoded)?;
    let source_map = options.source_map.as_ref().map(|map| code.source_map(map, &program.inlinings));
    let mut bytes = encoded.bytes;
    if customs.keeps_dwarf {
        settings.timed("dwarf", || code.append_dwarf(&mut bytes, input, &program.inlinings));
    }
    Ok(Optimized { bytes, notes: customs.notes(), source_map })
}

/// The input as the output, for this `reason`. Only its custom sections may change.
fn with_input_code(input: &[u8], options: &Options, reason: &str) -> Result<Optimized> {
    let mut dropped = options.stripped.clone();
    if options.source_map_url.is_some() {
        dropped.push(Subject::SourceMap);
    }
    let bytes = without_sections(input, &dropped)?;
    let source_map =
        options.source_map.as_ref().map(|map| map.shifted(start_of_code(&bytes) - start_of_code(input)));
    Ok(Optimized { bytes, notes: vec![format!("kept the input's code, as {reason}")], source_map })
}

fn start_of_code(module: &[u8]) -> i64 {
    for payload in Parser::new(0).parse_all(module).map_while(Result::ok) {
        if let Payload::CodeSectionStart { unchecked_range, .. } = payload {
            return unchecked_range.start as i64;
        }
    }
    0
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
