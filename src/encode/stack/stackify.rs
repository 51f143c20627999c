//! Turning each block into stack code, so that as few values as possible need a local.
//!
//! A block is written backward, with a stack of the operands that the code so far wants. An operand is
//! computed on the spot when no earlier code uses it, with a `local.tee` if later code does. Whatever
//! stood between its definition and that spot is written first where it can be, so that the value waits
//! beneath it on the stack. Otherwise the definition moves down, if the model of effects allows it.
//!
//! A join may take one of its parameters on the stack, as the result of a `block` or an `if`.
//! Linear, as each move looks at a bounded number of instructions.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use wasmparser::WasmFeatures;

use super::instr::Instr;
use super::spelling::{Operand, result_count, select};
use crate::analysis::Cfg;
use crate::ir::{Block, Exit, Function, Module, Op, Value};

/// How many instructions with effects one with effects may pass.
const MAX_MOVE: usize = 64;

#[derive(Clone, Default)]
pub struct StackBlock {
    /// The position of the parameter that arrives on the stack.
    pub stack_param: Option<usize>,
    /// Leaves the operands of the exit, or the argument for the stack parameter of a jump's target.
    pub code: Vec<Instr<Value>>,
}

pub type StackBlocks = SecondaryMap<Block, StackBlock>;

/// An irreducible function gets no stack parameters, because its joins may yet become parts of loops.
pub fn stackify(
    module: &Module,
    function: &Function,
    cfg: &Cfg,
    features: WasmFeatures,
    reducible: bool,
) -> StackBlocks {
    let mut values: SecondaryMap<Value, ValueState> = SecondaryMap::with_capacity(function.value_count());
    for (block, data) in function.blocks.iter() {
        function.params(block).iter().for_each(|&param| values[param].home = Some(block));
        for (position, &inst) in data.insts.iter().enumerate() {
            (values[inst].home, values[inst].position) = (Some(block), position);
            function.args(inst).iter().for_each(|&arg| values[arg].uses += 1);
        }
        function.exit_uses(block).for_each(|value| values[value].uses += 1);
    }

    let mut blocks = StackBlocks::new();
    // A join comes first, so that its predecessors know what to leave on the stack.
    for (block, data) in function.blocks.iter().rev() {
        let operands = match data.exit {
            Exit::Jump => {
                let (edge, param) = (data.edges[0], blocks[data.edges[0].target].stack_param);
                param.map_or(&[][..], |position| &function[edge.args][position..=position])
            }
            _ => function.operands(block),
        };
        let is_join = block != Block::ENTRY && cfg.preds(block).iter().all(|pred| pred.block < block);
        let writer = Writer {
            module,
            function,
            cfg,
            features,
            block,
            values: &mut values,
            unwritten: data.insts.len(),
            wanted: vec![],
            reversed: vec![],
            may_take_param: reducible && is_join,
            stack_param: None,
        };
        blocks[block] = writer.write(operands);
    }
    blocks
}

#[derive(Clone, Default)]
struct ValueState {
    home: Option<Block>,
    /// An instruction's position in its block.
    position: usize,
    uses: u32,
    /// The uses in its own block that are still to be written.
    pending: u32,
    written: bool,
}

struct Writer<'a> {
    module: &'a Module,
    function: &'a Function,
    cfg: &'a Cfg,
    features: WasmFeatures,
    block: Block,
    values: &'a mut SecondaryMap<Value, ValueState>,
    /// The instructions from this position on have all been written.
    unwritten: usize,
    wanted: Vec<Operand>,
    reversed: Vec<Instr<Value>>,
    may_take_param: bool,
    /// The position of the stack parameter, and whether the code takes it from the stack.
    stack_param: Option<(usize, bool)>,
}

impl Writer<'_> {
    fn write(mut self, operands: &[Value]) -> StackBlock {
        let function = self.function;
        let args = function.blocks[self.block].insts.iter().flat_map(|&inst| function.args(inst));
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
                None if let Some(inst) = self.last_unwritten() => self.statement(inst),
                None => break,
            }
        }

        let params = function.params(self.block);
        if self.may_take_param {
            // Storing it costs two bytes.
            let best = (0..params.len()).map(|position| (self.gain_on_edges(position), position)).max();
            self.stack_param = best.filter(|&(gain, _)| gain > 2).map(|(_, position)| (position, false));
        }
        match self.stack_param {
            Some((position, true)) => self.tee_if_shared(params[position]),
            Some((position, false)) => self.store(params[position]),
            None => {}
        }
        self.reversed.reverse();
        StackBlock { stack_param: self.stack_param.map(|(position, _)| position), code: self.reversed }
    }

    fn is_own(&self, value: Value) -> bool {
        self.values[value].home == Some(self.block)
    }

    fn last_unwritten(&mut self) -> Option<Value> {
        let insts = &self.function.blocks[self.block].insts[..self.unwritten];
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
                if last != value && self.values[last].pending == 0 {
                    self.wanted.push(Operand::Value(value));
                    return self.statement(last);
                }
                let movable = self.can_move_down(value);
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

    fn can_move_down(&self, inst: Value) -> bool {
        let op = self.function.op(inst);
        if op.effects().is_repeatable() && op.effects().is_removable() {
            return true;
        }
        let passed = &self.function.blocks[self.block].insts[self.values[inst].position + 1..self.unwritten];
        passed.len() <= MAX_MOVE
            && passed.iter().all(|&other| {
                self.values[other].written || op.commutes_with(self.function.op(other), self.module)
            })
    }

    /// Makes `param` the stack parameter, if it is wanted at the bottom of the stack and that pays.
    fn take_param(&mut self, param: Value) -> bool {
        if !self.may_take_param || !self.wanted.is_empty() {
            return false;
        }
        let position = param.index() - self.function.params(self.block)[0].index();
        let gain_here = if self.values[param].uses == 1 { 2 } else { 0 };
        let pays = self.gain_on_edges(position) + gain_here > 0;
        if pays {
            (self.stack_param, self.may_take_param) = (Some((position, true)), false);
        }
        pays
    }

    /// About how many bytes the predecessors save by passing a parameter on the stack.
    fn gain_on_edges(&self, position: usize) -> i32 {
        let function = self.function;
        let mut constants: SmallVec<[Value; 8]> = SmallVec::new();
        let gains = self.cfg.preds(self.block).iter().map(|pred| {
            let source = &function.blocks[pred.block];
            let arg = function[source.edges[pred.position].args][position];
            let state = &self.values[arg];
            match (&source.exit, function.constant(arg)) {
                // A local starts as zero, and may well keep a constant from one edge to the next.
                (exit, Some(constant)) => {
                    let repeats = constant.bits() == 0 || constants.contains(&arg);
                    if constants.len() < constants.inline_size() {
                        constants.push(arg);
                    }
                    (if repeats { 0 } else { 2 }) - i32::from(*exit == Exit::Branch)
                }
                (Exit::Jump, None) if state.home == Some(pred.block) && state.uses == 1 => 2,
                (Exit::Jump, None) if state.home == Some(pred.block) => 0,
                (Exit::Jump, None) => -2,
                (Exit::Branch, None) => -3,
                (_, None) => -6,
            }
        });
        gains.sum()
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
        let mut code = vec![SmallVec::<[Instr<Value>; 1]>::new(); count];
        for &inst in &function.blocks[self.block].insts[self.values[call].position + 1..] {
            let Op::Result(position) = function.op(inst) else { break };
            let code = &mut code[position as usize];
            code.push(if code.is_empty() { Instr::Set(inst) } else { Instr::Tee(inst) });
        }
        code.iter_mut().filter(|code| code.is_empty()).for_each(|code| code.push(Instr::Drop));
        self.reversed.extend(code.into_iter().flatten());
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
        let mut selection = select(self.module, self.function, self.features, inst);
        // Operands are best wanted in the order of their definitions, with a parameter at the bottom.
        let rank = |operand| match operand {
            Operand::Value(value) if self.is_own(value) && self.values[value].pending == 1 => {
                (self.may_take_param || self.function.op(value) != Op::Param).then_some(value)
            }
            _ => None,
        };
        if let [left, right] = selection.operands[..]
            && let Some(right) = rank(right)
            && rank(left).map_or(self.function.op(right) == Op::Param, |left| right < left)
        {
            selection.swap_operands();
        }
        self.reversed.extend(selection.code.into_iter().rev());
        self.wanted.extend(selection.operands);
    }
}
