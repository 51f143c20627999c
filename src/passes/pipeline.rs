//! Which passes there are, and the order in which each level runs them.

use anyhow::{Context as _, Result};

use super::*;
use crate::ir::{Function, Module};
use crate::settings::OptLevel;

pub struct Pass {
    pub name: &'static str,
    pub run: Run,
}

pub enum Run {
    /// On each function by itself, in parallel.
    Function(fn(&Module, &mut Function)),
}

const SIMPLIFY: Pass = Pass { name: "simplify", run: Run::Function(simplify::run) };
const DEAD_CODE: Pass = Pass { name: "dead-code", run: Run::Function(dead_code::run) };
const TIDY: Pass = Pass { name: "tidy", run: Run::Function(tidy::run) };

const LOCAL: &[Pass] = &[SIMPLIFY, DEAD_CODE, TIDY];

pub fn at(level: OptLevel) -> &'static [Pass] {
    match level {
        OptLevel::O0 => &[],
        OptLevel::O1 | OptLevel::O2 => LOCAL,
    }
}

pub fn named(name: &str) -> Result<&'static Pass> {
    let passes = at(OptLevel::O2);
    passes.iter().find(|pass| pass.name == name).with_context(|| {
        let mut names: Vec<_> = passes.iter().map(|pass| pass.name).collect();
        names.sort_unstable();
        names.dedup();
        format!("there is no pass `{name}`; the passes are {}", names.join(", "))
    })
}
