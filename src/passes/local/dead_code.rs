//! Removes the instructions and block parameters that nothing depends on.
//!
//! Marking starts from what writes or may trap and from the operands of exits. An argument on an edge
//! is live only if its parameter is, so cycles of unused values go too. Linear.

use cranelift_entity::{EntityRef, EntitySet};

use crate::analysis::Cfg;
use crate::ir::{Block, Function, Module, Op, Substitution, Value};
use crate::passes::edit;
use crate::support::reachable;

pub fn run(module: &Module, function: &mut Function) {
    let live = live_values(function, |inst| !function.effects(module, inst).is_removable());
    if function.values().all(|value| live.contains(value)) {
        return;
    }
    edit::retain_insts(function, |_, inst| live.contains(inst));
    edit::retain_params(function, |param| live.contains(param));
    function.compact(Substitution::default());
}

/// Marks the function's parameters, and what its exits and its `needed` instructions depend on.
pub fn live_values(function: &Function, needed: impl Fn(Value) -> bool) -> EntitySet<Value> {
    let cfg = Cfg::new(function);
    let mut homes = vec![(Block::ENTRY, 0); function.value_count()];
    let mut roots = function.params(Block::ENTRY).to_vec();
    for (block, data) in function.blocks.iter() {
        for (position, param) in function.params(block).iter().enumerate() {
            homes[param.index()] = (block, position as u32);
        }
        roots.extend(data.insts.iter().filter(|&&inst| needed(inst)));
        roots.extend(function.operands(block));
    }

    reachable(roots, |value, operands| {
        if function.op(value) == Op::Param {
            let (block, position) = homes[value.index()];
            operands.extend(cfg.preds(block).iter().map(|pred| pred.args(function)[position as usize]));
        } else {
            operands.extend(function.args(value));
        }
    })
}
