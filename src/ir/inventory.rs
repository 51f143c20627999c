//! What a function calls, names and touches, without its code.
//!
//! Most analyses of the whole program need no more than this, and there are dozens of them in a run. So a function
//! keeps its inventory until it changes.

use rustc_hash::FxHashSet;

use super::{Function, MemoryId, Op};

impl Function {
    /// Each of its operators that is more than arithmetic, once. Of the loads from one memory only the first is
    /// there, and likewise of the stores.
    pub fn inventory(&self) -> &[Op] {
        self.inventory.get_or_init(|| take_inventory(self))
    }

    /// Replaces each operator that names a function, a global or an object by its `new_name`. Different operators
    /// must stay different.
    pub fn rename(&mut self, new_name: impl Fn(Op) -> Op) {
        if self.inventory().iter().all(|&op| new_name(op) == op) {
            return;
        }
        for inst in self.insts.values_mut() {
            inst.op = new_name(inst.op);
        }
        for op in self.inventory.get_mut().expect("it has just been taken") {
            *op = new_name(*op);
        }
    }
}

fn take_inventory(function: &Function) -> Box<[Op]> {
    let mut listed = vec![];
    let mut seen = FxHashSet::with_capacity_and_hasher(function.value_count() / 16, Default::default());
    let (mut loaded, mut stored) = (None, None);
    for op in function.ops() {
        let is_new = match op {
            Op::Param | Op::Const(_) | Op::Prim(_) | Op::Select => false,
            // Nearly every access is to the same memory as the one before, and needs no hashing.
            Op::Load(access) => {
                loaded.replace(access.memory) != Some(access.memory) && seen.insert(Kind::Load(access.memory))
            }
            Op::Store(access) => {
                stored.replace(access.memory) != Some(access.memory)
                    && seen.insert(Kind::Store(access.memory))
            }
            _ => seen.insert(Kind::Other(op)),
        };
        if is_new {
            listed.push(op);
        }
    }
    listed.as_slice().into()
}

/// What an inventory has one of.
#[derive(PartialEq, Eq, Hash)]
enum Kind {
    Load(MemoryId),
    Store(MemoryId),
    Other(Op),
}
