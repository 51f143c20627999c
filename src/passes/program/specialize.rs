//! Clones a function for the callers that pass it the same constants, where other callers disagree.
//!
//! A constant pays if it decides something in the callee or further down: a branch, an indirect call, a
//! divisor or the length of a copy. A reference whose exact type is known counts as a constant, and decides casts
//! and virtual calls. Clones are made in order of gain for their size, within a budget for
//! growth. This pass only copies bodies and redirects calls, which cannot change what a program does.
//! Constant propagation then finds that each clone's callers agree. Linear.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{CallGraph, Cfg, Fact, Frequencies, Identity, Loops};
use crate::ir::*;
use crate::passes::{Context, Remark, edit};

/// The instructions that knowing each kind of operand saves.
const BRANCH: f32 = 3.0;
const SWITCH: f32 = 6.0;
const INDIRECT_CALL: f32 = 12.0;
const CAST: f32 = 3.0;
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
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Params(u64);

impl Params {
    const NONE: Params = Params(0);
    const MAX: usize = u64::BITS as usize;

    fn only(position: usize) -> Params {
        Params(1 << position)
    }

    fn union(self, other: Params) -> Params {
        Params(self.0 | other.0)
    }

    fn includes(self, other: Params) -> bool {
        other.0 & !self.0 == 0
    }
}

/// The parameters that a value is computed from, or None if it depends on anything else too.
type Inputs = Option<Params>;

fn union_of(inputs: impl Iterator<Item = Inputs>) -> Inputs {
    let mut all = Params::NONE;
    for each in inputs {
        all = all.union(each?);
    }
    Some(all)
}

/// Constants for some parameters, by position.
type Constants = Vec<(usize, Fact)>;

/// What a clone is made for.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    original: FuncId,
    constants: Constants,
}

type Surveys = PrimaryMap<FuncId, Survey>;

pub fn run(program: &mut Program, context: &Context) {
    let bodies = program.bodies.values().as_slice().par_iter();
    let surveys: Vec<Survey> = bodies.map(|body| Survey::new(&program.module, body)).collect();
    let mut surveys = Surveys::from(surveys);
    let graph = CallGraph::new(program);
    for func in graph.callees_first() {
        inherit_decisions(&mut surveys, func);
    }

    let total: usize = surveys.values().map(|survey| survey.size).sum();
    let budget = if context.for_size {
        FREE_GROWTH.saturating_sub(total)
    } else {
        total / GROWTH_DIVISOR + FREE_GROWTH
    };
    let groups = groups(&surveys, &graph, program.measurements.as_ref());
    let mut cloner = Cloner {
        program,
        context,
        surveys: &surveys,
        clones: FxHashMap::default(),
        counts: SecondaryMap::new(),
        open: vec![],
        budget,
    };
    for Group { key, gain, calls } in groups {
        if let Some(clone) = cloner.clone_for(key, gain) {
            for (caller, call) in calls {
                cloner.redirect(caller, call, clone);
            }
        }
        cloner.follow_constants();
    }
}

/// What a function's parameters decide, and the direct calls that it may pass constants to.
#[derive(Default)]
struct Survey {
    size: usize,
    decisions: SmallVec<[Decision; 2]>,
    calls: Vec<Call>,
    /// The callee of each of its direct calls, whatever the arguments.
    callees: Vec<FuncId>,
}

/// The instructions that are saved per call when all of `params` are known.
#[derive(Clone, Copy)]
struct Decision {
    params: Params,
    saving: f32,
}

struct Call {
    inst: Value,
    callee: FuncId,
    frequency: f32,
    /// How often it ran in training.
    runs: Option<f32>,
    /// Those of each argument, as far as [`Params`] can name it.
    inputs: SmallVec<[Inputs; 2]>,
    literals: Constants,
}

impl Call {
    /// The inputs of the arguments that it passes for `params` of the callee.
    fn inputs_for(&self, params: Params) -> Inputs {
        let positions = (0..self.inputs.len()).filter(|&position| params.includes(Params::only(position)));
        union_of(positions.map(|position| self.inputs[position]))
    }

    /// The caller's parameters that alone determine the argument in their own position.
    fn passed_on(&self) -> Params {
        let mut params = Params::NONE;
        for (position, &inputs) in self.inputs.iter().enumerate() {
            if inputs == Some(Params::only(position)) {
                params = params.union(Params::only(position));
            }
        }
        params
    }
}

impl Survey {
    fn new(module: &Module, body: &Option<Function>) -> Survey {
        let Some(function) = body else { return Survey::default() };
        let mut survey = Survey { size: function.size(), ..Survey::default() };
        let cfg = Cfg::new(function);
        let frequencies = Frequencies::new(function, &cfg, &Loops::new(&cfg));
        let inputs = inputs_of_values(function);
        for (block, data) in function.blocks.iter() {
            let frequency = frequencies.block(block);
            for &inst in &data.insts {
                let (op, args) = (function.op(inst), function.args(inst));
                if let (Some(saving), Some(&last)) = (saving(op), args.last()) {
                    survey.add_decision(inputs[last], saving * frequency);
                }
                let Op::Call(callee) = op else { continue };
                survey.callees.push(callee);
                if args.iter().any(|&arg| inputs[arg].is_some()) {
                    let literals = known_args(args, |arg| literal(module, function, arg));
                    let inputs = args.iter().take(Params::MAX).map(|&arg| inputs[arg]).collect();
                    survey.calls.push(Call {
                        inst,
                        callee,
                        frequency,
                        runs: frequencies.runs(frequency),
                        inputs,
                        literals,
                    });
                }
            }
            let saving = match data.exit {
                Exit::Branch => BRANCH,
                Exit::Switch(_) => SWITCH,
                _ => continue,
            };
            survey.add_decision(inputs[function.operands(block)[0]], saving * frequency);
        }
        survey
    }

    fn add_decision(&mut self, inputs: Inputs, saving: f32) {
        let Some(params) = inputs else { return };
        if params == Params::NONE {
            return;
        }
        if let Some(decision) = self.decisions.iter_mut().find(|decision| decision.params == params) {
            decision.saving += saving;
        } else if self.decisions.len() < MAX_DECISIONS {
            self.decisions.push(Decision { params, saving });
        }
    }

    /// Those of `constants` that decide something, and what they save per call.
    fn select(&self, constants: &[(usize, Fact)]) -> (Constants, f32) {
        let mut known = Params::NONE;
        for &(position, _) in constants {
            known = known.union(Params::only(position));
        }
        let mut used = Params::NONE;
        let mut saving = 0.0;
        for decision in self.decisions.iter().filter(|decision| known.includes(decision.params)) {
            used = used.union(decision.params);
            saving += decision.saving;
        }
        let useful = constants.iter().filter(|&&(position, _)| used.includes(Params::only(position)));
        (useful.copied().collect(), saving)
    }
}

fn inputs_of_values(function: &Function) -> PrimaryMap<Value, Inputs> {
    let mut inputs: PrimaryMap<Value, Inputs> = PrimaryMap::with_capacity(function.value_count());
    // The parameters are the first values of a compact function, and each other value follows its operands.
    for position in 0..function.params(Block::ENTRY).len().min(Params::MAX) {
        inputs.push(Some(Params::only(position)));
    }
    for value in function.values().skip(inputs.len()) {
        inputs.push(match function.op(value) {
            Op::Const(_) | Op::RefFunc(_) | Op::Gc(Gc::Object(_) | Gc::StructNew(_)) => Some(Params::NONE),
            Op::Gc(Gc::StructGet(Member { mutable: false, .. }) | Gc::Cast(_) | Gc::Test(_))
            | Op::RefAsNonNull
            | Op::Prim(_)
            | Op::Select => union_of(function.args(value).iter().map(|&arg| inputs[arg])),
            _ => None,
        });
    }
    inputs
}

/// What knowing the last operand of `op` saves.
fn saving(op: Op) -> Option<f32> {
    match op {
        Op::CallIndirect(..) | Op::CallRef(_) => Some(INDIRECT_CALL),
        Op::Gc(Gc::Cast(cast)) if cast.may_fail() => Some(CAST),
        Op::MemoryCopy { .. } | Op::MemoryFill(_) => Some(LENGTH),
        Op::Prim(prim) if prim.family().is_integer_division() => Some(DIVISOR),
        _ => None,
    }
}

/// The constant that `value` is, or the function, the object or the exact type that it refers to.
fn literal(module: &Module, function: &Function, value: Value) -> Option<Fact> {
    match Fact::of_definition(module, function, value) {
        fact @ Fact::Const(_) => Some(fact),
        Fact::Ref(referent) if referent.identity != Identity::Unknown => Some(Fact::Ref(referent)),
        _ => None,
    }
}

fn known_args(args: &[Value], constant: impl Fn(Value) -> Option<Fact>) -> Constants {
    let args = args.iter().take(Params::MAX).enumerate();
    args.filter_map(|(position, &arg)| Some((position, constant(arg)?))).collect()
}

/// Credits the parameters of `func` with what they decide in its callees.
fn inherit_decisions(surveys: &mut Surveys, func: FuncId) {
    let mut survey = std::mem::take(&mut surveys[func]);
    let calls = std::mem::take(&mut survey.calls);
    let mut passed_to_itself = Params::NONE;
    for call in &calls {
        for decision in &surveys[call.callee].decisions {
            survey.add_decision(call.inputs_for(decision.params), decision.saving * call.frequency.min(1.0));
        }
        if call.callee == func {
            passed_to_itself = passed_to_itself.union(call.passed_on());
        }
    }
    for decision in &mut survey.decisions {
        if passed_to_itself.includes(decision.params) {
            decision.saving *= RECURSION;
        }
    }
    surveys[func] = Survey { calls, ..survey };
}

/// The calls that one clone would serve.
struct Group<'a> {
    key: Key,
    gain: f32,
    /// Each with its caller.
    calls: Vec<(FuncId, &'a Call)>,
}

/// The groups, best first.
fn groups<'a>(
    surveys: &'a Surveys,
    graph: &CallGraph,
    measurements: Option<&Measurements>,
) -> Vec<Group<'a>> {
    let mut groups: Vec<Group> = vec![];
    let mut positions: FxHashMap<Key, usize> = FxHashMap::default();
    let mut call_counts: SecondaryMap<FuncId, usize> = SecondaryMap::new();
    for (caller, survey) in surveys.iter() {
        for &callee in &survey.callees {
            call_counts[callee] += 1;
        }
        for call in &survey.calls {
            let (constants, saving) = surveys[call.callee].select(&call.literals);
            if constants.is_empty() {
                continue;
            }
            let position =
                *positions.entry(Key { original: call.callee, constants }).or_insert_with_key(|key| {
                    groups.push(Group { key: key.clone(), gain: 0.0, calls: vec![] });
                    groups.len() - 1
                });
            groups[position].gain += match (measurements, call.runs) {
                // On this scale, a clone that just repays its size has the least gain that will do.
                (Some(measurements), Some(runs)) => saving * runs / measurements.price_of_growth() * MIN_GAIN,
                _ => saving * call.frequency,
            };
            groups[position].calls.push((caller, call));
        }
    }
    // Where all calls agree, constant propagation needs no clone.
    groups.retain(|group| {
        group.calls.len() < call_counts[group.key.original] || graph.is_exposed(group.key.original)
    });
    let worth = |group: &Group| group.gain / surveys[group.key.original].size as f32;
    groups.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
    groups
}

struct Cloner<'a> {
    program: &'a mut Program,
    context: &'a Context,
    surveys: &'a Surveys,
    clones: FxHashMap<Key, FuncId>,
    /// How many clones each function has.
    counts: SecondaryMap<FuncId, u8>,
    /// The clones whose own calls have not been looked at.
    open: Vec<(FuncId, Key)>,
    budget: usize,
}

impl Cloner<'_> {
    fn clone_for(&mut self, key: Key, gain: f32) -> Option<FuncId> {
        if let Some(&clone) = self.clones.get(&key) {
            return Some(clone);
        }
        let original = key.original;
        let size = self.surveys[original].size;
        let affordable = size <= MAX_SIZE.min(self.budget) && self.counts[original] < MAX_CLONES;
        if !affordable || gain < size as f32 * MIN_GAIN {
            return None;
        }
        self.budget -= size;
        self.counts[original] += 1;
        let mut body = self.program.bodies[original].clone()?;
        body.entry_count = body.entry_count.map(|count| count.scaled(0.0));
        let clone = edit::add_clone(self.program, original, body, self.context.next_clone());
        let module = &self.program.module;
        let remark = || Remark::Cloned { clone: module.name(clone), params: key.constants.clone() };
        self.context.note(module, original, remark);
        self.clones.insert(key.clone(), clone);
        self.open.push((clone, key));
        Some(clone)
    }

    /// Sends `call` to `clone`, which takes over that share of its original's entries.
    fn redirect(&mut self, caller: FuncId, call: &Call, clone: FuncId) {
        let function = self.body(caller);
        function.set_op(call.inst, Op::Call(clone));
        // A clone that may be called from anywhere must not be taken for one that never runs.
        let runs = function.measured_entries().map_or(1.0, |entries| entries * call.frequency);
        if let Some(count) = &mut self.body(call.callee).entry_count {
            *count = count.less(runs);
        }
        if let Some(count) = &mut self.body(clone).entry_count {
            count.count += runs;
        }
    }

    fn body(&mut self, func: FuncId) -> &mut Function {
        self.program.bodies[func].as_mut().expect("it is no import")
    }

    /// Redirects the calls in new clones, whose arguments are now better known.
    fn follow_constants(&mut self) {
        while let Some((clone, key)) = self.open.pop() {
            let function = self.program.bodies[clone].as_ref().expect("a clone has a body");
            let known = constants_given(&self.program.module, function, &key.constants);
            let calls = &self.surveys[key.original].calls;
            let mut arguments = vec![];
            for call in calls {
                arguments.push(known_args(function.args(call.inst), |arg| known[arg]));
            }
            for (call, args) in calls.iter().zip(arguments) {
                let (constants, saving) = self.surveys[call.callee].select(&args);
                if constants.is_empty() {
                    continue;
                }
                // Recursion on a changing constant would make one clone after another.
                let gain = if call.callee == key.original { 0.0 } else { saving * call.frequency.max(1.0) };
                if let Some(callee) = self.clone_for(Key { original: call.callee, constants }, gain) {
                    self.redirect(clone, call, callee);
                }
            }
        }
    }
}

/// For each value, the constant that follows from those of `params` by arithmetic and casts alone.
fn constants_given(
    module: &Module,
    function: &Function,
    params: &[(usize, Fact)],
) -> PrimaryMap<Value, Option<Fact>> {
    let mut known: PrimaryMap<Value, _> =
        function.values().map(|value| literal(module, function, value)).collect();
    for &(position, constant) in params {
        known[function.params(Block::ENTRY)[position]] = Some(constant);
    }
    for inst in function.instructions() {
        let constant =
            |&arg: &Value| if let Some(Fact::Const(constant)) = known[arg] { Some(constant) } else { None };
        let args: Option<SmallVec<[Const; 3]>> = function.args(inst).iter().map(constant).collect();
        if let Op::RefAsNonNull | Op::Gc(Gc::Cast(_)) = function.op(inst) {
            known[inst] = known[function.args(inst)[0]];
        } else if let Some(result) = args.and_then(|args| fold(function.op(inst), &args)) {
            known[inst] = Some(Fact::Const(result));
        }
    }
    known
}
