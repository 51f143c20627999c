//! Which passes there are, and the order in which each level runs them.

use std::fmt;

use anyhow::{Result, bail};

use super::Context;
use super::local::{dead_code, jump_threading, simplify, tidy, truncations};
use super::loops::{dead_loops, hoist, unroll, unswitch};
use super::memory::{dead_stores, forward_loads, shadow_stack};
use super::program::{devirtualize, inline, propagate, prune, resumable, signatures, specialize};
use super::size::{merge, merge_similar, pack_data};
use super::vectorize;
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
const TRUNCATIONS: Pass = Pass { name: "truncations", run: Run::Program(truncations::run) };
const PRUNE: Pass = Pass { name: "prune", run: Run::Program(prune::run) };
const DEVIRTUALIZE: Pass = Pass { name: "devirtualize", run: Run::Program(devirtualize::run) };
const PROPAGATE: Pass = Pass { name: "propagate", run: Run::Program(propagate::run) };
const SPECIALIZE: Pass = Pass { name: "specialize", run: Run::Program(specialize::run) };
const SIGNATURES: Pass = Pass { name: "signatures", run: Run::Program(signatures::run) };
const INLINE: Pass = Pass { name: "inline", run: Run::Program(inline::run) };
const JUMP_THREADING: Pass = Pass { name: "jump-threading", run: Run::Program(jump_threading::run) };
const FORWARD: Pass = Pass { name: "forward", run: Run::Program(forward_loads::run) };
const DEAD_STORES: Pass = Pass { name: "dead-stores", run: Run::Program(dead_stores::run) };
const RESUMABLE: Pass = Pass { name: "resumable", run: Run::Program(resumable::run) };
const SHADOW_STACK: Pass = Pass { name: "shadow-stack", run: Run::Program(shadow_stack::run) };
const UNROLL: Pass = Pass { name: "unroll", run: Run::Program(unroll::run) };
const UNSWITCH: Pass = Pass { name: "unswitch", run: Run::Program(unswitch::run) };
const HOIST: Pass = Pass { name: "hoist", run: Run::Program(hoist::run) };
const MERGE: Pass = Pass { name: "merge", run: Run::Program(merge::run) };
const MERGE_SIMILAR: Pass = Pass { name: "merge-similar", run: Run::Program(merge_similar::run) };
const PACK_DATA: Pass = Pass { name: "pack-data", run: Run::Program(pack_data::run) };
const VECTORIZE: Pass = Pass { name: "vectorize", run: Run::Program(vectorize::run) };

/// Names that a release gave to a pass, each with the name that it has now. Flags still accept them.
const FORMER_NAMES: [(&str, &str); 3] =
    [("thread", "jump-threading"), ("entries", "resumable"), ("frames", "shadow-stack")];

const CLEAN_UP: &[Pass] = &[SIMPLIFY, DEAD_CODE, TIDY];

const WHOLE_PROGRAM: &[&[Pass]] = &[
    &[PRUNE],
    CLEAN_UP,
    // Each function's real control flow comes first, since every estimate and analysis depends on it.
    &[TRUNCATIONS, SHADOW_STACK, JUMP_THREADING, DEAD_CODE, TIDY, RESUMABLE],
    // Equal functions become one before constants and inlining can set them apart.
    &[MERGE],
    // Constants show the targets of indirect calls. Clones leave their constants to be found.
    &[PROPAGATE, DEVIRTUALIZE, SPECIALIZE, PRUNE, INLINE, PRUNE],
    CLEAN_UP,
    &[UNROLL, FORWARD, JUMP_THREADING, PROPAGATE, DEVIRTUALIZE],
    CLEAN_UP,
    // What the first round proved dead no longer stands in the way of the second.
    &[PRUNE, SIGNATURES, FORWARD, DEAD_STORES],
    &[SIMPLIFY, DEAD_CODE, DEAD_LOOPS, HOIST, UNSWITCH, TIDY],
    &[MERGE, MERGE_SIMILAR, PACK_DATA, PRUNE],
    // It comes last, since the analyses of memory do not expect its wide accesses.
    &[VECTORIZE],
];

/// One run of a pass. It displays as `prune.2`, or as the bare name if the pass runs only once.
#[derive(Clone, Copy)]
pub struct Step {
    pub pass: &'static Pass,
    /// Which of the pass's runs it is, from 1.
    pub number: usize,
    pub is_only_run: bool,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_only_run {
            f.write_str(self.pass.name)
        } else {
            write!(f, "{}.{}", self.pass.name, self.number)
        }
    }
}

pub fn at(level: OptLevel) -> Vec<Step> {
    let stages: &[&[Pass]] = match level {
        OptLevel::O0 => &[],
        OptLevel::O1 => &[CLEAN_UP],
        OptLevel::O2 => WHOLE_PROGRAM,
    };
    let passes: Vec<&'static Pass> = stages.iter().copied().flatten().collect();
    let mut steps = vec![];
    for (index, &pass) in passes.iter().enumerate() {
        let runs_among = |others: &[&Pass]| others.iter().filter(|other| other.name == pass.name).count();
        steps.push(Step {
            pass,
            number: runs_among(&passes[..=index]),
            is_only_run: runs_among(&passes) == 1,
        });
    }
    steps
}

/// What a flag names: every run of a pass, as in `prune`, or one of them, as in `prune.2`.
#[derive(Clone, Copy)]
pub struct Selection {
    pub pass: &'static Pass,
    number: Option<usize>,
}

impl Selection {
    /// Any pass may be named at any level, but a numbered run must be among `steps`.
    pub fn parse(text: &str, steps: &[Step]) -> Result<Selection> {
        let Some((name, number)) = text.split_once('.') else {
            return Ok(Selection { pass: named(text)?, number: None });
        };
        let pass = named(name)?;
        let runs = steps.iter().filter(|step| step.pass.name == pass.name).count();
        match number.parse() {
            Ok(number) if (1..=runs).contains(&number) => Ok(Selection { pass, number: Some(number) }),
            _ => bail!("there is no run `{text}`; at this level, the number of runs of `{name}` is {runs}"),
        }
    }

    pub fn includes(self, step: Step) -> bool {
        self.pass.name == step.pass.name && self.number.is_none_or(|number| number == step.number)
    }
}

/// The name of each pass that runs at `level`, in the order of their first runs.
pub fn names(level: OptLevel) -> impl Iterator<Item = &'static str> {
    at(level).into_iter().filter(|step| step.number == 1).map(|step| step.pass.name)
}

fn named(mut name: &str) -> Result<&'static Pass> {
    if let Some(&(_, present)) = FORMER_NAMES.iter().find(|&&(former, _)| former == name) {
        name = present;
    }
    if let Some(step) = at(OptLevel::O2).iter().find(|step| step.pass.name == name) {
        return Ok(step.pass);
    }
    let mut names: Vec<_> = names(OptLevel::O2).collect();
    names.sort_unstable();
    bail!("there is no pass `{name}`; the passes are {}", names.join(", "))
}
