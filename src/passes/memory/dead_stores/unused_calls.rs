//! Finds the calls whose results are unused, of functions that write nothing and always return. Linear.

use cranelift_entity::EntityRef;

use crate::analysis::ModRef;
use crate::ir::{Function, Value};

pub fn find(mod_ref: &ModRef, function: &Function) -> Vec<Value> {
    let is_removable = |&inst: &Value| mod_ref.of_call(function.op(inst)).is_some_and(|it| it.is_removable());
    let mut calls: Vec<Value> = function.instructions().filter(is_removable).collect();
    if !calls.is_empty() {
        let uses = function.use_counts();
        calls.retain(|call| uses[call.index()] == 0);
    }
    calls
}
