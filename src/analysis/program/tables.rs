//! What can happen to each table once its active segments are in place.

use cranelift_entity::PrimaryMap;
use rayon::prelude::*;

use super::initial::{self, TableContents};
use crate::ir::{Entity, FuncId, Module, Op, Program, State, TableId, TypeId};

#[derive(Clone, Copy, Debug)]
pub struct TableFacts {
    /// Nothing, inside the module or outside, can change its elements or its size.
    pub constant: bool,
    /// It always has its initial size.
    pub fixed_size: bool,
}

impl TableFacts {
    pub fn of(program: &Program) -> PrimaryMap<TableId, TableFacts> {
        let mut facts = PrimaryMap::new();
        for table in program.module.tables.values() {
            let is_own = table.import.is_none();
            facts.push(TableFacts { constant: is_own, fixed_size: is_own });
        }
        for export in program.live_exports() {
            if let Entity::Table(table) = export.entity {
                facts[table] = TableFacts { constant: false, fixed_size: false };
            }
        }
        let writes: Vec<(TableId, Op)> = program
            .par_functions()
            .flat_map_iter(|(_, function)| function.inventory().iter().copied().filter_map(table_write))
            .collect();
        for (table, op) in writes {
            facts[table].constant = false;
            if let Op::TableGrow(_) = op {
                facts[table].fixed_size = false;
            }
        }
        for (id, table) in program.module.tables.iter() {
            if table.limits.max == Some(table.limits.min) {
                facts[id].fixed_size = true;
            }
        }
        facts
    }
}

/// What each table holds for good, if that is known.
pub struct ConstantTables(PrimaryMap<TableId, Option<TableContents>>);

impl ConstantTables {
    pub fn of(program: &Program) -> ConstantTables {
        let facts = TableFacts::of(program);
        ConstantTables(initial::tables(&program.module, |table| facts[table].constant))
    }

    pub fn get(&self, table: TableId) -> Option<&TableContents> {
        self.0[table].as_ref()
    }

    /// The function that an indirect call of type `ty` is sure to reach at `index` of `table`.
    pub fn target(&self, module: &Module, table: TableId, ty: TypeId, index: u64) -> Option<FuncId> {
        let target = self.get(table)?.get(index)?;
        if module.types.extends(module.funcs[target].ty, ty) { Some(target) } else { None }
    }

    pub fn iter(&self) -> impl Iterator<Item = (TableId, &TableContents)> {
        self.0.iter().filter_map(|(table, contents)| Some((table, contents.as_ref()?)))
    }
}

fn table_write(op: Op) -> Option<(TableId, Op)> {
    match op.effects().writes {
        State::Table(table) => Some((table, op)),
        _ => None,
    }
}
