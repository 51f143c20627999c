//! What a module imports and exports, as its host needs to know it once the IR is gone.

use std::fmt;

use crate::analysis::import_effects;
use crate::ir::{self, Entity, Module, Signature, Type};
use crate::runtime::hosted::EntryPoint;
use crate::runtime::imports::FUNCTIONS;

#[derive(Clone, Debug)]
pub struct Interface {
    pub imports: Vec<Import>,
    pub exports: Vec<Export>,
}

#[derive(Clone, Debug)]
pub struct Import {
    pub module: String,
    pub name: String,
    pub ty: ItemType,
}

#[derive(Clone, Debug)]
pub struct Export {
    pub name: String,
    pub ty: ItemType,
    /// How to call it, if it is a function.
    pub target: EntryPoint,
    /// Its offset among an instance's records, if it is a memory or a global.
    pub record: u32,
}

/// A reference has only the top type of its hierarchy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ItemType {
    Function(Signature),
    Memory,
    Global(Type),
    Table,
    Tag,
}

impl Interface {
    /// The exports have no places yet.
    pub fn of(module: &Module) -> Interface {
        let import = |import: &ir::Import| Import {
            module: import.module.clone(),
            name: import.name.clone(),
            ty: ItemType::of(module, import.entity),
        };
        let export = |export: &ir::Export| Export {
            name: export.name.clone(),
            ty: ItemType::of(module, export.entity),
            target: EntryPoint { entry: 0, code: 0 },
            record: 0,
        };
        Interface {
            imports: module.imports.iter().map(import).collect(),
            exports: module.exports.iter().map(export).collect(),
        }
    }

    pub fn export(&self, name: &str) -> Option<&Export> {
        self.exports.iter().find(|export| export.name == name)
    }

    /// The first import that no host can give, since it is no function.
    pub fn impossible_import(&self) -> Option<&Import> {
        self.imports.iter().find(|import| !matches!(import.ty, ItemType::Function(_)))
    }
}

impl Import {
    /// Its position in WASI's table, if a function there has its name and its type.
    pub fn wasi_number(&self) -> Option<usize> {
        let number = import_effects::number_of(&self.module, &self.name)?;
        let is_right = self.ty == ItemType::Function(import_effects::signature(&FUNCTIONS[number]));
        if is_right { Some(number) } else { None }
    }
}

/// Its two names, quoted.
impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}.{}`", self.module.escape_debug(), self.name.escape_debug())
    }
}

impl ItemType {
    fn of(module: &Module, entity: Entity) -> ItemType {
        let tops = |types: &[Type]| types.iter().map(|ty| ty.top()).collect();
        match entity {
            Entity::Func(func) => {
                let Signature { params, results } = module.signature(func);
                ItemType::Function(Signature { params: tops(params), results: tops(results) })
            }
            Entity::Memory(_) => ItemType::Memory,
            Entity::Global(global) => ItemType::Global(module.globals[global].ty.top()),
            Entity::Table(_) => ItemType::Table,
            Entity::Tag(_) => ItemType::Tag,
        }
    }
}

impl fmt::Display for ItemType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ItemType::Function(signature) => write!(f, "a function of type {signature}"),
            ItemType::Memory => f.write_str("a memory"),
            ItemType::Global(ty) => write!(f, "a global of type {ty}"),
            ItemType::Table => f.write_str("a table"),
            ItemType::Tag => f.write_str("a tag"),
        }
    }
}
