//! Inlining.
//!
//! One pass over the call graph, callees first, chooses the calls. A callee is inlined if it is no bigger
//! than the call, if this is its only call, or if it is small for how often the call runs and the budget
//! for growth allows. Bodies are then copied in waves, in parallel, each after its own callees.
//!
//! With a profile, a call is inlined if the instructions that this saves in the whole run repay the growth. What
//! training never reached grows only in its loops.
//!
//! If the call has handlers, each call and throw of the copy gains them, and counts as that much larger.
//!
//! A function is never inlined into itself, so recursion still exhausts the stack. The budgets bound all
//! copying by a multiple of the program's size. That needs a copy to be no larger than the plan counted, so
//! the blocks that a call splits are joined again at once.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::analysis::{CallGraph, DirectCall, direct_calls, entry_counts, is_allocation};
use crate::ir::*;
use crate::passes::{Context, Output, Remark, edit, vectorize};

/// What a call costs beyond its arguments, in instructions.
const CALL_SIZE: usize = 2;
/// Up to this size, a callee is faster inlined wherever the call is not cold.
const TINY: usize = 12;
/// The largest callee for a call that runs about once per call of its function, and for one in a loop.
const SMALL: usize = 30;
const SMALL_IN_LOOP: usize = 120;
/// How much larger a callee may be for each argument that is a constant or a new object, which is likely to shrink it.
const CONSTANT_BONUS: usize = 8;
/// The largest callee that is inlined for having only one call.
const LARGE: usize = 600;
/// Past this size a caller only takes what makes it no bigger, for the sake of register allocation.
const MAX_CALLER: usize = 6000;
/// The frequencies, per call of its function, that divide calls into cold, rare, usual and in a loop.
const COLD: f32 = 0.02;
const USUAL: f32 = 0.4;
const IN_LOOP: f32 = 3.0;
/// The largest callee and the largest caller, where a profile shows that a call is hot.
const HOT_CALLEE: usize = 1000;
const HOT_CALLER: usize = 40_000;
/// The instructions that a call costs as it runs, with its callee's frame, and what each argument adds to that.
const CALL_COST: f32 = 10.0;
const ARGUMENT_COST: f32 = 1.0;
const CONSTANT_ARGUMENT_COST: f32 = 4.0;
/// The program may grow by this share of its size, and by a fixed amount.
const GROWTH_DIVISOR: usize = 8;
const FREE_GROWTH: usize = 2000;
/// How many times as much a module with structs or arrays may grow. Its compiler has left all inlining to the engine.
const GROWTH_WITH_OBJECTS: usize = 4;

pub fn run(program: &mut Program, context: &Context) {
    let (mut plans, counts) = Planner::new(program, context).plan();
    for (func, body) in program.bodies.iter_mut() {
        if let Some(function) = body {
            function.entry_count = Some(counts[func]);
        }
    }
    plans.sort_by_key(|plan| plan.wave);
    for wave in plans.chunk_by(|a, b| a.wave == b.wave) {
        // Positions are numbered by one thread, so that they are the same on every run.
        let mut jobs: Vec<Job> = wave.iter().map(|plan| Job::take_from(program, plan)).collect();
        jobs.par_iter_mut().for_each(|job| job.inline_calls(program, context));
        for job in jobs {
            program.bodies[job.plan.caller] = Some(job.function);
        }
    }
}

struct Plan {
    caller: FuncId,
    /// In the order of their instructions.
    calls: Vec<DirectCall>,
    /// Greater than the wave of every callee.
    wave: u32,
}

#[derive(Clone, Default)]
struct Candidate {
    /// With what is to be inlined into it.
    size: usize,
    /// How many calls of it there are.
    callers: usize,
    /// How many calls and throws it has, with what is to be inlined into it.
    throwers: usize,
    has_tail_call: bool,
    /// Whether it ran in training, and its stores may be packed into vectors. Once it is inlined, those are forwarded
    /// to its caller's loads one by one, and the work stays scalar. That can cost far more than the call did.
    works_on_lanes: bool,
    /// None until its own calls have been chosen, and for good if it must not be inlined.
    wave: Option<u32>,
}

/// What pays for a copy.
#[derive(Clone, Copy)]
enum Budget {
    /// The callee stays, so the program grows.
    Growth,
    /// The callee moves into its only caller, which costs time but no size.
    Moves,
    /// A profile shows that the copy repays its size.
    Measured,
}

struct Planner<'a> {
    program: &'a Program,
    for_size: bool,
    output: Output,
    graph: CallGraph,
    /// The function that sees the module's initial state, and so can decide what it takes in.
    first_to_run: Option<FuncId>,
    /// Each function's direct calls, hottest first.
    calls: PrimaryMap<FuncId, Vec<DirectCall>>,
    candidates: PrimaryMap<FuncId, Candidate>,
    /// How many instructions are left in each [`Budget`].
    growth: usize,
    moves: usize,
    measured: usize,
}

impl<'a> Planner<'a> {
    fn new(program: &'a Program, context: &Context) -> Self {
        let (calls, candidates): (Vec<_>, Vec<_>) =
            program.bodies.values().as_slice().par_iter().map(|body| survey(&program.module, body)).unzip();
        let calls = PrimaryMap::from(calls);
        let mut candidates = PrimaryMap::from(candidates);
        for call in calls.values().flatten() {
            candidates[call.callee].callers += 1;
        }
        let total: usize = candidates.values().map(|candidate| candidate.size).sum();
        let graph = CallGraph::new(program);
        let has_objects = program.module.types.has_aggregates();
        let growth_factor = if has_objects && !context.for_size { GROWTH_WITH_OBJECTS } else { 1 };
        Planner {
            program,
            for_size: context.for_size,
            output: context.output,
            first_to_run: graph.first_to_run(),
            graph,
            calls,
            candidates,
            growth: (total / GROWTH_DIVISOR + FREE_GROWTH) * growth_factor,
            moves: total * 2 + FREE_GROWTH,
            measured: total + FREE_GROWTH,
        }
    }

    /// Returns the plans, and how often each function will still be entered once they are carried out.
    fn plan(mut self) -> (Vec<Plan>, SecondaryMap<FuncId, Weight>) {
        let callees_first = self.graph.callees_first();
        let counts =
            entry_counts(self.program, &callees_first, &self.calls, |func| self.graph.is_exposed(func));
        let plans: Vec<Plan> = callees_first.into_iter().filter_map(|func| self.plan_caller(func)).collect();

        let mut remaining = counts.clone();
        for plan in &plans {
            for call in &plan.calls {
                let inlined = counts[plan.caller].count * call.frequency;
                remaining[call.callee] = remaining[call.callee].less(inlined);
            }
        }
        (plans, remaining)
    }

    fn plan_caller(&mut self, caller: FuncId) -> Option<Plan> {
        let function = self.program.bodies[caller].as_ref()?;
        let mut plan = Plan { caller, calls: vec![], wave: 0 };
        let mut is_recursive = false;
        let handlers = handlers_by_call(function);
        for call in std::mem::take(&mut self.calls[caller]) {
            is_recursive |= call.callee == caller;
            let Candidate { throwers, wave: Some(wave), .. } = self.candidates[call.callee] else { continue };
            let size = match handlers.get(&call.inst) {
                // In machine code, no register lasts across a call that has handlers.
                Some(_) if throwers > 1 && self.output == Output::MachineCode => continue,
                Some((_, outcomes)) => {
                    self.candidates[call.callee].size
                        + throwers.saturating_sub(1) * suffix_size(&self.program.module, outcomes)
                }
                None if function.suffix(call.inst).is_some() => continue,
                None => self.candidates[call.callee].size,
            };
            if self.choose(caller, function, call, size) {
                self.candidates[caller].size += size.saturating_sub(CALL_SIZE);
                self.candidates[caller].throwers = self.candidates[caller].throwers + throwers - 1;
                plan.calls.push(call);
                plan.wave = plan.wave.max(wave + 1);
            }
        }
        if !is_recursive && !self.candidates[caller].has_tail_call {
            self.candidates[caller].wave = Some(plan.wave);
        }
        if plan.calls.is_empty() {
            return None;
        }
        plan.calls.sort_unstable_by_key(|call| call.inst);
        Some(plan)
    }

    /// Decides whether to put a copy of this `size` in place of `call`. If so, its cost comes out of a budget.
    fn choose(&mut self, caller: FuncId, function: &Function, call: DirectCall, size: usize) -> bool {
        let args = function.args(call.inst);
        if size <= CALL_SIZE + args.len().min(TINY) / 2 {
            return true;
        }
        let constant_args = args.iter().filter(|&&arg| is_transparent(function.op(arg))).count();
        let cost =
            CALL_COST + ARGUMENT_COST * args.len() as f32 + CONSTANT_ARGUMENT_COST * constant_args as f32;
        let new_size = self.candidates[caller].size + size;
        let (max_size, budget) = if self.is_hot(call, cost, size) && new_size <= HOT_CALLER {
            (HOT_CALLEE, Budget::Measured)
        } else if new_size <= MAX_CALLER
            && let Some(allowance) = self.allowance(caller, call, constant_args)
        {
            allowance
        } else {
            return false;
        };
        let left = match budget {
            Budget::Growth => &mut self.growth,
            Budget::Moves => &mut self.moves,
            Budget::Measured => &mut self.measured,
        };
        if size > max_size || size > *left {
            return false;
        }
        *left -= size;
        true
    }

    /// Whether a profile shows that saving the `cost` of each run of `call` repays a copy of this `size`.
    fn is_hot(&self, call: DirectCall, cost: f32, size: usize) -> bool {
        let (Some(measurements), Some(runs)) = (&self.program.measurements, call.runs) else { return false };
        !self.for_size
            && !self.candidates[call.callee].works_on_lanes
            && measurements.repays(runs * cost, size)
    }

    /// The largest callee that is worth inlining at `call`, and the budget that would pay for it.
    fn allowance(&self, caller: FuncId, call: DirectCall, constant_args: usize) -> Option<(usize, Budget)> {
        let is_only_call = self.candidates[call.callee].callers == 1 && !self.graph.is_exposed(call.callee);
        if is_only_call {
            let max_size = if call.frequency < COLD && !self.for_size { SMALL } else { LARGE };
            return Some((max_size, Budget::Moves));
        }
        if self.for_size {
            // In a module this small, what inlining lets other passes prove outweighs its own cost.
            let is_small_module = self.moves < 2 * FREE_GROWTH;
            return if is_small_module { Some((TINY, Budget::Growth)) } else { None };
        }
        let max_size = match call.frequency {
            ..COLD => return None,
            _ if self.first_to_run == Some(caller) => LARGE,
            ..IN_LOOP if call.runs == Some(0.0) => return None,
            _ if call.runs > Some(0.0) => TINY,
            IN_LOOP.. => SMALL_IN_LOOP + constant_args * CONSTANT_BONUS,
            USUAL.. => SMALL + constant_args * CONSTANT_BONUS,
            _ => TINY,
        };
        Some((max_size, Budget::Growth))
    }
}

/// Whether a callee is likely to shrink for seeing the definition of an argument.
fn is_transparent(op: Op) -> bool {
    matches!(op, Op::Const(_) | Op::Gc(Gc::Object(_))) || is_allocation(op)
}

/// A function's direct calls, hottest first, and what it is as a callee.
fn survey(module: &Module, body: &Option<Function>) -> (Vec<DirectCall>, Candidate) {
    let Some(function) = body else { return (vec![], Candidate::default()) };
    let mut calls = direct_calls(function);
    calls.sort_by(|a, b| b.frequency.total_cmp(&a.frequency));
    let has_tail_call = function.has_tail_call();
    let throwers = function.ops().filter(|op| op.may_throw()).count();
    let works_on_lanes =
        function.measured_entries() > Some(0.0) && vectorize::works_on_lanes(module, function);
    (
        calls,
        Candidate { size: function.size(), throwers, has_tail_call, works_on_lanes, ..Candidate::default() },
    )
}

/// The block and the outcomes of each call whose handlers do nothing but decide where control goes.
fn handlers_by_call(function: &Function) -> FxHashMap<Value, (Block, Outcomes)> {
    let mut handlers = FxHashMap::default();
    if !function.has_call_suffixes() {
        return handlers;
    }
    let uses = function.use_counts();
    for block in function.blocks.keys() {
        if let Some(caught) = function.final_suffix(block)
            && uses[caught.index()] == 1
            && let Some(outcomes) = function.outcomes(block)
        {
            handlers.insert(function.args(caught)[0], (block, outcomes));
        }
    }
    handlers
}

/// What it adds to a call to have these outcomes: a suffix, an exit, the clauses, and their edges' arguments.
fn suffix_size(module: &Module, outcomes: &Outcomes) -> usize {
    let clauses: usize = outcomes.clauses.iter().map(|clause| clause.cost(module)).sum();
    let args: usize = outcomes.caught.iter().map(|edge| edge.args.len()).sum();
    2 + clauses + args
}

/// A caller that is out of the program while its plan is carried out.
struct Job<'a> {
    plan: &'a Plan,
    function: Function,
    /// For each call of the plan, the positions of the callee's copy.
    positions: Vec<InlinedPositions>,
}

impl<'a> Job<'a> {
    fn take_from(program: &mut Program, plan: &'a Plan) -> Self {
        let function = program.bodies[plan.caller].take().expect("a caller has a body");
        let mut positions = vec![];
        for call in &plan.calls {
            let callee = program.bodies[call.callee].as_ref().expect("the callee is of an earlier wave");
            positions.push(program.inlinings.add(callee, function.position(call.inst)));
        }
        Job { plan, function, positions }
    }

    fn inline_calls(&mut self, program: &Program, context: &Context) {
        let Job { plan, function, positions } = self;
        let module = &program.module;
        let find = |inst: Value| plan.calls.binary_search_by_key(&inst, |call| call.inst);
        let mut substitution = Substitution::default();
        let is_inlined = |inst| find(inst).is_ok();
        let handlers = handlers_by_call(function);
        for call in &plan.calls {
            if let Some((block, outcomes)) = handlers.get(&call.inst) {
                function.blocks[*block].insts.pop();
                function.set_exit(*block, Exit::Jump, &[], &[outcomes.returned]);
            }
        }
        let mut caught_copies = vec![];
        edit::expand_calls(module, function, &mut substitution, is_inlined, |function, call, block, next| {
            let index = find(call).expect("only the plan's calls are expanded");
            let callee = plan.calls[index].callee;
            context.note(module, plan.caller, || Remark::Inlined { callee: module.name(callee) });
            let body = program.bodies[callee].as_ref().expect("the callee is of an earlier wave");
            let entry = function.clone_callee(body, positions[index]);
            let args = function.args(call).to_vec();
            function.jump(block, entry, &args);
            redirect_returns(function, entry, next);
            if let Some((_, outcomes)) = handlers.get(&call) {
                caught_copies.push((entry..function.blocks.next_key(), outcomes));
            }
        });
        for (blocks, outcomes) in caught_copies {
            edit::handlers::enclose(function, blocks, outcomes, &mut substitution);
        }
        edit::merge_straight_lines(function, &mut substitution);
        function.compact(substitution);
        // However small the copies are beside their caller, they are likely to be hot.
        function.changes.add_everything();
    }
}

/// Makes each return in the blocks from `first` on a jump to `next`, with the results as its arguments.
fn redirect_returns(function: &mut Function, first: Block, next: Block) {
    for data in function.blocks.values_mut().skip(first.as_u32() as usize) {
        if data.exit == Exit::Return {
            let results = std::mem::take(&mut data.operands);
            data.exit = Exit::Jump;
            data.edges.push(Edge::new(next, results));
        }
    }
}
