//! Which passes there are, and the order in which each level runs them.

use anyhow::{Context as _, Result};

use super::Context;
use super::local::{dead_code, jump_threading, simplify, tidy};
use super::loops::{dead_loops, hoist, unroll};
use super::memory::{dead_stores, forward_loads, shadow_stack};
use super::program::{devirtualize, inline, propagate, prune, resumable, signatures, specialize};
use super::size::{merge, pack_data};
use crate::ir::{Function, Module, Program};
use crate::settings::OptLevel;

pub struct Pass {
    pub name: &'static str,
    pub run: Run,
}

pub enum Run {
    /// On each function by itself, in parallel, unless the pass's bit is set in its `seen_by`.
    Function(u8, fn(&Module, &mut Function)),
    Program(fn(&mut Program, &Context)),
}

const SIMPLIFY: Pass = Pass { name: "simplify", run: Run::Function(1 << 0, simplify::run) };
const DEAD_CODE: Pass = Pass { name: "dead-code", run: Run::Function(1 << 1, dead_code::run) };
const TIDY: Pass = Pass { name: "tidy", run: Run::Function(1 << 2, tidy::run) };
const DEAD_LOOPS: Pass = Pass { name: "dead-loops", run: Run::Function(1 << 3, dead_loops::run) };
const PRUNE: Pass = Pass { name: "prune", run: Run::Program(prune::run) };
const DEVIRTUALIZE: Pass = Pass { name: "devirtualize", run: Run::Program(devirtualize::run) };
const PROPAGATE: Pass = Pass { name: "propagate", run: Run::Program(propagate::run) };
const SPECIALIZE: Pass = Pass { name: "specialize", run: Run::Program(specialize::run) };
const SIGNATURES: Pass = Pass { name: "signatures", run: Run::Program(signatures::run) };
const INLINE: Pass = Pass { name: "inline", run: Run::Program(inline::run) };
const THREAD: Pass = Pass { name: "thread", run: Run::Program(jump_threading::run) };
const FORWARD: Pass = Pass { name: "forward", run: Run::Program(forward_loads::run) };
const DEAD_STORES: Pass = Pass { name: "dead-stores", run: Run::Program(dead_stores::run) };
const ENTRIES: Pass = Pass { name: "entries", run: Run::Program(resumable::run) };
const FRAMES: Pass = Pass { name: "frames", run: Run::Program(shadow_stack::run) };
const UNROLL: Pass = Pass { name: "unroll", run: Run::Program(unroll::run) };
const HOIST: Pass = Pass { name: "hoist", run: Run::Program(hoist::run) };
const MERGE: Pass = Pass { name: "merge", run: Run::Program(merge::identical) };
const MERGE_SIMILAR: Pass = Pass { name: "merge-similar", run: Run::Program(merge::similar) };
const PACK_DATA: Pass = Pass { name: "pack-data", run: Run::Program(pack_data::run) };

const CLEAN_UP: &[Pass] = &[SIMPLIFY, DEAD_CODE, TIDY];

const WHOLE_PROGRAM: &[&[Pass]] = &[
    &[PRUNE],
    CLEAN_UP,
    // Each function's real control flow comes first, since every estimate and analysis depends on it.
    &[FRAMES, THREAD, DEAD_CODE, TIDY, ENTRIES],
    // Equal functions become one before constants and inlining can set them apart.
    &[MERGE],
    // Constants show the targets of indirect calls. Clones leave their constants to be found.
    &[PROPAGATE, DEVIRTUALIZE, SPECIALIZE, PRUNE, INLINE, PRUNE],
    CLEAN_UP,
    &[UNROLL, FORWARD, THREAD, PROPAGATE, DEVIRTUALIZE],
    CLEAN_UP,
    // What the first round proved dead no longer stands in the way of the second.
    &[PRUNE, SIGNATURES, FORWARD, DEAD_STORES],
    &[SIMPLIFY, DEAD_CODE, DEAD_LOOPS, HOIST, TIDY],
    &[MERGE, MERGE_SIMILAR, PACK_DATA, PRUNE],
];

pub fn at(level: OptLevel) -> impl Iterator<Item = &'static Pass> {
    let stages: &[&[Pass]] = match level {
        OptLevel::O0 => &[],
        OptLevel::O1 => &[CLEAN_UP],
        OptLevel::O2 => WHOLE_PROGRAM,
    };
    stages.iter().copied().flatten()
}

pub fn named(name: &str) -> Result<&'static Pass> {
    at(OptLevel::O2).find(|pass| pass.name == name).with_context(|| {
        let mut names: Vec<_> = at(OptLevel::O2).map(|pass| pass.name).collect();
        names.sort_unstable();
        names.dedup();
        format!("there is no pass `{name}`; the passes are {}", names.join(", "))
    })
}
