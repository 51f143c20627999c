//! Cases of several small modules that share functions, tables, memories, globals and tags.
//!
//! Their code computes little. It moves references and exceptions from one instance to another, and calls
//! what it finds. The variety is in the rest of a module: what it imports and exports, how its segments
//! overlap, how it declares the functions that it refers to, and which features it can do without.
//!
//! A case ends because its signatures are numbered, and a function calls only those with a lower number than
//! its own. It seldom traps, because each place that holds a function is meant for one signature.

mod body;
mod entities;
mod module;
mod segments;
mod types;
mod values;

use entities::Export;
use module::{Fate, Module};
use types::Types;
use wasmparser::WasmFeatures;

use super::random::Random;
use crate::testing::fuzz::case::{Call, Case, Stage};

/// The share of cases that may trap, in percent.
const HAZARDOUS: u32 = 20;

/// What the modules of a case have in common.
struct Plan {
    features: WasmFeatures,
    types: Types,
    /// The share of guards against traps that are left out, in percent.
    hazard: u32,
}

pub fn generate(random: &mut Random, features: WasmFeatures) -> Case {
    let types = Types::new(random, features);
    let hazard = if random.percent(HAZARDOUS) { 8 } else { 0 };
    let plan = Plan { features, types, hazard };

    let mut stages: Vec<Stage> = vec![];
    let mut exports: Vec<Export> = vec![];
    // What the modules that the script keeps offer for later, and for the very end.
    let mut repeatable_calls: Vec<Call> = vec![];
    let mut final_calls: Vec<Call> = vec![];
    for position in 0..random.pick(&[1, 2, 2, 3, 3]) {
        let fate = match position {
            0 => Fate::Kept,
            _ if hazard > 0 && random.percent(40) => Fate::Doomed,
            _ => random.pick(&[Fate::Kept, Fate::Forgotten, Fate::Forgotten]),
        };
        let mut built = Module::new(random, &plan, format!("m{position}"), fate).build(&exports);
        let mut calls = built.entry_calls.clone();
        calls.extend(random.any(&repeatable_calls).cloned());
        random.shuffle(&mut calls);
        if fate == Fate::Kept {
            exports.append(&mut built.exports);
            repeatable_calls.append(&mut built.entry_calls);
            final_calls.append(&mut built.final_calls);
        } else {
            calls.append(&mut built.final_calls);
        }
        stages.push(Stage { module: built.module, calls });
    }
    stages.last_mut().expect("there is a module").calls.append(&mut final_calls);
    Case { stages }
}
