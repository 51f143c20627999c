//! The numbers that types have at run time, in headers and in function references.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};

use crate::codegen::image::StoreIds;
use crate::ir::{FuncId, Module, TypeId, Types};
use crate::runtime::object::{TYPE_SHIFT, flags};

/// How to tell whether a number is that of some type or of one of its subtypes.
#[derive(Clone, Copy)]
pub enum Subtypes {
    /// They are so many consecutive numbers, from the type's own on.
    Consecutive(u32),
    /// Another instance may add one, so the store's table of `Supertypes` must say.
    InTable,
}

#[derive(Default)]
pub struct TypeNumbers {
    types: PrimaryMap<TypeId, (u32, Subtypes)>,
    /// Empty unless there is a store.
    imported_funcs: PrimaryMap<FuncId, TypeId>,
}

/// The number of a type of a store.
pub fn number_in_store(ty: TypeId) -> u32 {
    ty.as_u32() + 1
}

/// The inverse of [`number_in_store`].
pub fn type_in_store(number: u32) -> TypeId {
    TypeId::from_u32(number - 1)
}

impl TypeNumbers {
    /// For a module that shares its types with a store, in which they have these `ids`. Those that the passes have
    /// added since are signatures that no reference has, and need no number.
    pub fn in_store(types: &Types, ids: &StoreIds) -> TypeNumbers {
        let subtypes = |ty| if types[ty].is_final { Subtypes::Consecutive(1) } else { Subtypes::InTable };
        let types = ids.types.iter().map(|(ty, &id)| (number_in_store(id), subtypes(ty))).collect();
        TypeNumbers { types, imported_funcs: ids.imported_funcs.clone() }
    }

    /// For a module that has all the types there are. Each type comes just before its subtypes.
    pub fn in_preorder(types: &Types) -> TypeNumbers {
        let mut counts = vec![1; types.len()];
        for ty in types.keys().rev() {
            if let Some(supertype) = types[ty].supertype {
                counts[supertype.index()] += counts[ty.index()];
            }
        }
        let mut numbers = PrimaryMap::with_capacity(types.len());
        let mut next_root = 1;
        let mut next_child: SecondaryMap<TypeId, u32> = SecondaryMap::new();
        for ty in types.keys() {
            let next = match types[ty].supertype {
                Some(supertype) => &mut next_child[supertype],
                None => &mut next_root,
            };
            let number = *next;
            *next += counts[ty.index()];
            next_child[ty] = number + 1;
            numbers.push((number, Subtypes::Consecutive(counts[ty.index()])));
        }
        TypeNumbers { types: numbers, imported_funcs: PrimaryMap::new() }
    }

    pub fn of(&self, ty: TypeId) -> u32 {
        let (number, _) = self.types[ty];
        number
    }

    pub fn of_func(&self, module: &Module, func: FuncId) -> u32 {
        match self.imported_funcs.get(func) {
            Some(&ty) => number_in_store(ty),
            None => self.of(module.funcs[func].ty),
        }
    }

    pub fn subtypes(&self, ty: TypeId) -> Subtypes {
        let (_, subtypes) = self.types[ty];
        subtypes
    }

    /// The header of a new struct or array.
    pub fn header(&self, types: &Types, ty: TypeId) -> u32 {
        self.of(ty) << TYPE_SHIFT | if types[ty].is_array() { flags::ARRAY } else { flags::STRUCT }
    }
}
