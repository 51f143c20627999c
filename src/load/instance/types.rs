//! The types of a store, and the tables through which running code and the collector know them.

use anyhow::{Result, ensure};
use cranelift_entity::PrimaryMap;

use crate::codegen::{ShapeTable, number_in_store};
use crate::ir::{Heap, TypeId, Types};
use crate::runtime::object::Supertypes;

/// For each type of a module, its id in the store.
pub type TypeIds = PrimaryMap<TypeId, TypeId>;

#[derive(Default)]
pub struct StoreTypes {
    pub types: Types,
    pub shapes: ShapeTable,
    /// A row for each type's number. It is empty for as long as every type is final, and no code reads it.
    pub supertypes: Vec<Supertypes>,
}

impl StoreTypes {
    /// Adds the types of a module. Equal types get equal ids.
    pub fn add(&mut self, module_types: &Types) -> Result<TypeIds> {
        ensure!(self.types.len() + module_types.len() <= Types::MAX_LEN, "the store has too many types");
        let known = self.types.len();
        let ids = self.types.merge(module_types);
        let types = &self.types;
        for ty in types.keys().skip(known).filter(|&ty| types.heap(ty) == Heap::Aggregate(ty)) {
            self.shapes.add(number_in_store(ty), types, ty, |_| true);
        }

        if self.supertypes.is_empty() && module_types.keys().any(|ty| !module_types[ty].is_final) {
            self.supertypes.push([0; _]);
        }
        if let Some(described) = self.supertypes.len().checked_sub(1) {
            for ty in types.keys().skip(described) {
                let mut row: Supertypes = [0; _];
                for ancestor in types.lineage(ty) {
                    row[types.depth(ancestor) as usize] = number_in_store(ancestor);
                }
                self.supertypes.push(row);
            }
        }
        Ok(ids)
    }
}
