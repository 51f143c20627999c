//! The things that a module defines, imports and exports. Each name has its `$`.

use super::types::{FuncRef, SignatureId, Types, ValueType};
use crate::ir::Type;
use crate::testing::fuzz::generate::random::Random;
use crate::testing::fuzz::sexp::spaced;

/// The initial and the greatest size of every table.
pub const TABLE_LEN: u32 = 4;
const MAX_TABLE_LEN: u32 = 6;

/// The same for every memory, in pages.
const MEMORY_PAGES: u32 = 1;
const MAX_MEMORY_PAGES: u32 = 2;

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub signature: SignatureId,
}

#[derive(Clone)]
pub struct Global {
    pub name: String,
    pub ty: ValueType,
    pub is_mutable: bool,
    pub is_imported: bool,
    /// The value of an immutable integer that is small enough to be the offset of any segment.
    pub small_value: Option<u32>,
}

#[derive(Clone)]
pub struct Table {
    pub name: String,
    pub element: FuncRef,
    pub index: Type,
    /// Whether this module's code does more than call through it.
    pub is_accessed: bool,
}

#[derive(Clone)]
pub struct Memory {
    pub name: String,
    pub index: Type,
    pub is_shared: bool,
}

#[derive(Clone)]
pub struct Tag {
    pub name: String,
    pub payload: Vec<ValueType>,
}

#[derive(Clone)]
pub enum Entity {
    Function(Function),
    Global(Global),
    Table(Table),
    Memory(Memory),
    Tag(Tag),
}

/// Something that later modules can import.
pub struct Export {
    pub module: String,
    /// It has the name of its definition, which is also the name of the export.
    pub entity: Entity,
}

/// The limits in the type of a table or memory.
#[derive(Clone, Copy)]
pub enum Limits {
    Exact,
    /// The loosest that still match, as an importer may declare them.
    Loose,
}

impl Entity {
    pub const KEYWORDS: [&str; 5] = ["func", "global", "table", "memory", "tag"];

    pub fn keyword(&self) -> &'static str {
        match self {
            Entity::Function(_) => "func",
            Entity::Global(_) => "global",
            Entity::Table(_) => "table",
            Entity::Memory(_) => "memory",
            Entity::Tag(_) => "tag",
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Entity::Function(Function { name, .. })
            | Entity::Global(Global { name, .. })
            | Entity::Table(Table { name, .. })
            | Entity::Memory(Memory { name, .. })
            | Entity::Tag(Tag { name, .. }) => name,
        }
    }

    /// The entity as a module sees it that imports it as `name`.
    pub fn imported(&self, name: String, random: &mut Random) -> Entity {
        match self.clone() {
            Entity::Function(function) => Entity::Function(Function { name, ..function }),
            Entity::Global(global) => Entity::Global(Global { name, is_imported: true, ..global }),
            Entity::Table(table) => Entity::Table(Table { name, is_accessed: random.percent(70), ..table }),
            Entity::Memory(memory) => Entity::Memory(Memory { name, ..memory }),
            Entity::Tag(tag) => Entity::Tag(Tag { name, ..tag }),
        }
    }

    /// Its keyword, name and type, as both an import and a definition have them.
    pub fn declaration(&self, types: &Types, limits: Limits) -> String {
        let ty = match self {
            Entity::Function(function) => types.signatures[function.signature].to_string(),
            Entity::Global(Global { ty, is_mutable: true, .. }) => format!("(mut {ty})"),
            Entity::Global(Global { ty, .. }) => ty.to_string(),
            Entity::Table(Table { element, index, .. }) => match limits {
                Limits::Exact => format!("{index} {TABLE_LEN} {MAX_TABLE_LEN} {element}"),
                Limits::Loose => format!("{index} 0 {element}"),
            },
            Entity::Memory(Memory { index, is_shared, .. }) => match (limits, is_shared) {
                (Limits::Exact, false) => format!("{index} {MEMORY_PAGES} {MAX_MEMORY_PAGES}"),
                (Limits::Exact, true) => format!("{index} {MEMORY_PAGES} {MAX_MEMORY_PAGES} shared"),
                (Limits::Loose, false) => format!("{index} 0"),
                (Limits::Loose, true) => format!("{index} 0 {} shared", 2 * MAX_MEMORY_PAGES),
            },
            Entity::Tag(tag) => format!("(param {})", spaced(&tag.payload)),
        };
        format!("{} {} {ty}", self.keyword(), self.name())
    }
}

/// The entities that a module's code can name.
#[derive(Default)]
pub struct Scope {
    pub functions: Vec<Function>,
    pub globals: Vec<Global>,
    pub tables: Vec<Table>,
    pub memories: Vec<Memory>,
    pub tags: Vec<Tag>,
}

impl Scope {
    pub fn add(&mut self, entity: Entity) {
        match entity {
            Entity::Function(function) => self.functions.push(function),
            Entity::Global(global) => self.globals.push(global),
            Entity::Table(table) => self.tables.push(table),
            Entity::Memory(memory) => self.memories.push(memory),
            Entity::Tag(tag) => self.tags.push(tag),
        }
    }
}
