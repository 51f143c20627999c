//! What a program's code does with functions, tables and objects, which decides the records that it needs.

use std::collections::BTreeMap;

use cranelift_entity::EntitySet;
use rayon::prelude::*;

use crate::ir::{FieldId, FuncId, Gc, Op, Program, TableId, TypeId, Types};

#[derive(Default)]
pub struct Usage {
    /// The operand of each `ref.func`, in the order of the code.
    pub referenced: Vec<FuncId>,
    /// How many indirect calls there are of each signature through each table.
    pub indirect_calls: BTreeMap<(TableId, TypeId), usize>,
    /// The tables whose elements are read by an operator other than a call.
    pub read_tables: EntitySet<TableId>,
    pub keeps_exceptions: bool,
    /// Whether it has any operator of garbage collection.
    pub has_gc: bool,
    pub allocates: bool,
    pub allocated: EntitySet<TypeId>,
    pub read_fields: EntitySet<FieldId>,
    pub written_fields: EntitySet<FieldId>,
}

fn is_of_interest(op: &Op) -> bool {
    matches!(
        op,
        Op::RefFunc(_)
            | Op::CallIndirect(..)
            | Op::TableGet(_)
            | Op::TableCopy { .. }
            | Op::Exception
            | Op::Gc(_)
    )
}

impl Usage {
    pub fn of(program: &Program) -> Usage {
        let ops =
            program.par_functions().flat_map_iter(|(_, function)| function.ops().filter(is_of_interest));
        let mut usage = Usage::default();
        for op in ops.collect::<Vec<Op>>() {
            match op {
                Op::RefFunc(func) => usage.referenced.push(func),
                Op::CallIndirect(table, ty) => *usage.indirect_calls.entry((table, ty)).or_default() += 1,
                Op::TableGet(table) | Op::TableCopy { from: table, .. } => {
                    usage.read_tables.insert(table);
                }
                Op::Exception => usage.keeps_exceptions = true,
                Op::Gc(gc) => usage.add_gc(&program.module.types, gc),
                _ => {}
            }
        }
        usage
    }

    fn add_gc(&mut self, types: &Types, gc: Gc) {
        let id = |(ty, index): (TypeId, usize)| types.field_ids(ty)[index];
        self.has_gc = true;
        self.allocates |= gc.allocated().is_some();
        self.allocated.extend(gc.allocated());
        self.read_fields.extend(gc.read().map(id));
        self.written_fields.extend(gc.written().map(id));
    }
}
