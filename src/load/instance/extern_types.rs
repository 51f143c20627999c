//! The types of imports and exports, and when one satisfies the other.
//!
//! These name signatures by their numbers in the store. `type_ids` has that of each type of a module.

use std::fmt;

use cranelift_entity::EntityRef;

use crate::ir::{Entity, GlobalSource, Import, ImportIndex, Limits, Module, Signature, Type, TypeId};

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
    module: &Module,
    type_ids: &[u32],
    import: &Import,
    found: &ExternType,
) -> Result<(), Unlinkable> {
    let wanted = ExternType::of(module, type_ids, import.entity);
    if found.satisfies(&wanted) {
        return Ok(());
    }
    Err(Unlinkable(format!(
        "incompatible import type for {}: expected {wanted}, found {found}",
        name(import)
    )))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExternType {
    Func(Signature),
    Table(Type, Limits),
    Memory { limits: Limits, shared: bool },
    Global { ty: Type, mutable: bool },
    Tag(Signature),
}

/// A type of a module, as its store knows it.
pub fn in_store(ty: Type, type_ids: &[u32]) -> Type {
    ty.renumbered(|signature| TypeId::from_u32(type_ids[signature.index()]))
}

impl ExternType {
    fn of(module: &Module, type_ids: &[u32], entity: Entity) -> ExternType {
        let in_store = |ty| in_store(ty, type_ids);
        match entity {
            Entity::Tag(id) => ExternType::Tag(module.types[module.tags[id].ty].map(in_store)),
            Entity::Func(func) => ExternType::Func(module.signature(func).map(in_store)),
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

    fn satisfies(&self, wanted: &ExternType) -> bool {
        let within = |found: &Limits, wanted: &Limits| {
            found.index == wanted.index
                && found.min >= wanted.min
                && wanted.max.is_none_or(|most| found.max.is_some_and(|max| max <= most))
        };
        match (self, wanted) {
            (ExternType::Table(a, found), ExternType::Table(b, wanted)) => a == b && within(found, wanted),
            (
                ExternType::Memory { limits: found, shared: a },
                ExternType::Memory { limits: wanted, shared: b },
            ) => a == b && within(found, wanted),
            (
                ExternType::Global { ty: found, mutable: false },
                ExternType::Global { ty: wanted, mutable: false },
            ) => found.is_subtype_of(*wanted),
            _ => self == wanted,
        }
    }

    /// Whether a module that imports this can give away a function reference through it.
    fn takes_function_references(&self) -> bool {
        // An exception may carry one, and points at its tag.
        let points_back = |ty: &Type| matches!(ty.top(), Type::FuncRef | Type::ExnRef);
        match self {
            ExternType::Func(signature) => signature.params.iter().any(points_back),
            ExternType::Table(element, _) => points_back(element),
            ExternType::Memory { .. } | ExternType::Tag(_) => false,
            ExternType::Global { ty, mutable } => *mutable && points_back(ty),
        }
    }
}

impl fmt::Display for ExternType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let range =
            |Limits { min, max, .. }| max.map_or(format!("{min} or more"), |max| format!("{min} to {max}"));
        let width = |limits: Limits| if limits.index == Type::I64 { "64-bit " } else { "" };
        match *self {
            ExternType::Func(ref signature) => write!(f, "a function {signature}"),
            ExternType::Tag(ref signature) => write!(f, "a tag {signature}"),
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
    /// Whether a reference to one of its functions can leave through an import.
    pub leaks_functions: bool,
}

/// Where an export comes from.
pub enum Origin {
    Import(ImportIndex),
    Defined(ExternType),
}

impl Interface {
    pub fn of(module: &Module, type_ids: &[u32]) -> Interface {
        let origin = |entity| {
            let import = match entity {
                Entity::Func(id) => module.funcs[id].import,
                Entity::Table(id) => module.tables[id].import,
                Entity::Memory(id) => module.memories[id].import,
                Entity::Tag(id) => module.tags[id].import,
                Entity::Global(id) => match module.globals[id].source {
                    GlobalSource::Import(import) => Some(import),
                    GlobalSource::Init(_) => None,
                },
            };
            import.map_or_else(|| Origin::Defined(ExternType::of(module, type_ids, entity)), Origin::Import)
        };
        let mut import_types =
            module.imports.iter().map(|import| ExternType::of(module, type_ids, import.entity));
        Interface {
            exports: module
                .exports
                .iter()
                .map(|export| (export.name.clone(), origin(export.entity)))
                .collect(),
            leaks_functions: import_types.any(|ty| ty.takes_function_references()),
        }
    }
}
