//! Makes a struct with the values that its constructor would store in it.
//!
//! ```text
//! v1 = struct.new $T 0, null                 v2 = call f
//! v2 = call f                         =>     v1 = struct.new $T 0, v2
//! struct.set $T.1 v1, v2
//! ```
//!
//! Until its first use, nothing can tell whether an object exists, so the allocation can move down to the store. That
//! saves the store and its write barrier. Where it was the field's last store, the field becomes immutable. The
//! allocation stays within its block. Linear.

use rustc_hash::FxHashMap;

use crate::ir::{Block, Function, Gc, Module, Op, Substitution, Value};

pub fn run(module: &Module, function: &mut Function) {
    let mut changed = false;
    for block in function.blocks.keys() {
        changed |= fold_stores(module, function, block);
    }
    if changed {
        function.compact(Substitution::default());
    }
}

fn fold_stores(module: &Module, function: &mut Function, block: Block) -> bool {
    if !function.blocks[block].insts.iter().any(|&inst| matches!(function.op(inst), Op::Gc(Gc::StructNew(_))))
    {
        return false;
    }
    let mut insts: Vec<Option<Value>> = vec![];
    // The position of each struct that has not been used yet.
    let mut unused: FxHashMap<Value, usize> = FxHashMap::default();
    for inst in std::mem::take(&mut function.blocks[block].insts) {
        if let Op::Gc(Gc::StructSet(member)) = function.op(inst)
            && let &[object, value] = function.args(inst)
            && object != value
            && let Some(position) = unused.get_mut(&object)
            && function.allocates(module, object, member.ty)
        {
            function.args_mut(object)[usize::from(member.index)] = value;
            let old_position = std::mem::replace(position, insts.len());
            insts[old_position] = None;
            insts.push(Some(object));
            unused.remove(&value);
            continue;
        }
        for arg in function.args(inst) {
            unused.remove(arg);
        }
        if let Op::Gc(Gc::StructNew(_)) = function.op(inst) {
            unused.insert(inst, insts.len());
        }
        insts.push(Some(inst));
    }
    function.blocks[block].insts = insts.iter().copied().flatten().collect();
    insts.contains(&None)
}
