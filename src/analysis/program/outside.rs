//! Whether anything outside a module can get at its structs and arrays.

use crate::ir::{Entity, Module, Program, Type};

/// Whether the outside can read, write or make an object that the module sees.
///
/// For that a reference must cross the boundary, and any kind will do. An `externref` can be converted and cast, an
/// exception can hold objects, and a function can take them.
pub fn outside_sees_objects(program: &Program) -> bool {
    let module = &program.module;
    let imports = module.imports.iter().map(|import| import.entity);
    let mut boundary = imports.chain(program.live_exports().map(|export| export.entity));
    boundary.any(|entity| passes_references(module, entity))
}

fn passes_references(module: &Module, entity: Entity) -> bool {
    match entity {
        Entity::Func(func) => module.signature(func).types().any(Type::is_reference),
        Entity::Tag(tag) => module.payload(tag).iter().any(|ty| ty.is_reference()),
        Entity::Global(global) => module.globals[global].ty.is_reference(),
        Entity::Table(_) => true,
        Entity::Memory(_) => false,
    }
}
