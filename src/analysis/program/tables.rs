//! What can happen to each table once its active segments are in place.

use cranelift_entity::{EntityRef, PrimaryMap};
use rayon::prelude::*;

use crate::ir::{Entity, Op, Program, State, TableId};

#[derive(Clone, Copy, Debug)]
pub struct TableFacts {
    /// Nothing, inside the module or outside, can change its elements or its size.
    pub constant: bool,
    /// It always has its initial size.
    pub fixed_size: bool,
}

impl TableFacts {
    pub fn of(program: &Program) -> PrimaryMap<TableId, TableFacts> {
        let tables = &program.module.tables;
        let own = tables.values().map(|table| table.import.is_none());
        let mut facts: PrimaryMap<_, _> =
            own.map(|own| TableFacts { constant: own, fixed_size: own }).collect();
        for export in program.live_exports() {
            if let Entity::Table(table) = export.entity {
                facts[table] = TableFacts { constant: false, fixed_size: false };
            }
        }
        let writes = program.par_functions().flat_map_iter(|(_, function)| {
            function.ops().filter_map(|op| match op.effects().writes {
                State::Table(table) => Some((table, matches!(op, Op::TableGrow(_)))),
                _ => None,
            })
        });
        for (table, grows) in writes.collect::<Vec<_>>() {
            facts[table].constant = false;
            facts[table].fixed_size &= !grows;
        }
        for (index, table) in tables.values().enumerate() {
            facts[TableId::new(index)].fixed_size |= table.limits.max == Some(table.limits.min);
        }
        facts
    }
}
