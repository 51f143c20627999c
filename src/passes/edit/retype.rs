//! Giving a program new definitions for its private types: those whose identity the outside cannot tell.
//!
//! They all go into one new recursion group, so they stay distinct however alike they become. Linear.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use crate::analysis::Exposure;
use crate::ir::*;

/// What becomes of a private type.
pub enum Fate {
    /// It gets this in place of its own, which names types by their old ids.
    Defined(Composite),
    /// It becomes one with this earlier type.
    Merged(TypeId),
}

/// A new table of types, and the id that each old one has there.
pub struct Retyping {
    types: Types,
    ids: SecondaryMap<TypeId, usize>,
}

impl Retyping {
    /// It fails if the new group would equal one that is fixed.
    pub fn new(old: &Types, exposure: &Exposure, mut fate: impl FnMut(TypeId) -> Fate) -> Option<Retyping> {
        let mut new = Retyping { types: Types::default(), ids: SecondaryMap::new() };
        for first in old.keys().filter(|&ty| exposure.is_fixed(ty) && old.group(ty).next() == Some(ty)) {
            for (position, ty) in old.group(first).enumerate() {
                new.ids[ty] = new.types.len() + position;
            }
            let group = old.group(first).map(|ty| old[ty].renumbered(|named| new.id(named))).collect();
            new.types.intern_group(group);
        }

        let first = new.types.len();
        let mut group = vec![];
        let mut extended = EntitySet::new();
        for ty in old.keys().filter(|&ty| !exposure.is_fixed(ty)) {
            match fate(ty) {
                Fate::Defined(composite) => {
                    new.ids[ty] = first + group.len();
                    extended.extend(old[ty].supertype.map(|supertype| new.id(supertype)));
                    group.push(Definition { composite, ..old[ty] });
                }
                Fate::Merged(earlier) => new.ids[ty] = new.ids[earlier],
            }
        }
        for (index, definition) in (first..).zip(&mut group) {
            *definition = definition.renumbered(|named| new.id(named));
            definition.is_final = !extended.contains(TypeId::new(index));
        }
        if new.types.intern_group(group).index() == first { Some(new) } else { None }
    }

    fn id(&self, old: TypeId) -> TypeId {
        TypeId::new(self.ids[old])
    }

    pub fn apply(self, program: &mut Program) {
        let id = |old| self.id(old);
        program.transform_functions(|_, _, function| {
            for value in function.values() {
                let op = match function.op(value) {
                    Op::CallIndirect(table, ty) => Op::CallIndirect(table, id(ty)),
                    Op::CallRef(ty) => Op::CallRef(id(ty)),
                    Op::Gc(gc) => Op::Gc(gc.renumbered(&self.types, id)),
                    _ => continue,
                };
                function.set_op(value, op);
            }
        });

        let module = &mut program.module;
        let funcs = module.funcs.values_mut().map(|func| &mut func.ty);
        let tags = module.tags.values_mut().map(|tag| &mut tag.ty);
        for ty in funcs.chain(tags).chain(module.objects.values_mut().map(|object| &mut object.ty)) {
            *ty = id(*ty);
        }
        let globals = module.globals.values_mut().map(|global| &mut global.ty);
        let tables = module.tables.values_mut().map(|table| &mut table.element);
        for ty in globals.chain(tables).chain(module.elems.values_mut().map(|elem| &mut elem.ty)) {
            *ty = ty.renumbered(id);
        }
        module.types = self.types;
    }
}
