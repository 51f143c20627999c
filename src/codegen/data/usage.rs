//! What a program's code does with functions and tables, which decides the records that it needs.

use std::collections::BTreeMap;

use cranelift_entity::EntitySet;
use rayon::prelude::*;

use crate::ir::{FuncId, Op, Program, TableId, TypeId};

#[derive(Default)]
pub struct Usage {
    /// The operand of each `ref.func`, in the order of the code.
    pub referenced: Vec<FuncId>,
    /// How many indirect calls there are of each signature through each table.
    pub indirect_calls: BTreeMap<(TableId, TypeId), usize>,
    /// The tables whose elements are read by an operator other than a call.
    pub read_tables: EntitySet<TableId>,
}

enum Use {
    Reference(FuncId),
    IndirectCall(TableId, TypeId),
    Read(TableId),
}

impl Use {
    fn of(op: Op) -> Option<Use> {
        match op {
            Op::RefFunc(func) => Some(Use::Reference(func)),
            Op::CallIndirect(table, ty) => Some(Use::IndirectCall(table, ty)),
            Op::TableGet(table) | Op::TableCopy { from: table, .. } => Some(Use::Read(table)),
            _ => None,
        }
    }
}

impl Usage {
    pub fn of(program: &Program) -> Usage {
        let uses = program.par_functions().flat_map_iter(|(_, function)| function.ops().filter_map(Use::of));
        let mut usage = Usage::default();
        for found in uses.collect::<Vec<Use>>() {
            match found {
                Use::Reference(func) => usage.referenced.push(func),
                Use::IndirectCall(table, ty) => *usage.indirect_calls.entry((table, ty)).or_default() += 1,
                Use::Read(table) => {
                    usage.read_tables.insert(table);
                }
            }
        }
        usage
    }
}
