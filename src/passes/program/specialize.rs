//! Clones a function for the callers that pass it the same constants, where other callers disagree.
//!
//! A constant pays if it decides something in the callee or further down: a branch, an indirect call, a
//! divisor or the length of a copy. Clones are made in order of gain for their size, within a budget for
//! growth. This pass only copies bodies and redirects calls, which cannot change what a program does.
//! Constant propagation then finds that each clone's callers agree. Linear.

use cranelift_entity::EntityRef;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{CallGraph, Callee, Cfg, Frequencies, Loops};
use crate::ir::*;
use crate::passes::{Context, Remark, edit};

/// The instructions that knowing each kind of operand saves.
const BRANCH: f32 = 3.0;
const SWITCH: f32 = 6.0;
const INDIRECT_CALL: f32 = 12.0;
const DIVISOR: f32 = 15.0;
const LENGTH: f32 = 12.0;
/// How many times a function that calls itself is taken to do so.
const RECURSION: f32 = 8.0;
/// The instructions that a clone must save per call of its callers, for each instruction of its size.
const MIN_GAIN: f32 = 0.5;
const MAX_CLONES: u8 = 4;
const MAX_SIZE: usize = 2000;
const MAX_DECISIONS: usize = 8;
/// The program may grow by this share of its size, and by a fixed amount.
const GROWTH_DIVISOR: usize = 25;
const FREE_GROWTH: usize = 1000;

/// Some of a function's first 64 parameters, a bit each.
type Params = u64;

/// A function, and constants for some of its parameters.
type Key = (FuncId, Vec<(usize, Const)>);

pub fn run(program: &mut Program, context: &Context) {
    let mut profiles: Vec<Profile> =
        program.bodies.values().as_slice().par_iter().map(Profile::new).collect();
    let graph = CallGraph::new(program);
    graph.bottom_up(|component| {
        for &node in component.iter().rev() {
            if let Callee::Func(func) = graph.nodes()[node] {
                inherit_decisions(&mut profiles, func);
            }
        }
    });

    let total: usize = profiles.iter().map(|profile| profile.size).sum();
    let budget = if context.for_size {
        FREE_GROWTH.saturating_sub(total)
    } else {
        total / GROWTH_DIVISOR + FREE_GROWTH
    };
    let mut cloner = Cloner {
        program,
        context,
        profiles: &profiles,
        clones: FxHashMap::default(),
        counts: vec![0; profiles.len()],
        open: vec![],
        budget,
    };
    for Group { key, gain, calls } in groups(&profiles, &graph) {
        if let Some(clone) = cloner.clone_for(key, gain) {
            calls.into_iter().for_each(|(caller, call)| cloner.redirect(caller, call, clone));
        }
        cloner.follow_constants();
    }
}

/// What a function's parameters decide, and the direct calls that it may pass constants to.
#[derive(Default)]
struct Profile {
    size: usize,
    /// What is saved per call when all of some parameters are known.
    decisions: SmallVec<[(Params, f32); 2]>,
    calls: Vec<Call>,
    /// How many direct calls it makes of each callee, whatever their arguments.
    callees: Vec<FuncId>,
}

struct Call {
    inst: Value,
    callee: FuncId,
    frequency: f32,
    /// For each argument, the parameters that it is computed from, if it depends on nothing else.
    inputs: SmallVec<[Option<Params>; 2]>,
    literals: Vec<(usize, Const)>,
}

impl Profile {
    fn new(body: &Option<Function>) -> Profile {
        let Some(function) = body else { return Profile::default() };
        let mut profile = Profile { size: function.size(), ..Profile::default() };
        let cfg = Cfg::new(function);
        let frequencies = Frequencies::new(function, &cfg, &Loops::new(&cfg));
        let mut inputs: Vec<Option<Params>> =
            function.values().map(|value| function.constant(value).map(|_| 0)).collect();
        for (param, bit) in function.params(Block::ENTRY).iter().zip(0..Params::BITS) {
            inputs[param.index()] = Some(1 << bit);
        }
        for (block, data) in function.blocks.iter() {
            let frequency = frequencies.block(block);
            for &inst in &data.insts {
                let (op, args) = (function.op(inst), function.args(inst));
                if matches!(op, Op::Prim(_) | Op::Select) {
                    inputs[inst.index()] =
                        args.iter().try_fold(0, |all, arg| Some(all | inputs[arg.index()]?));
                }
                if let (Some(saving), Some(last)) = (saving(op), args.last()) {
                    profile.add_decision(inputs[last.index()], saving * frequency);
                }
                let Op::Call(callee) = op else { continue };
                profile.callees.push(callee);
                if args.iter().any(|arg| inputs[arg.index()].is_some()) {
                    let literals = known_args(args, |arg| function.constant(arg));
                    let inputs = args.iter().map(|arg| inputs[arg.index()]).collect();
                    profile.calls.push(Call { inst, callee, frequency, inputs, literals });
                }
            }
            if let (Exit::Branch | Exit::Switch(_), [selector]) = (&data.exit, function.operands(block)) {
                let saving = if data.exit == Exit::Branch { BRANCH } else { SWITCH };
                profile.add_decision(inputs[selector.index()], saving * frequency);
            }
        }
        profile
    }

    fn add_decision(&mut self, params: Option<Params>, saving: f32) {
        let Some(params @ 1..) = params else { return };
        let room = self.decisions.len() < MAX_DECISIONS;
        match self.decisions.iter_mut().find(|decision| decision.0 == params) {
            Some(decision) => decision.1 += saving,
            None => self.decisions.extend(room.then_some((params, saving))),
        }
    }

    /// Those of `constants` that decide something, and what they save per call.
    fn select(&self, constants: &[(usize, Const)]) -> (Vec<(usize, Const)>, f32) {
        let known = constants.iter().fold(0, |known, &(position, _)| known | 1 << position);
        let decided = self.decisions.iter().filter(|(params, _)| params & !known == 0);
        let (used, saving) =
            decided.fold((0, 0.0), |(used, total), (params, saving)| (used | params, total + saving));
        (constants.iter().copied().filter(|&(position, _)| used >> position & 1 != 0).collect(), saving)
    }
}

/// What knowing the last operand of `op` saves.
fn saving(op: Op) -> Option<f32> {
    match op {
        Op::CallIndirect(..) => Some(INDIRECT_CALL),
        Op::MemoryCopy { .. } | Op::MemoryFill(_) => Some(LENGTH),
        Op::Prim(prim)
            if matches!(prim.family(), Family::DivS | Family::DivU | Family::RemS | Family::RemU) =>
        {
            Some(DIVISOR)
        }
        _ => None,
    }
}

fn known_args(args: &[Value], constant: impl Fn(Value) -> Option<Const>) -> Vec<(usize, Const)> {
    let args = args.iter().take(Params::BITS as usize).enumerate();
    args.filter_map(|(position, &arg)| Some((position, constant(arg)?))).collect()
}

/// Credits the parameters of `func` with what they decide in its callees.
fn inherit_decisions(profiles: &mut [Profile], func: FuncId) {
    let mut profile = std::mem::take(&mut profiles[func.index()]);
    let calls = std::mem::take(&mut profile.calls);
    let mut passed_on = 0;
    for call in &calls {
        let inputs = || call.inputs.iter().zip(0..Params::BITS);
        for &(params, saving) in &profiles[call.callee.index()].decisions {
            let mut needed = inputs().filter(|(_, bit)| params >> bit & 1 != 0);
            profile.add_decision(
                needed.try_fold(0, |all, (inputs, _)| Some(all | (*inputs)?)),
                saving * call.frequency.min(1.0),
            );
        }
        if call.callee == func {
            passed_on |= inputs()
                .filter(|&(&inputs, bit)| inputs == Some(1 << bit))
                .fold(0, |all, (_, bit)| all | 1 << bit);
        }
    }
    profile
        .decisions
        .iter_mut()
        .filter(|(params, _)| params & !passed_on == 0)
        .for_each(|decision| decision.1 *= RECURSION);
    profiles[func.index()] = Profile { calls, ..profile };
}

/// The calls that one clone would serve.
struct Group {
    key: Key,
    gain: f32,
    calls: Vec<(FuncId, Value)>,
}

/// The groups, best first.
fn groups(profiles: &[Profile], graph: &CallGraph) -> Vec<Group> {
    let (mut groups, mut positions) = (vec![], FxHashMap::default());
    let mut callers = vec![0; profiles.len()];
    for (caller, profile) in profiles.iter().enumerate() {
        profile.callees.iter().for_each(|callee| callers[callee.index()] += 1);
        for call in &profile.calls {
            let (constants, saving) = profiles[call.callee.index()].select(&call.literals);
            if !constants.is_empty() {
                let position = *positions.entry((call.callee, constants)).or_insert_with_key(|key: &Key| {
                    groups.push(Group { key: key.clone(), gain: 0.0, calls: vec![] });
                    groups.len() - 1
                });
                groups[position].gain += saving * call.frequency;
                groups[position].calls.push((FuncId::new(caller), call.inst));
            }
        }
    }
    groups.retain(|Group { key: (callee, _), calls, .. }| {
        calls.len() < callers[callee.index()] || graph.is_exposed(*callee)
    });
    let worth = |group: &Group| group.gain / profiles[group.key.0.index()].size as f32;
    groups.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
    groups
}

struct Cloner<'a> {
    program: &'a mut Program,
    context: &'a Context,
    profiles: &'a [Profile],
    clones: FxHashMap<Key, FuncId>,
    /// For each function's index, how many clones it has.
    counts: Vec<u8>,
    /// The clones whose own calls have not been looked at.
    open: Vec<(FuncId, Key)>,
    budget: usize,
}

impl Cloner<'_> {
    fn clone_for(&mut self, key: Key, gain: f32) -> Option<FuncId> {
        if let Some(&clone) = self.clones.get(&key) {
            return Some(clone);
        }
        let (original, size) = (key.0, self.profiles[key.0.index()].size);
        let affordable = size <= MAX_SIZE.min(self.budget) && self.counts[original.index()] < MAX_CLONES;
        if !affordable || gain < size as f32 * MIN_GAIN {
            return None;
        }
        self.budget -= size;
        self.counts[original.index()] += 1;
        let body = self.program.bodies[original].clone()?;
        let clone = edit::add_clone(self.program, original, body, self.context.next_clone());
        let module = &self.program.module;
        self.context
            .note(module, original, || Remark::Cloned { clone: module.name(clone), params: key.1.clone() });
        self.clones.insert(key.clone(), clone);
        self.open.push((clone, key));
        Some(clone)
    }

    fn redirect(&mut self, caller: FuncId, call: Value, callee: FuncId) {
        self.program.bodies[caller].as_mut().expect("a caller has a body").set_op(call, Op::Call(callee));
    }

    /// Redirects the calls in new clones, whose arguments are now better known.
    fn follow_constants(&mut self) {
        while let Some((clone, (original, params))) = self.open.pop() {
            let function = self.program.bodies[clone].as_ref().expect("a clone has a body");
            let known = constants_given(function, &params);
            let calls = &self.profiles[original.index()].calls;
            let args: Vec<_> = calls
                .iter()
                .map(|call| known_args(function.args(call.inst), |arg| known[arg.index()]))
                .collect();
            for (call, args) in calls.iter().zip(args) {
                let (constants, saving) = self.profiles[call.callee.index()].select(&args);
                // Recursion on a changing constant would make one clone after another.
                let gain = if call.callee == original { 0.0 } else { saving * call.frequency.max(1.0) };
                if !constants.is_empty()
                    && let Some(callee) = self.clone_for((call.callee, constants), gain)
                {
                    self.redirect(clone, call.inst, callee);
                }
            }
        }
    }
}

/// For each value's index, the constant that follows from those of `params` by arithmetic alone.
fn constants_given(function: &Function, params: &[(usize, Const)]) -> Vec<Option<Const>> {
    let mut known: Vec<_> = function.values().map(|value| function.constant(value)).collect();
    params.iter().for_each(|&(position, constant)| {
        known[function.params(Block::ENTRY)[position].index()] = Some(constant)
    });
    for inst in function.instructions() {
        let args: Option<SmallVec<[Const; 3]>> =
            function.args(inst).iter().map(|arg| known[arg.index()]).collect();
        known[inst.index()] = args.and_then(|args| fold(function.op(inst), &args));
    }
    known
}
