//! The types of imports and exports, and when one satisfies the other.
//!
//! These name types by their ids in the store. `type_ids` has that of each type of a module.

use std::fmt;

use super::types::TypeIds;
use crate::ir::{Entity, GlobalSource, Import, ImportIndex, Limits, Module, Signature, Type, TypeId, Types};

/// An import that is missing or has the wrong type.
#[derive(Debug)]
pub struct Unlinkable(String);

impl Unlinkable {
    pub fn unknown(import: &Import) -> Unlinkable {
        Unlinkable(format!("unknown import {}", name(import)))
    }
}

impl fmt::Display for Unlinkable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unlinkable {}

fn name(import: &Import) -> String {
    format!("`{}.{}`", import.module.escape_debug(), import.name.escape_debug())
}

/// Checks that something of type `found` can be the module's `import`.
pub fn check(
    types: &Types,
    module: &Module,
    type_ids: &TypeIds,
    import: &Import,
    found: &ExternType,
) -> Result<(), Unlinkable> {
    let wanted = ExternType::of(module, type_ids, import.entity);
    if found.satisfies(&wanted, types) {
        return Ok(());
    }
    Err(Unlinkable(format!(
        "incompatible import type for {}: expected {wanted}, found {found}",
        name(import)
    )))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExternType {
    Func { ty: TypeId, signature: Signature },
    Table(Type, Limits),
    Memory { limits: Limits, shared: bool },
    Global { ty: Type, mutable: bool },
    Tag { ty: TypeId, signature: Signature },
}

impl ExternType {
    fn of(module: &Module, type_ids: &TypeIds, entity: Entity) -> ExternType {
        let in_store = |ty: Type| ty.renumbered(|defined| type_ids[defined]);
        match entity {
            Entity::Tag(id) => {
                let ty = module.tags[id].ty;
                ExternType::Tag { ty: type_ids[ty], signature: module.types.signature(ty).map(in_store) }
            }
            Entity::Func(id) => ExternType::Func {
                ty: type_ids[module.funcs[id].ty],
                signature: module.signature(id).map(in_store),
            },
            Entity::Table(id) => {
                ExternType::Table(in_store(module.tables[id].element), module.tables[id].limits)
            }
            Entity::Memory(id) => {
                ExternType::Memory { limits: module.memories[id].limits, shared: module.memories[id].shared }
            }
            Entity::Global(id) => ExternType::Global {
                ty: in_store(module.globals[id].ty),
                mutable: module.globals[id].mutable,
            },
        }
    }

    fn satisfies(&self, wanted: &ExternType, types: &Types) -> bool {
        match (self, wanted) {
            (ExternType::Func { ty: found, .. }, ExternType::Func { ty: wanted, .. }) => {
                types.extends(*found, *wanted)
            }
            (ExternType::Table(a, found), ExternType::Table(b, wanted)) => a == b && is_within(found, wanted),
            (
                ExternType::Memory { limits: found, shared: a },
                ExternType::Memory { limits: wanted, shared: b },
            ) => a == b && is_within(found, wanted),
            (
                ExternType::Global { ty: found, mutable: false },
                ExternType::Global { ty: wanted, mutable: false },
            ) => types.is_subtype(*found, *wanted),
            _ => self == wanted,
        }
    }

    /// Whether a pointer into an instance can pass through an import of this type, in either direction.
    ///
    /// The direction does not matter, since a function that comes in can be called with one that goes out.
    fn carries_pointers(&self, has_objects: bool) -> bool {
        let points_into_instance = |ty| points_into_instance(ty, has_objects);
        match self {
            ExternType::Func { signature, .. } | ExternType::Tag { signature, .. } => {
                signature.types().any(points_into_instance)
            }
            ExternType::Table(ty, _) | ExternType::Global { ty, .. } => points_into_instance(*ty),
            ExternType::Memory { .. } => false,
        }
    }
}

/// A function reference points at a record in its instance. An exception points at its tag, and may carry a
/// function, as an object may. An `externref` is only the host's number, unless the module has objects to convert.
fn points_into_instance(ty: Type, has_objects: bool) -> bool {
    ty.is_reference() && (ty.top() != Type::ExternRef || has_objects)
}

/// Whether every size that `found` allows is one that `wanted` does.
fn is_within(found: &Limits, wanted: &Limits) -> bool {
    let is_bounded_enough = match (found.max, wanted.max) {
        (_, None) => true,
        (None, Some(_)) => false,
        (Some(found), Some(wanted)) => found <= wanted,
    };
    found.index == wanted.index && found.min >= wanted.min && is_bounded_enough
}

impl fmt::Display for ExternType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let range = |Limits { min, max, .. }| match max {
            Some(max) => format!("{min} to {max}"),
            None => format!("{min} or more"),
        };
        let width = |limits: Limits| if limits.index == Type::I64 { "64-bit " } else { "" };
        match *self {
            ExternType::Func { ref signature, .. } => write!(f, "a function {signature}"),
            ExternType::Tag { ref signature, .. } => write!(f, "a tag {signature}"),
            ExternType::Table(element, limits) => {
                write!(f, "a {}table of {} {element}s", width(limits), range(limits))
            }
            ExternType::Memory { limits, shared } => {
                let sharing = if shared { "shared " } else { "" };
                write!(f, "a {sharing}{}memory of {} pages", width(limits), range(limits))
            }
            ExternType::Global { ty, mutable: true } => write!(f, "a mutable {ty} global"),
            ExternType::Global { ty, mutable: false } => write!(f, "an immutable {ty} global"),
        }
    }
}

/// What a store must remember of a module, which compilation consumes.
pub struct Interface {
    pub exports: Vec<(String, Origin)>,
    /// Whether a pointer into it may leave through an import.
    pub imports_carry_pointers: bool,
}

/// Where an export comes from.
pub enum Origin {
    Import(ImportIndex),
    Defined(ExternType),
}

impl Interface {
    pub fn of(module: &Module, type_ids: &TypeIds) -> Interface {
        let mut exports = vec![];
        for export in &module.exports {
            let origin = match import_of(module, export.entity) {
                Some(import) => Origin::Import(import),
                None => Origin::Defined(ExternType::of(module, type_ids, export.entity)),
            };
            exports.push((export.name.clone(), origin));
        }
        let has_objects = module.types.has_aggregates();
        let carries_pointers =
            |import: &Import| ExternType::of(module, type_ids, import.entity).carries_pointers(has_objects);
        Interface { exports, imports_carry_pointers: module.imports.iter().any(carries_pointers) }
    }
}

fn import_of(module: &Module, entity: Entity) -> Option<ImportIndex> {
    match entity {
        Entity::Func(id) => module.funcs[id].import,
        Entity::Table(id) => module.tables[id].import,
        Entity::Memory(id) => module.memories[id].import,
        Entity::Tag(id) => module.tags[id].import,
        Entity::Global(id) => match module.globals[id].source {
            GlobalSource::Import(import) => Some(import),
            GlobalSource::Init(_) => None,
        },
    }
}
