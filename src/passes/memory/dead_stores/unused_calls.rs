//! Finds the calls whose results are unused, of functions that write nothing and always return. Linear.

use cranelift_entity::EntityRef;

use crate::analysis::ModRef;
use crate::ir::{Function, Value};

pub fn find(mod_ref: &ModRef, function: &Function) -> Vec<Value> {
    let is_removable = |op| mod_ref.of_call(op).is_some_and(|summary| summary.is_removable());
    if !function.inventory().iter().any(|&op| is_removable(op)) {
        return vec![];
    }
    let uses = function.use_counts();
    function
        .instructions()
        .filter(|&inst| uses[inst.index()] == 0 && is_removable(function.op(inst)))
        .collect()
}
