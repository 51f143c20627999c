//! Which types must keep their identity, because the outside can tell.
//!
//! Another module can define the same recursion group, and then cast to its types and make objects of them. So a
//! type is *exposed* if a reference to it can cross the boundary: it is within the type of an import or an export, or
//! of a field, a parameter or a result of a type that crosses. `anyref` takes in every struct and array, and `funcref`
//! every signature. `externref` does the same as `anyref` if the module converts between the two. An exception shows
//! its payload only to those who have its tag.
//!
//! The identity of a type rests on its whole group, and on all that the group names. Linear.

use cranelift_entity::EntitySet;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::*;

pub struct Exposure {
    exposed: EntitySet<TypeId>,
    fixed: EntitySet<TypeId>,
}

impl Exposure {
    /// The program makes and tests for no types but the `used` ones, among which are their supertypes.
    pub fn new(program: &Program, used: impl Iterator<Item = TypeId>) -> Exposure {
        let exposed = exposed(&program.module, used, converts(program));
        Exposure { fixed: program.module.types.with_all_they_rest_on(exposed.iter()), exposed }
    }

    /// Whether the outside can get hold of a reference of this type.
    pub fn is_exposed(&self, ty: TypeId) -> bool {
        self.exposed.contains(ty)
    }

    /// Whether the type must stay just as it is, in its group. Any other is *private*.
    pub fn is_fixed(&self, ty: TypeId) -> bool {
        self.fixed.contains(ty)
    }
}

/// Whether anything is converted between `any` and `extern`.
fn converts(program: &Program) -> bool {
    let module = &program.module;
    let is_conversion = |op| matches!(op, Op::Gc(Gc::AnyFromExtern | Gc::ExternFromAny));
    module.places().any(|(init, place)| module.conversion(init, place).is_some())
        || program.par_functions().any(|(_, function)| function.ops().any(is_conversion))
}

fn exposed(module: &Module, used: impl Iterator<Item = TypeId>, converts: bool) -> EntitySet<TypeId> {
    let types = &module.types;
    let mut children: FxHashMap<Heap, Vec<Heap>> = FxHashMap::default();
    let defined = used.map(|ty| types.heap(ty));
    for heap in defined.chain([Heap::Eq, Heap::Struct, Heap::Array]) {
        children.entry(types.parent(heap)).or_default().push(heap);
    }
    if converts {
        children.insert(Heap::Extern, vec![Heap::Any]);
    }

    let imports = module.imports.iter().map(|import| import.entity);
    let entities = imports.chain(module.exports.iter().map(|export| export.entity));
    let mut stack: Vec<Heap> = entities.filter_map(|entity| heap_of(module, entity)).collect();
    let mut seen = FxHashSet::default();
    let mut exposed = EntitySet::new();
    while let Some(heap) = stack.pop() {
        if !seen.insert(heap) {
            continue;
        }
        stack.extend(children.remove(&heap).unwrap_or_default());
        if let Some(ty) = heap.defined() {
            exposed.insert(ty);
            let references = types[ty].value_types().into_iter().filter_map(Type::as_reference);
            stack.extend(references.map(|reference| reference.heap));
        }
    }
    exposed
}

fn heap_of(module: &Module, entity: Entity) -> Option<Heap> {
    match entity {
        Entity::Func(func) => Some(Heap::Signature(module.funcs[func].ty)),
        Entity::Tag(tag) => Some(Heap::Signature(module.tags[tag].ty)),
        Entity::Table(table) => Some(module.tables[table].element.as_reference()?.heap),
        Entity::Global(global) => Some(module.globals[global].ty.as_reference()?.heap),
        Entity::Memory(_) => None,
    }
}
