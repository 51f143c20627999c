//! Replaces the objects that do not escape by their fields.
//!
//! `forward` has done the half of that which needs SSA form: it knows that nothing else can write a private object,
//! and so replaces each read by the value that reaches it. What is left is to drop the stores to an object that is
//! no longer read, after which the allocation is dead code. An object that flows into a block's parameter is first
//! [unboxed](super::unbox). Linear.

use cranelift_entity::EntitySet;

use super::unbox;
use crate::analysis::PrivateObjects;
use crate::ir::{Function, Gc, Module, Op, Substitution, Value};
use crate::passes::{Remark, Visit, edit};

pub fn run(visit: &Visit, function: &mut Function) {
    let objects = unbox::run(visit.module, function) + remove_unread(visit.module, function);
    if objects > 0 {
        visit.note(|| Remark::Replaced { objects });
    }
}

/// Returns how many objects it has left without a use.
fn remove_unread(module: &Module, function: &mut Function) -> usize {
    let private = PrivateObjects::of(function);
    let mut needed = EntitySet::new();
    for inst in function.instructions() {
        if let Some(object) = accessed_object(function, inst)
            && (function.result_type(inst).is_some() || function.effects(module, inst).may_trap)
        {
            needed.insert(object);
        }
    }
    let is_unread = |object: Value| private.contains(object) && !needed.contains(object);
    let count = function.instructions().filter(|&inst| is_unread(inst)).count();
    if count > 0 {
        edit::retain_insts(function, |function, inst| {
            !accessed_object(function, inst).is_some_and(is_unread)
        });
        function.compact(Substitution::default());
    }
    count
}

fn accessed_object(function: &Function, inst: Value) -> Option<Value> {
    match function.op(inst) {
        Op::Gc(Gc::StructGet(_) | Gc::StructSet(_) | Gc::ArrayGet(_) | Gc::ArraySet(_)) => {
            Some(function.args(inst)[0])
        }
        _ => None,
    }
}
