//! Taking the call suffixes out of a function, so that the stages up to the graph see ordinary calls.
//! `control::catches` puts their meaning back.

use crate::ir::*;

/// What the suffixes of a function said, by the block that each ended.
#[derive(Default)]
pub struct CallSuffixes {
    pub catches: Vec<(Block, Vec<Clause>)>,
    pub tail_calls: Vec<Block>,
}

impl CallSuffixes {
    /// Takes the suffixes out of `function`. A call with handlers is left to end in a switch on a constant.
    pub fn extract(function: &mut Function) -> CallSuffixes {
        function.settle_call_suffixes();
        function.blocks.keys().for_each(|block| isolate_call(function, block));
        function.compact(Substitution::default());

        let mut suffixes = CallSuffixes::default();
        for block in function.blocks.keys() {
            let Some(suffix) = function.final_suffix(block) else { continue };
            function.blocks[block].insts.pop();
            if function.op(suffix) == Op::Tail {
                function.set_exit(block, Exit::Unreachable, &[], &[]);
                suffixes.tail_calls.push(block);
            } else {
                suffixes.catches.push((block, function.clauses(suffix).collect()));
                let (operands, zero) =
                    (function.blocks[block].operands, function.add_const(Const::zero(Type::I32)));
                function[operands][0] = zero;
            }
        }
        suffixes
    }

    pub fn catches(&self, block: Block) -> bool {
        self.catches.binary_search_by_key(&block, |&(block, _)| block).is_ok()
    }
}

/// Moves a call with handlers to a new block, with what precedes it as far back as the last other call.
fn isolate_call(function: &mut Function, block: Block) {
    let Some(caught) = function.final_suffix(block).filter(|&suffix| function.op(suffix) == Op::Caught)
    else {
        return;
    };
    let insts = &function.blocks[block].insts;
    let belongs = |inst: Value| match function.op(inst) {
        Op::Result(_) => function.args(inst)[0] == function.args(caught)[0],
        op => !op.is_call() && !op.is_throw() || inst == function.args(caught)[0],
    };
    let start = insts.iter().rposition(|&inst| !belongs(inst)).map_or(0, |last| last + 1);
    let mut own = std::mem::take(&mut function.blocks[block]);
    function.blocks[block].params = std::mem::take(&mut own.params);
    function.blocks[block].insts = own.insts.drain(..start).collect();
    let target = function.blocks.push(own);
    function.jump(block, target, &[]);
}
