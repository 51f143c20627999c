//! Which passes there are, and the order in which each level runs them.

use std::fmt;

use anyhow::{Result, bail};
use rustc_hash::FxHashMap;

use self::Needs::{FreshSummaries, Nothing, Summaries};
use self::Returns::{EachTime, IfChanged, IfWorthwhile};
use self::Stage::{Always, ForObjects, WithFullEffort};
use super::local::{dead_code, if_conversion, jump_threading, simplify, tidy, truncations};
use super::loops::{dead_loops, hoist, unroll, unswitch};
use super::memory::{dead_stores, forward_loads, shadow_stack};
use super::objects::{initialize, scalar_replace};
use super::program::{
    common_values, devirtualize, inline, propagate, prune, resumable, signatures, specialize,
};
use super::size::{dead_fields, merge, merge_objects, merge_similar, merge_types, pack_data};
use super::vectorize;
use super::{Context, Visit};
use crate::ir::{Function, Program};
use crate::settings::OptLevel;

pub struct Pass {
    pub name: &'static str,
    pub run: Run,
}

impl Pass {
    pub fn on_functions(&self) -> Option<&FunctionPass> {
        match &self.run {
            Run::Function(pass) => Some(pass),
            Run::Program(_) => None,
        }
    }
}

pub enum Run {
    /// On each function by itself, in parallel.
    Function(FunctionPass),
    Program(fn(&mut Program, &Context)),
}

pub struct FunctionPass {
    pub run: fn(&Visit, &mut Function),
    pub needs: Needs,
    pub returns: Returns,
}

/// What a pass on one function must know of the others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    /// Those that an earlier pass had will do.
    Summaries,
    FreshSummaries,
}

/// When a pass returns to a function that it has seen. The number is that of its counter in `ir::Changes`.
#[derive(Clone, Copy)]
pub enum Returns {
    EachTime,
    IfChanged(usize),
    /// If it has changed enough for the `visits::Effort` that is being made.
    IfWorthwhile(usize),
}

const fn on_functions(
    name: &'static str,
    needs: Needs,
    returns: Returns,
    run: fn(&Visit, &mut Function),
) -> Pass {
    Pass { name, run: Run::Function(FunctionPass { run, needs, returns }) }
}

const SIMPLIFY: Pass =
    on_functions("simplify", Nothing, IfWorthwhile(0), |at, body| simplify::run(at.module, body));
const DEAD_CODE: Pass =
    on_functions("dead-code", Nothing, IfWorthwhile(1), |at, body| dead_code::run(at.module, body));
const TIDY: Pass = on_functions("tidy", Nothing, IfWorthwhile(2), |at, body| tidy::run(at.module, body));
/// What these two leave would stay in the output.
const LAST_DEAD_CODE: Pass =
    on_functions("dead-code", Nothing, IfChanged(1), |at, body| dead_code::run(at.module, body));
const LAST_TIDY: Pass = on_functions("tidy", Nothing, IfChanged(2), |at, body| tidy::run(at.module, body));
const INITIALIZE: Pass =
    on_functions("initialize", Nothing, IfChanged(3), |at, body| initialize::run(at.module, body));
const JUMP_THREADING: Pass = on_functions("jump-threading", Nothing, IfWorthwhile(5), jump_threading::run);
const FORWARD: Pass = on_functions("forward", FreshSummaries, IfWorthwhile(4), forward_loads::run);
const DEAD_STORES: Pass = on_functions("dead-stores", Summaries, EachTime, dead_stores::run);
const HOIST: Pass = on_functions("hoist", Summaries, EachTime, hoist::run);
const DEAD_LOOPS: Pass =
    on_functions("dead-loops", Nothing, EachTime, |at, body| dead_loops::run(at.module, body));
const SCALAR_REPLACE: Pass = on_functions("scalar-replace", Nothing, EachTime, scalar_replace::run);
const TRUNCATIONS: Pass = on_functions("truncations", Nothing, EachTime, truncations::run);
const IF_CONVERSION: Pass = on_functions("if-conversion", Nothing, EachTime, if_conversion::run);
const UNROLL: Pass = on_functions("unroll", Nothing, EachTime, unroll::run);
const UNSWITCH: Pass = on_functions("unswitch", Nothing, EachTime, unswitch::run);

const PRUNE: Pass = Pass { name: "prune", run: Run::Program(prune::run) };
const DEVIRTUALIZE: Pass = Pass { name: "devirtualize", run: Run::Program(devirtualize::run) };
const COMMON_VALUES: Pass = Pass { name: "common-values", run: Run::Program(common_values::run) };
const PROPAGATE: Pass = Pass { name: "propagate", run: Run::Program(propagate::run) };
const SPECIALIZE: Pass = Pass { name: "specialize", run: Run::Program(specialize::run) };
const SIGNATURES: Pass = Pass { name: "signatures", run: Run::Program(signatures::run) };
const INLINE: Pass = Pass { name: "inline", run: Run::Program(inline::run) };
const RESUMABLE: Pass = Pass { name: "resumable", run: Run::Program(resumable::run) };
const SHADOW_STACK: Pass = Pass { name: "shadow-stack", run: Run::Program(shadow_stack::run) };
const MERGE: Pass = Pass { name: "merge", run: Run::Program(merge::run) };
const MERGE_SIMILAR: Pass = Pass { name: "merge-similar", run: Run::Program(merge_similar::run) };
const MERGE_TYPES: Pass = Pass { name: "merge-types", run: Run::Program(merge_types::run) };
const MERGE_OBJECTS: Pass = Pass { name: "merge-objects", run: Run::Program(merge_objects::run) };
const DEAD_FIELDS: Pass = Pass { name: "dead-fields", run: Run::Program(dead_fields::run) };
const PACK_DATA: Pass = Pass { name: "pack-data", run: Run::Program(pack_data::run) };
const VECTORIZE: Pass = Pass { name: "vectorize", run: Run::Program(vectorize::run) };

/// Names that a release gave to a pass, each with the name that it has now. Flags still accept them.
const FORMER_NAMES: [(&str, &str); 3] =
    [("thread", "jump-threading"), ("entries", "resumable"), ("frames", "shadow-stack")];

/// Passes that run in a row.
enum Stage {
    Always(&'static [Pass]),
    /// Only for a module with structs or arrays. No other optimizer has been over such a module, and each call that
    /// becomes direct there shows more types, so it repays more rounds.
    ForObjects(&'static [Pass]),
    /// Left out where the `visits::Effort` is thrifty.
    WithFullEffort(&'static [Pass]),
}

const CLEAN_UP: &[Pass] = &[SIMPLIFY, DEAD_CODE, TIDY];
/// An object's fields go into values, and then the object can go.
const OFF_THE_HEAP: &[Pass] = &[INITIALIZE, FORWARD, SIMPLIFY, DEAD_CODE, SCALAR_REPLACE];

const WHOLE_PROGRAM: &[Stage] = &[
    Always(&[PRUNE]),
    Always(CLEAN_UP),
    // Each function's real control flow comes first, since every estimate and analysis depends on it.
    Always(&[TRUNCATIONS, SHADOW_STACK, JUMP_THREADING, DEAD_CODE, TIDY, RESUMABLE]),
    // Equal functions become one before constants and inlining can set them apart.
    Always(&[MERGE]),
    // A profile names operators by their positions, which inlining changes.
    Always(&[COMMON_VALUES]),
    // Constants show the targets of indirect calls. Its next run finds all that this one would, if too late to inline.
    WithFullEffort(&[PROPAGATE]),
    // Clones leave their constants to be found.
    Always(&[DEVIRTUALIZE, SPECIALIZE, PRUNE, INLINE, PRUNE]),
    Always(CLEAN_UP),
    ForObjects(OFF_THE_HEAP),
    ForObjects(&[PROPAGATE, DEVIRTUALIZE]),
    ForObjects(CLEAN_UP),
    ForObjects(&[SPECIALIZE, PRUNE, INLINE, PRUNE]),
    ForObjects(CLEAN_UP),
    ForObjects(OFF_THE_HEAP),
    Always(&[UNROLL, FORWARD, JUMP_THREADING, PROPAGATE, DEVIRTUALIZE]),
    Always(CLEAN_UP),
    ForObjects(OFF_THE_HEAP),
    // The methods in fields that go may have been the only readers of other fields.
    ForObjects(&[PRUNE, DEAD_FIELDS, DEAD_CODE, PRUNE, DEAD_FIELDS, DEAD_CODE]),
    // What the first round proved dead no longer stands in the way of the second.
    Always(&[PRUNE, SIGNATURES, FORWARD, DEAD_STORES]),
    Always(&[SIMPLIFY, LAST_DEAD_CODE, DEAD_LOOPS, IF_CONVERSION, HOIST, UNSWITCH, LAST_TIDY]),
    ForObjects(&[MERGE_TYPES, MERGE, MERGE_OBJECTS]),
    Always(&[MERGE, MERGE_SIMILAR, PACK_DATA, PRUNE]),
    // It comes last, since the analyses of memory do not expect its wide accesses.
    Always(&[VECTORIZE]),
];

/// One run of a pass. It displays as `prune.2`, or as the bare name if the pass runs only once.
#[derive(Clone, Copy)]
pub struct Step {
    pub pass: &'static Pass,
    /// Which of the pass's runs it is, from 1.
    pub number: usize,
    pub is_only_run: bool,
    /// Whether only a module with structs or arrays takes it.
    pub is_for_objects: bool,
    pub needs_full_effort: bool,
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
    let stages: &[Stage] = match level {
        OptLevel::O0 => &[],
        OptLevel::O1 => &[Always(CLEAN_UP)],
        OptLevel::O2 => WHOLE_PROGRAM,
    };
    let mut steps = vec![];
    for stage in stages {
        let (Always(passes) | ForObjects(passes) | WithFullEffort(passes)) = stage;
        let is_for_objects = matches!(stage, ForObjects(_));
        let needs_full_effort = matches!(stage, WithFullEffort(_));
        for pass in *passes {
            steps.push(Step { pass, number: 0, is_only_run: false, is_for_objects, needs_full_effort });
        }
    }
    // The runs for objects are numbered last, so that the others have the numbers that their order suggests.
    let mut runs: FxHashMap<&str, usize> = FxHashMap::default();
    for is_for_objects in [false, true] {
        for step in steps.iter_mut().filter(|step| step.is_for_objects == is_for_objects) {
            let count = runs.entry(step.pass.name).or_default();
            *count += 1;
            step.number = *count;
        }
    }
    for step in &mut steps {
        step.is_only_run = runs[step.pass.name] == 1;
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
