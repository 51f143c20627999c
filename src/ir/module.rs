//! Everything that a module declares, apart from its function bodies.
//!
//! Each index space lists imported entities first, as WebAssembly does.

use cranelift_entity::{PrimaryMap, entity_impl};

use super::{Init, Object, Op, Signature, Type, Types};
use crate::runtime::imports::{CANONICAL_TRAPS, THREAD_SPAWN_NAME};

macro_rules! indices {
    ($($name:ident $prefix:literal,)*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

indices! {
    TypeId "type",
    FuncId "func",
    TableId "table",
    MemoryId "memory",
    GlobalId "global",
    TagId "tag",
    ElemId "elem",
    DataId "data",
    ObjectId "object",
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub types: Types,
    pub imports: Vec<Import>,
    pub funcs: PrimaryMap<FuncId, FuncDecl>,
    pub tables: PrimaryMap<TableId, Table>,
    pub memories: PrimaryMap<MemoryId, Memory>,
    pub globals: PrimaryMap<GlobalId, Global>,
    pub tags: PrimaryMap<TagId, Tag>,
    pub exports: Vec<Export>,
    pub start: Option<FuncId>,
    pub elems: PrimaryMap<ElemId, ElemSegment>,
    pub datas: PrimaryMap<DataId, DataSegment>,
    pub objects: PrimaryMap<ObjectId, Object>,
    /// How many counters its code uses, if it is to write a profile.
    pub counter_count: u32,
}

impl Module {
    pub fn signature(&self, func: FuncId) -> &Signature {
        self.types.signature(self.funcs[func].ty)
    }

    /// Whether `func` is sure to have just its declared type. An import may have a subtype.
    pub fn has_exact_type(&self, func: FuncId) -> bool {
        self.funcs[func].import.is_none() || self.types[self.funcs[func].ty].is_final
    }

    /// The types of the values that an exception with this tag carries.
    pub fn payload(&self, tag: TagId) -> &[Type] {
        &self.types.signature(self.tags[tag].ty).params
    }

    /// The signature of what `op` calls, if it is a call.
    pub fn callee_signature(&self, op: Op) -> Option<&Signature> {
        match op {
            Op::Call(func) => Some(self.signature(func)),
            Op::CallIndirect(_, ty) | Op::CallRef(ty) => Some(self.types.signature(ty)),
            _ => None,
        }
    }

    /// The function's name from the name section, or else one made from its index in the input.
    pub fn name(&self, func: FuncId) -> String {
        let FuncDecl { name, origin, clone, .. } = &self.funcs[func];
        let name = name.as_deref().map_or_else(|| FuncId::from_u32(*origin).to_string(), String::from);
        if *clone == 0 { name } else { format!("{name}.clone{clone}") }
    }

    /// Whether a function can be called although instantiation failed before all segments were copied:
    /// an earlier segment may have put it in an imported table.
    pub fn may_run_half_initialized(&self) -> bool {
        let is_imported = |table: TableId| self.tables[table].import.is_some();
        self.elems
            .values()
            .any(|elem| matches!(elem.mode, SegmentMode::Active { target, .. } if is_imported(target)))
    }

    /// Whether two memories may be the same, as any two imports may.
    pub fn may_be_one(&self, a: MemoryId, b: MemoryId) -> bool {
        a == b || self.memories[a].import.is_some() && self.memories[b].import.is_some()
    }

    /// Whether it imports the function of wasi-threads.
    pub fn spawns_threads(&self) -> bool {
        self.imports.iter().any(Import::is_thread_spawn)
    }

    /// Whether `import` is a shared memory, which the host of a command makes for it.
    pub fn is_shared_memory(&self, import: &Import) -> bool {
        matches!(import.entity, Entity::Memory(memory) if self.memories[memory].shared)
    }

    /// The entity that is exported as `name`.
    pub fn export(&self, name: &str) -> Option<Entity> {
        self.exports.iter().find(|export| export.name == name).map(|export| export.entity)
    }
}

/// Something that can be imported or exported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Entity {
    Func(FuncId),
    Table(TableId),
    Memory(MemoryId),
    Global(GlobalId),
    Tag(TagId),
}

impl Entity {
    pub fn func(self) -> Option<FuncId> {
        if let Entity::Func(func) = self { Some(func) } else { None }
    }
}

#[derive(Clone, Debug)]
pub struct Import {
    pub module: String,
    pub name: String,
    pub entity: Entity,
}

impl Import {
    /// Whether `name` is `module.name`.
    pub fn is_named(&self, name: &str) -> bool {
        name.strip_prefix(&self.module).and_then(|rest| rest.strip_prefix('.')) == Some(&self.name)
    }

    /// Whether a linked component calls it in order to trap.
    pub fn is_canonical_trap(&self) -> bool {
        self.entity.func().is_some() && self.module == CANONICAL_TRAPS
    }

    pub fn is_thread_spawn(&self) -> bool {
        self.entity.func().is_some() && self.is_named(THREAD_SPAWN_NAME)
    }
}

#[derive(Clone, Debug)]
pub struct Export {
    pub name: String,
    pub entity: Entity,
}

/// What the name section calls an entity.
pub type Name = Option<Box<str>>;

/// A position in [`Module::imports`].
pub type ImportIndex = u32;

#[derive(Clone, Debug)]
pub struct FuncDecl {
    pub ty: TypeId,
    pub import: Option<ImportIndex>,
    pub name: Name,
    /// The index that the function had in the input.
    pub origin: u32,
    /// Tells specialized copies of one function apart. It is 0 for the original.
    pub clone: u32,
}

/// The initial and greatest size of a table in elements, or of a memory in pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub min: u64,
    pub max: Option<u64>,
    /// The type of its indices or addresses, and of its size.
    pub index: Type,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub element: Type,
    /// What every element starts as, unless that is null.
    pub init: Option<Init>,
    pub limits: Limits,
    pub import: Option<ImportIndex>,
    pub name: Name,
}

#[derive(Clone, Debug)]
pub struct Memory {
    pub limits: Limits,
    /// Whether other threads could use it.
    pub shared: bool,
    pub import: Option<ImportIndex>,
    pub name: Name,
}

impl Memory {
    /// The size that the memory has at least, at all times.
    pub fn initial_bytes(&self) -> u64 {
        self.limits.min.saturating_mul(1 << 16)
    }

    /// The size that its type never lets it pass.
    pub fn max_pages(&self) -> u64 {
        self.limits.max.unwrap_or(1 << (self.limits.index.bits() - 16))
    }
}

#[derive(Clone, Debug)]
pub struct Global {
    pub ty: Type,
    pub mutable: bool,
    pub source: GlobalSource,
    pub name: Name,
}

#[derive(Clone, Debug)]
pub struct Tag {
    pub ty: TypeId,
    pub import: Option<ImportIndex>,
    pub name: Name,
}

#[derive(Clone, Debug)]
pub enum GlobalSource {
    Import(ImportIndex),
    Init(Init),
}

/// When a segment is copied into its table or memory.
#[derive(Clone, Debug)]
pub enum SegmentMode<Target> {
    /// On instantiation, after which it is dropped.
    Active { target: Target, offset: Init },
    /// By `table.init` or `memory.init`.
    Passive,
    /// Never: it only declares the functions that `ref.func` names.
    Declared,
}

#[derive(Clone, Debug)]
pub struct ElemSegment {
    pub mode: SegmentMode<TableId>,
    pub ty: Type,
    pub items: Vec<Init>,
    pub name: Name,
}

#[derive(Clone, Debug)]
pub struct DataSegment {
    pub mode: SegmentMode<MemoryId>,
    pub bytes: Vec<u8>,
    pub name: Name,
}
