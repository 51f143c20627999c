//! Inlining.
//!
//! One pass over the call graph, callees first, chooses the calls. A callee is inlined if it is no bigger
//! than the call, if this is its only call, or if it is small for how often the call runs and the budget
//! for growth allows. Bodies are then copied in waves, in parallel, each after its own callees.
//!
//! A function is never inlined into itself, so recursion still exhausts the stack. The budgets bound all
//! copying by a multiple of the program's size.

use cranelift_entity::EntityRef;
use rayon::prelude::*;
use smallvec::SmallVec;

use crate::analysis::{CallGraph, Callee, Cfg, Frequencies, Loops};
use crate::ir::*;
use crate::passes::{Context, Remark, edit};

/// What a call costs beyond its arguments, in instructions.
const CALL_SIZE: usize = 2;
/// Up to this size, a callee is faster inlined wherever the call is not cold.
const TINY: usize = 12;
/// The largest callee for a call that runs about once per call of its function, and for one in a loop.
const SMALL: usize = 30;
const SMALL_IN_LOOP: usize = 120;
/// How much larger a callee may be for each constant argument, which is likely to shrink it.
const CONSTANT_BONUS: usize = 8;
/// The largest callee that is inlined for having only one call.
const LARGE: usize = 600;
/// Past this size a caller only takes what makes it no bigger, for the sake of register allocation.
const MAX_CALLER: usize = 6000;
const COLD: f32 = 0.02;
const USUAL: f32 = 0.4;
const IN_LOOP: f32 = 3.0;
/// The program may grow by this share of its size, and by a fixed amount.
const GROWTH_DIVISOR: usize = 8;
const FREE_GROWTH: usize = 2000;

pub fn run(program: &mut Program, context: &Context) {
    let mut plans = Planner::new(program, context.for_size).plan();
    plans.sort_by_key(|plan| plan.wave);
    for wave in plans.chunk_by(|a, b| a.wave == b.wave) {
        let mut callers: Vec<_> = wave.iter().map(|plan| program.bodies[plan.caller].take()).collect();
        callers.par_iter_mut().zip(wave).for_each(|(caller, plan)| {
            inline_calls(program, caller.as_mut().expect("a caller has a body"), plan, context);
        });
        wave.iter().zip(callers).for_each(|(plan, caller)| program.bodies[plan.caller] = caller);
    }
}

struct Plan {
    caller: FuncId,
    /// Sorted.
    calls: Vec<Value>,
    /// Greater than the wave of every callee.
    wave: u32,
}

#[derive(Clone, Copy)]
struct Call {
    inst: Value,
    callee: FuncId,
    frequency: f32,
}

#[derive(Clone, Default)]
struct Candidate {
    /// With what is to be inlined into it.
    size: usize,
    /// How many calls of it there are.
    callers: usize,
    has_tail_call: bool,
    /// None until its own calls have been chosen, and for good if it must not be inlined.
    wave: Option<u32>,
}

struct Planner<'a> {
    program: &'a Program,
    for_size: bool,
    graph: CallGraph,
    /// The function that sees the module's initial state, and so can decide what it takes in.
    first: Option<FuncId>,
    /// For each function's index, its direct calls, hottest first.
    calls: Vec<Vec<Call>>,
    candidates: Vec<Candidate>,
    /// How much more the program may grow, and how much more may be moved into only callers.
    growth: usize,
    moves: usize,
}

impl<'a> Planner<'a> {
    fn new(program: &'a Program, for_size: bool) -> Self {
        let bodies = program.bodies.values().as_slice();
        let survey = |body: &Function| {
            let (size, has_tail_call) = (body.size(), body.has_tail_call());
            (direct_calls(body), Candidate { size, has_tail_call, ..Candidate::default() })
        };
        let (calls, mut candidates): (Vec<_>, Vec<_>) =
            bodies.par_iter().map(|body| body.as_ref().map(survey).unwrap_or_default()).unzip();
        calls.iter().flatten().for_each(|call| candidates[call.callee.index()].callers += 1);
        let total: usize = candidates.iter().map(|candidate| candidate.size).sum();
        let (growth, moves) = (total / GROWTH_DIVISOR + FREE_GROWTH, total * 2 + FREE_GROWTH);
        let graph = CallGraph::new(program);
        Planner { program, for_size, first: graph.first_to_run(), graph, calls, candidates, growth, moves }
    }

    fn plan(mut self) -> Vec<Plan> {
        let mut order = vec![];
        self.graph.bottom_up(|component| {
            order.extend(component.iter().rev().map(|&node| self.graph.nodes()[node]))
        });
        let plan = |node| if let Callee::Func(caller) = node { self.plan_caller(caller) } else { None };
        order.into_iter().filter_map(plan).collect()
    }

    fn plan_caller(&mut self, caller: FuncId) -> Option<Plan> {
        let function = self.program.bodies[caller].as_ref()?;
        let (mut plan, mut recursive) = (Plan { caller, calls: vec![], wave: 0 }, false);
        for call in std::mem::take(&mut self.calls[caller.index()]) {
            recursive |= call.callee == caller;
            let Candidate { size, wave: Some(wave), .. } = self.candidates[call.callee.index()] else {
                continue;
            };
            if function.suffix(call.inst).is_none() && self.pays(caller, function, call) {
                self.candidates[caller.index()].size += size.saturating_sub(CALL_SIZE);
                plan.calls.push(call.inst);
                plan.wave = plan.wave.max(wave + 1);
            }
        }
        let candidate = &mut self.candidates[caller.index()];
        candidate.wave = (!recursive && !candidate.has_tail_call).then_some(plan.wave);
        plan.calls.sort_unstable();
        (!plan.calls.is_empty()).then_some(plan)
    }

    /// Whether to inline `call`. If so, its cost comes out of the budget.
    fn pays(&mut self, caller: FuncId, function: &Function, call: Call) -> bool {
        let Candidate { size, callers, .. } = self.candidates[call.callee.index()];
        let args = function.args(call.inst);
        let constants = args.iter().filter(|&&arg| function.constant(arg).is_some()).count();
        let only_call = callers == 1 && !self.graph.is_exposed(call.callee);
        let (limit, budget) = match call.frequency {
            _ if size <= CALL_SIZE + args.len().min(TINY) / 2 => return true,
            _ if self.candidates[caller.index()].size + size > MAX_CALLER => return false,
            _ if self.for_size && only_call => (LARGE, &mut self.moves),
            // In a module this small, what inlining lets other passes prove outweighs its own cost.
            _ if self.for_size && self.moves < 2 * FREE_GROWTH => (TINY, &mut self.growth),
            _ if self.for_size => return false,
            ..COLD if only_call => (SMALL, &mut self.moves),
            ..COLD => return false,
            _ if only_call => (LARGE, &mut self.moves),
            _ if self.first == Some(caller) => (LARGE, &mut self.growth),
            IN_LOOP.. => (SMALL_IN_LOOP + constants * CONSTANT_BONUS, &mut self.growth),
            USUAL.. => (SMALL + constants * CONSTANT_BONUS, &mut self.growth),
            _ => (TINY, &mut self.growth),
        };
        let pays = size <= limit.min(*budget);
        *budget -= if pays { size } else { 0 };
        pays
    }
}

fn direct_calls(function: &Function) -> Vec<Call> {
    let (mut calls, mut frequencies) = (vec![], None);
    for (block, data) in function.blocks.iter() {
        for &inst in &data.insts {
            let Op::Call(callee) = function.op(inst) else { continue };
            let frequencies = frequencies.get_or_insert_with(|| {
                let cfg = Cfg::new(function);
                Frequencies::new(function, &cfg, &Loops::new(&cfg))
            });
            calls.push(Call { inst, callee, frequency: frequencies.block(block) });
        }
    }
    calls.sort_by(|a, b| b.frequency.total_cmp(&a.frequency));
    calls
}

fn inline_calls(program: &Program, function: &mut Function, plan: &Plan, context: &Context) {
    let (module, mut substitution) = (&program.module, Substitution::default());
    let is_inlined = |inst| plan.calls.binary_search(&inst).is_ok();
    edit::expand_calls(module, function, &mut substitution, is_inlined, |function, call, block, next| {
        let Op::Call(callee) = function.op(call) else { unreachable!("only direct calls are chosen") };
        context.note(module, plan.caller, || Remark::Inlined { callee: module.name(callee) });
        copy_body(
            function,
            program.bodies[callee].as_ref().expect("the callee is of an earlier wave"),
            call,
            block,
            next,
        );
    });
    function.compact(substitution);
}

/// Copies `callee`, with its entry at the end of `block` and its returns as jumps to `next`.
fn copy_body(function: &mut Function, callee: &Function, call: Value, block: Block, next: Block) {
    // In a compact function the parameters come first, and every value comes after its operands.
    let mut values = function.args(call).to_vec();
    let copies = |values: &[Value], old: &[Value]| -> SmallVec<[Value; 8]> {
        old.iter().map(|old| values[old.index()]).collect()
    };
    for old in callee.values().skip(values.len()) {
        values.push(match callee.constant(old) {
            Some(constant) => function.add_const(constant),
            None => {
                function.add_inst(callee.op(old), &copies(&values, callee.args(old)), callee.result_type(old))
            }
        });
    }

    let first = function.blocks.len();
    let copy_of = |old: Block| if old == Block::ENTRY { block } else { Block::new(first + old.index() - 1) };
    for (old, data) in callee.blocks.iter() {
        let new = copy_of(old);
        if old != Block::ENTRY {
            let params = function.add_list(copies(&values, callee.params(old)));
            function.blocks.push(BlockData { params, ..BlockData::default() });
        }
        function.blocks[new].insts.extend(data.insts.iter().map(|inst| values[inst.index()]));
        let operands = copies(&values, callee.operands(old));
        if data.exit == Exit::Return {
            function.jump(new, next, &operands);
        } else {
            let edge = |edge: &Edge| Edge {
                target: copy_of(edge.target),
                args: function.add_list(copies(&values, &callee[edge.args])),
                ..*edge
            };
            let edges: SmallVec<[Edge; 2]> = data.edges.iter().map(edge).collect();
            function.set_exit(new, data.exit.clone(), &operands, &edges);
        }
    }
}
