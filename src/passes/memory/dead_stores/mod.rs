//! Removes writes that nothing can see, and calls that do nothing. The two searches are one pass because
//! they share the summaries of what each function reads and writes, which cost more than either.

mod overwritten;
mod unused_calls;

use cranelift_entity::EntitySet;

use crate::analysis::{AfterTrap, ModRef};
use crate::ir::{Program, Substitution};
use crate::passes::{Context, Remark, edit};

pub fn run(program: &mut Program, context: &Context) {
    let mod_ref = ModRef::new(program);
    let after_trap = AfterTrap::of(program);
    program.transform_functions(|module, id, function| {
        let stores = overwritten::find(module, &mod_ref, function, after_trap);
        if !stores.is_empty() {
            context.note(module, id, || Remark::DeadStores { stores: stores.len() });
        }
        let mut dead = EntitySet::new();
        dead.extend(stores);
        dead.extend(unused_calls::find(&mod_ref, function));
        if !dead.is_empty() {
            edit::retain_insts(function, |_, inst| !dead.contains(inst));
            function.compact(Substitution::default());
        }
    });
}
