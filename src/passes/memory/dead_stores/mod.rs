//! Removes writes that nothing can see, and calls that do nothing.

mod overwritten;
mod unused_calls;

use cranelift_entity::EntitySet;

use crate::ir::{Function, Substitution};
use crate::passes::{Remark, Summaries, Visit, edit};

pub fn run(visit: &Visit, function: &mut Function) {
    let Summaries { mod_ref, after_trap, .. } = visit.summaries();
    let stores = overwritten::find(visit.module, mod_ref, function, *after_trap);
    if !stores.is_empty() {
        visit.note(|| Remark::DeadStores { stores: stores.len() });
    }
    let mut dead = EntitySet::new();
    dead.extend(stores);
    dead.extend(unused_calls::find(mod_ref, function));
    if !dead.is_empty() {
        edit::retain_insts(function, |_, inst| !dead.contains(inst));
        function.compact_values(Substitution::default());
    }
}
