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
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::*;
use crate::support::reachable;

/// The types that must be written just as they are. The module makes and tests for only the `used` ones.
pub fn fixed_types(module: &Module, used: &EntitySet<TypeId>, converts: bool) -> EntitySet<TypeId> {
    with_all_they_rest_on(&module.types, exposed(module, used, converts))
}

/// The `roots`, and the types that their identity rests on.
pub fn with_all_they_rest_on(types: &Types, roots: impl IntoIterator<Item = TypeId>) -> EntitySet<TypeId> {
    reachable(roots, |ty, successors| {
        let mut group = types.group(ty);
        // Every member leads to the first, and that to the others.
        let first = group.next().expect("a type is in its group");
        if ty == first {
            successors.extend(group);
        } else {
            successors.push(first);
        }
        successors.extend(types[ty].named());
    })
}

fn exposed(module: &Module, used: &EntitySet<TypeId>, converts: bool) -> Vec<TypeId> {
    let types = &module.types;
    let mut children: FxHashMap<Heap, Vec<Heap>> = FxHashMap::default();
    let defined = used.iter().map(|ty| types.heap(ty));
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
    let mut exposed = vec![];
    while let Some(heap) = stack.pop() {
        if !seen.insert(heap) {
            continue;
        }
        stack.extend(children.remove(&heap).unwrap_or_default());
        if let Some(ty) = heap.defined() {
            exposed.push(ty);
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
