//! Taking the call suffixes out of a function, so that the stages up to the graph see ordinary calls.
//! `control::catches` puts their meaning back.

use crate::ir::*;

/// What the suffixes of a function said, in the order of the blocks that they ended.
#[derive(Default)]
pub struct CallSuffixes {
    pub caught_calls: Vec<CaughtCall>,
    pub tail_calls: Vec<Block>,
}

/// A call or a throw with handlers. It is the only one in its block, and the last instruction.
pub struct CaughtCall {
    pub block: Block,
    pub clauses: Vec<Clause>,
}

impl CallSuffixes {
    /// Takes the suffixes out of `function`. A call with handlers is left to end in a switch on a constant.
    pub fn extract(function: &mut Function) -> CallSuffixes {
        function.settle_call_suffixes();
        for block in function.blocks.keys() {
            if let Some(suffix) = function.final_suffix(block)
                && function.op(suffix) == Op::Caught
            {
                isolate_call(function, block, function.args(suffix)[0]);
            }
        }
        function.compact(Substitution::default());

        let mut suffixes = CallSuffixes::default();
        for block in function.blocks.keys() {
            let Some(suffix) = function.final_suffix(block) else { continue };
            function.blocks[block].insts.pop();
            if function.op(suffix) == Op::Tail {
                function.set_exit(block, Exit::Unreachable, &[], &[]);
                suffixes.tail_calls.push(block);
            } else {
                suffixes.caught_calls.push(CaughtCall { block, clauses: function.clauses(suffix).collect() });
                let selector = function.blocks[block].operands;
                function[selector][0] = function.add_const(Const::zero(Type::I32));
            }
        }
        suffixes
    }

    /// Whether `block` ends in a call with handlers.
    pub fn catches(&self, block: Block) -> bool {
        self.caught_calls.binary_search_by_key(&block, |call| call.block).is_ok()
    }
}

/// Moves `call`, which ends `block`, to a new block, with as much of what precedes it as may go along.
fn isolate_call(function: &mut Function, block: Block, call: Value) {
    let insts = &function.blocks[block].insts;
    let start = match insts.iter().rposition(|&inst| !may_share_handlers(function, inst, call)) {
        Some(last_to_stay) => last_to_stay + 1,
        None => 0,
    };
    let mut moved = std::mem::take(&mut function.blocks[block]);
    function.blocks[block].params = std::mem::take(&mut moved.params);
    function.blocks[block].insts = moved.insts.drain(..start).collect();
    let target = function.blocks.push(moved);
    function.jump(block, target, &[]);
}

/// Whether `inst` may be in the `try_table` of `call`. What another call throws must not be caught there, and
/// that call's results stay with it.
fn may_share_handlers(function: &Function, inst: Value, call: Value) -> bool {
    match function.op(inst) {
        Op::Result(_) => function.args(inst)[0] == call,
        op if op.is_call() || op.is_throw() => inst == call,
        _ => true,
    }
}
