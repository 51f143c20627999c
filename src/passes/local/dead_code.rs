//! Removes the instructions and block parameters that nothing depends on.
//!
//! Marking starts from what writes or may trap and from the operands of exits. An argument on an edge
//! is live only if its parameter is, so cycles of unused values go too. Linear.

use cranelift_entity::PrimaryMap;

use crate::ir::{Block, Function, Module, Substitution, Value};
use crate::passes::edit;
use crate::support::Grouped;

pub fn run(module: &Module, function: &mut Function) {
    let is_live = live_values(function, |inst| !function.effects(module, inst).is_removable());
    if is_live.values().all(|&is_live| is_live) {
        return;
    }
    edit::retain_insts(function, |_, inst| is_live[inst]);
    edit::retain_params(function, |param| is_live[param]);
    function.compact_values(Substitution::default());
}

/// Marks the function's parameters, and what its exits and its `needed` instructions depend on.
pub fn live_values(function: &Function, needed: impl Fn(Value) -> bool) -> PrimaryMap<Value, bool> {
    let mut is_live = PrimaryMap::from(vec![false; function.value_count()]);
    for &param in function.params(Block::ENTRY) {
        is_live[param] = true;
    }
    // One walk backward meets each value after its uses, but for the parameters of loops. So it notes the arguments
    // of each parameter that is not live yet.
    let mut undecided = vec![];
    for data in function.blocks.values().rev() {
        for edge in &data.edges {
            for (&arg, &param) in function[edge.args].iter().zip(function.params(edge.target)) {
                if is_live[param] {
                    is_live[arg] = true;
                } else {
                    undecided.push((param, arg));
                }
            }
        }
        for &operand in &function[data.operands] {
            is_live[operand] = true;
        }
        for &inst in data.insts.iter().rev() {
            if is_live[inst] || needed(inst) {
                is_live[inst] = true;
                for &arg in function.args(inst) {
                    is_live[arg] = true;
                }
            }
        }
    }
    mark_around_loops(function, &undecided, &mut is_live);
    is_live
}

/// Marks the arguments in `undecided` whose parameters have proved live, and what they depend on.
fn mark_around_loops(
    function: &Function,
    undecided: &[(Value, Value)],
    is_live: &mut PrimaryMap<Value, bool>,
) {
    let missed = undecided.iter().filter(|&&(param, arg)| is_live[param] && !is_live[arg]);
    let mut stack: Vec<Value> = missed.map(|&(_, arg)| arg).collect();
    if stack.is_empty() {
        return;
    }
    let incoming = Grouped::from_pairs(function.value_count(), undecided);
    while let Some(value) = stack.pop() {
        if !is_live[value] {
            is_live[value] = true;
            stack.extend(function.args(value));
            stack.extend(&incoming[value]);
        }
    }
}
