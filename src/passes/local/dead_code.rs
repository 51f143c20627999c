//! Removes the instructions and block parameters that nothing depends on.
//!
//! Marking starts from what writes or may trap and from the operands of exits. An argument on an edge
//! is live only if its parameter is, so cycles of unused values go too. Linear.

use cranelift_entity::EntityRef;

use crate::analysis::Cfg;
use crate::ir::{Block, Function, Module, Op, Substitution, Value};
use crate::passes::edit;

pub fn run(module: &Module, function: &mut Function) {
    let live = live_values(function, |inst| !function.effects(module, inst).is_removable());
    if function.values().all(|value| live[value.index()]) {
        return;
    }
    function.blocks.values_mut().for_each(|data| data.insts.retain(|inst| live[inst.index()]));
    edit::retain_params(function, |param| live[param.index()]);
    function.compact(Substitution::default());
}

/// Marks the function's parameters, and what its exits and its `needed` instructions depend on.
pub fn live_values(function: &Function, needed: impl Fn(Value) -> bool) -> Vec<bool> {
    let cfg = Cfg::new(function);
    let mut homes = vec![(Block::ENTRY, 0); function.value_count()];
    let mut stack = function.params(Block::ENTRY).to_vec();
    for (block, data) in function.blocks.iter() {
        for (position, param) in function.params(block).iter().enumerate() {
            homes[param.index()] = (block, position as u32);
        }
        stack.extend(data.insts.iter().filter(|&&inst| needed(inst)));
        stack.extend(function.operands(block));
    }

    let mut live = vec![false; function.value_count()];
    while let Some(value) = stack.pop() {
        if std::mem::replace(&mut live[value.index()], true) {
            continue;
        }
        if function.op(value) == Op::Param {
            let (block, position) = homes[value.index()];
            stack.extend(cfg.preds(block).iter().map(|pred| pred.args(function)[position as usize]));
        } else {
            stack.extend(function.args(value));
        }
    }
    live
}
