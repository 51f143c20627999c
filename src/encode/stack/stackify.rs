//! Turning each block into stack code, so that as few values as possible need a local.
//!
//! A block is written backward, with a stack of the operands that the code so far wants. An operand is
//! computed on the spot when no earlier code uses it, with a `local.tee` if later code does. Whatever
//! stood between its definition and that spot is written first where it can be, so that the value waits
//! beneath it on the stack. Otherwise the definition moves down, if the model of effects allows it.
//!
//! ```text
//! a = call f          call f
//! call g        =>    call g            `a` waits beneath this statement
//! return a + 1        i32.const 1
//!                     i32.add
//! ```
//!
//! A join may take one of its parameters on the stack, as the result of a `block` or an `if`.
//!
//! Calls with handlers divide straight code into a line of blocks. That is written as one, and cut again just
//! after each of those calls. No `try` can begin or end while values wait on the stack, so the calls of one
//! statement must have the same handlers.
//!
//! Linear, as each move looks at a bounded number of instructions.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use wasmparser::WasmFeatures;

use super::instr::Instr;
use super::order::may_sink_past;
use super::spelling::{Operand, result_count, select};
use super::values::{ValueState, value_states};
use crate::analysis::Cfg;
use crate::encode::context::Context;
use crate::encode::prepare::call_suffixes::{CallSuffixes, Unwind};
use crate::ir::{Block, Exit, Function, Module, Op, Value};

/// How many instructions with effects one with effects may pass.
const MAX_MOVE: usize = 64;
/// The bytes of a `local.get` or a `local.set`.
const LOCAL_ACCESS: i32 = 2;
/// How many of the constants that reach a parameter are remembered, to see which repeat.
const REMEMBERED_CONSTANTS: usize = 8;

#[derive(Clone, Default)]
pub struct StackBlock {
    /// The position of the parameter that arrives on the stack.
    pub stack_param: Option<usize>,
    /// Leaves the operands of the exit, or the argument for the stack parameter of a jump's target. If the block
    /// ends in a call with handlers, that is the last instruction, and the next block finds whatever it leaves.
    pub code: Vec<Instr<Value>>,
}

pub type StackBlocks = SecondaryMap<Block, StackBlock>;

/// An irreducible function gets no stack parameters, because its joins may yet become parts of loops.
pub fn stackify(
    context: &Context,
    function: &Function,
    cfg: &Cfg,
    suffixes: &CallSuffixes,
    reducible: bool,
) -> StackBlocks {
    let Context { module, features, keeps_positions, .. } = *context;
    let heads = suffixes.heads(cfg);
    let mut values = value_states(function, &heads, suffixes);
    let mut blocks = StackBlocks::new();
    let mut insts = vec![];
    // A join comes first, so that its predecessors know what to leave on the stack.
    for head in cfg.blocks().rev().filter(|&block| heads[block] == block) {
        let line: SmallVec<[Block; 4]> = suffixes.line(function, head).collect();
        let last = line[line.len() - 1];
        insts.clear();
        for &block in &line {
            insts.extend_from_slice(&function.blocks[block].insts);
        }
        let operands = left_on_stack(function, last, &blocks);
        let is_join = head != Block::ENTRY && cfg.preds(head).iter().all(|pred| pred.block < head);
        let writer = Writer {
            module,
            function,
            cfg,
            heads: &heads,
            features,
            keeps_positions,
            block: head,
            insts: &insts,
            first_to_throw: insts.iter().copied().find(|&inst| values[inst].unwind != Unwind::Never),
            values: &mut values,
            unwritten: insts.len(),
            wanted: vec![],
            reversed: vec![],
            // A `try` with several results would need a type of its own.
            unwind: if operands.len() > 1 { None } else { Some(Unwind::Never) },
            may_take_param: reducible && is_join && suffixes.pads[head].is_none(),
            stack_param: None,
        };
        blocks[head] = writer.write(operands);
        cut_line(function, &line, &mut blocks);
    }
    blocks
}

/// Deals the code of `line`, which its first block has, out to all its blocks. Calls never change their order.
fn cut_line(function: &Function, line: &[Block], blocks: &mut StackBlocks) {
    let [catching @ .., last] = line else { return };
    if catching.is_empty() {
        return;
    }
    let mut code = std::mem::take(&mut blocks[line[0]].code).into_iter();
    for &block in catching {
        let insts = &function.blocks[block].insts;
        let mut calls_left = insts.iter().filter(|&&inst| function.op(inst).may_throw()).count();
        while calls_left > 0 {
            let instr = code.next().expect("each call has been written");
            calls_left -= usize::from(instr.may_throw());
            blocks[block].code.push(instr);
        }
    }
    blocks[*last].code = code.collect();
}

/// The values that `block` must leave on the stack for its exit.
fn left_on_stack<'a>(function: &'a Function, block: Block, blocks: &StackBlocks) -> &'a [Value] {
    let data = &function.blocks[block];
    if data.exit != Exit::Jump {
        return function.operands(block);
    }
    let edge = data.edges[0];
    match blocks[edge.target].stack_param {
        Some(position) => &function[edge.args][position..=position],
        None => &[],
    }
}

struct Writer<'a> {
    module: &'a Module,
    function: &'a Function,
    cfg: &'a Cfg,
    /// The first block of each block's line.
    heads: &'a SecondaryMap<Block, Block>,
    features: WasmFeatures,
    keeps_positions: bool,
    /// The first of the line, and the instructions of the whole line.
    block: Block,
    insts: &'a [Value],
    /// In a function with handlers, the first of those that may throw.
    first_to_throw: Option<Value>,
    values: &'a mut SecondaryMap<Value, ValueState>,
    /// The instructions from this position on have all been written.
    unwritten: usize,
    /// The operands that the code so far expects on the stack.
    wanted: Vec<Operand>,
    /// The code so far, from the block's end backward.
    reversed: Vec<Instr<Value>>,
    /// Where the calls of the statement at hand throw to, or none if it must have no calls.
    unwind: Option<Unwind>,
    /// Whether the block may have a stack parameter, and has none yet.
    may_take_param: bool,
    /// The position of the parameter that arrives on the stack.
    stack_param: Option<usize>,
}

impl Writer<'_> {
    fn write(mut self, operands: &[Value]) -> StackBlock {
        let function = self.function;
        let args = self.insts.iter().flat_map(|&inst| function.args(inst));
        for &value in args.chain(operands) {
            if self.is_own(value) {
                self.values[value].pending += 1;
            }
        }
        self.wanted.extend(operands.iter().map(|&value| Operand::of(function, value)));
        loop {
            match self.wanted.pop() {
                Some(Operand::Value(value)) if self.is_own(value) => self.own_operand(value),
                Some(operand) => self.reversed.push(operand.push()),
                None if let Some(inst) = self.last_unwritten() => {
                    self.unwind = Some(Unwind::Never);
                    self.statement(inst);
                }
                None => break,
            }
        }

        let params = function.params(self.block);
        if let Some(position) = self.stack_param {
            self.tee_if_shared(params[position]);
        } else if let Some(position) = self.param_worth_storing() {
            self.stack_param = Some(position);
            self.store(params[position]);
        }
        self.reversed.reverse();
        StackBlock { stack_param: self.stack_param, code: self.reversed }
    }

    /// The parameter that gains most by arriving on the stack, if that pays for storing it in its local.
    fn param_worth_storing(&self) -> Option<usize> {
        if !self.may_take_param {
            return None;
        }
        let positions = 0..self.function.params(self.block).len();
        let best = positions.max_by_key(|&position| self.gain_on_edges(position))?;
        if self.gain_on_edges(best) > LOCAL_ACCESS { Some(best) } else { None }
    }

    fn is_own(&self, value: Value) -> bool {
        self.values[value].home == Some(self.block)
    }

    fn last_unwritten(&mut self) -> Option<Value> {
        let insts = &self.insts[..self.unwritten];
        self.unwritten = insts.iter().rposition(|&inst| !self.values[inst].written)? + 1;
        Some(insts[self.unwritten - 1])
    }

    /// Provides an operand that this block defines.
    fn own_operand(&mut self, value: Value) {
        let is_first_use = self.values[value].pending == 1;
        let on_stack = match self.function.op(value) {
            Op::Result(_) => false,
            Op::Param => is_first_use && self.take_param(value),
            _ if is_first_use => {
                let last = self.last_unwritten().expect("a definition is written after its uses");
                if last != value && self.values[last].pending == 0 && self.fits_statement(last) {
                    self.wanted.push(Operand::Value(value));
                    return self.statement(last);
                }
                let movable = self.fits_statement(value) && self.can_move_down(value, last);
                if movable {
                    self.tee_if_shared(value);
                    self.compute(value);
                }
                movable
            }
            _ => false,
        };
        self.values[value].pending -= 1;
        if !on_stack {
            self.reversed.push(Instr::Get(value));
        }
    }

    /// Whether `inst` throws to the same place as the rest of the statement at hand, if it throws at all.
    fn fits_statement(&self, inst: Value) -> bool {
        let own = self.values[inst].unwind;
        own == Unwind::Never || self.unwind == Some(Unwind::Never) || self.unwind == Some(own)
    }

    /// Whether `inst` may come after `last`, the last instruction that is not yet written.
    fn can_move_down(&self, inst: Value, last: Value) -> bool {
        // A handler may be among its other uses.
        let state = &self.values[inst];
        if state.uses > 1 && state.caught_calls < self.values[last].caught_calls {
            return false;
        }
        let op = self.function.op(inst);
        if op.effects().is_repeatable() && op.effects().is_removable() {
            return true;
        }
        let passed = &self.insts[self.values[inst].position + 1..self.unwritten];
        let may_pass = |other: Value| {
            if self.features.gc() {
                may_sink_past(self.module, self.function, inst, other)
            } else {
                op.commutes_with(self.function.op(other), self.module)
            }
        };
        passed.len() <= MAX_MOVE && passed.iter().all(|&other| self.values[other].written || may_pass(other))
    }

    /// Makes `param` the stack parameter, if it is wanted at the bottom of the stack and that pays.
    fn take_param(&mut self, param: Value) -> bool {
        if !self.may_take_param || !self.wanted.is_empty() {
            return false;
        }
        // It would wait beneath all that is not yet written.
        if self.first_to_throw.is_some_and(|call| !self.values[call].written) {
            return false;
        }
        let position = param.index() - self.function.params(self.block)[0].index();
        let gain_here = if self.values[param].uses == 1 { LOCAL_ACCESS } else { 0 };
        let pays = self.gain_on_edges(position) + gain_here > 0;
        if pays {
            self.stack_param = Some(position);
            self.may_take_param = false;
        }
        pays
    }

    /// About how many bytes the predecessors save by passing a parameter on the stack.
    fn gain_on_edges(&self, position: usize) -> i32 {
        let function = self.function;
        let mut constants: SmallVec<[Value; REMEMBERED_CONSTANTS]> = SmallVec::new();
        let mut gain = 0;
        for &pred in self.cfg.preds(self.block) {
            let exit = &function.blocks[pred.block].exit;
            let arg = pred.args(function)[position];
            let Some(constant) = function.constant(arg) else {
                gain += self.gain_for_variable(arg, pred.block);
                continue;
            };
            // A local starts as zero, and may well keep a constant from one edge to the next.
            if constant.bits() != 0 && !constants.contains(&arg) {
                gain += LOCAL_ACCESS;
            }
            if *exit == Exit::Branch {
                gain -= 1;
            }
            if constants.len() < REMEMBERED_CONSTANTS {
                constants.push(arg);
            }
        }
        gain
    }

    /// The same for one edge from `source`, on the guess that `arg` could share the parameter's local.
    fn gain_for_variable(&self, arg: Value, source: Block) -> i32 {
        let state = &self.values[arg];
        match self.function.blocks[source].exit {
            Exit::Jump if self.is_handed_on(arg, source) => LOCAL_ACCESS,
            Exit::Jump if state.home != Some(self.heads[source]) => -LOCAL_ACCESS,
            Exit::Jump if state.uses == 1 => LOCAL_ACCESS,
            Exit::Jump => 0,
            // The value must also be dropped on the other side, or pushed in a block of its own.
            Exit::Branch => -LOCAL_ACCESS - 1,
            _ => -LOCAL_ACCESS - 4,
        }
    }

    /// Whether `source` only takes `arg` on from a test that it is not null, as a `br_on_non_null` can.
    fn is_handed_on(&self, arg: Value, source: Block) -> bool {
        let function = self.function;
        let &[pred] = self.cfg.preds(source) else { return false };
        let &[condition] = function.operands(pred.block) else { return false };
        self.features.gc()
            && function.blocks[source].insts.is_empty()
            && pred.position == 1
            && function.op(condition) == Op::RefIsNull
            && function.args(condition) == [arg]
    }

    /// Writes an instruction whose results nothing takes from the stack.
    fn statement(&mut self, inst: Value) {
        let function = self.function;
        if let Op::Result(_) = function.op(inst) {
            // The call stores it.
            self.values[inst].written = true;
            self.values[function.args(inst)[0]].pending -= 1;
            return;
        }
        match result_count(self.module, function, inst) {
            0 => {}
            1 => self.store(inst),
            count => self.store_results(inst, count),
        }
        self.compute(inst);
    }

    fn store_results(&mut self, call: Value, count: usize) {
        let function = self.function;
        // Several instructions may name one result.
        let mut names = vec![SmallVec::<[Value; 1]>::new(); count];
        for &inst in &self.insts[self.values[call].position + 1..] {
            let Op::Result(position) = function.op(inst) else { break };
            names[position as usize].push(inst);
        }
        for names in names {
            match names.split_first() {
                Some((&first, others)) => {
                    self.reversed.push(Instr::Set(first));
                    self.reversed.extend(others.iter().map(|&other| Instr::Tee(other)));
                }
                None => self.reversed.push(Instr::Drop),
            }
        }
    }

    fn store(&mut self, value: Value) {
        self.reversed.push(if self.values[value].uses == 0 { Instr::Drop } else { Instr::Set(value) });
    }

    fn tee_if_shared(&mut self, value: Value) {
        if self.values[value].uses > 1 {
            self.reversed.push(Instr::Tee(value));
        }
    }

    /// Writes an instruction, and wants its operands.
    fn compute(&mut self, inst: Value) {
        self.values[inst].written = true;
        if self.values[inst].unwind != Unwind::Never {
            self.unwind = Some(self.values[inst].unwind);
        }
        let mut selection = select(self.module, self.function, self.features, inst);
        if let [left, right] = selection.operands[..]
            && self.is_better_swapped(left, right)
        {
            selection.swap_operands();
        }
        if self.keeps_positions {
            selection.set_position(self.function.position(inst));
        }
        self.reversed.extend(selection.code.into_iter().rev());
        self.wanted.extend(selection.operands);
    }

    /// Operands are best wanted in the order of their definitions, with a parameter at the bottom.
    fn is_better_swapped(&self, left: Operand, right: Operand) -> bool {
        match (self.stackable(left), self.stackable(right)) {
            (Some(left), Some(right)) => right < left,
            (None, Some(right)) => self.function.op(right) == Op::Param,
            (_, None) => false,
        }
    }

    /// The value of `operand`, if it could come straight from its definition, without a local.
    fn stackable(&self, operand: Operand) -> Option<Value> {
        let Operand::Value(value) = operand else { return None };
        if !self.is_own(value) || self.values[value].pending != 1 {
            return None;
        }
        if self.function.op(value) == Op::Param && !self.may_take_param {
            return None;
        }
        Some(value)
    }
}
