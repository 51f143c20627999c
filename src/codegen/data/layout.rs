//! Where code finds things: the offset of each record in the data, and the number of each routine.

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;

use super::contents::POINTER;
use crate::codegen::machine::asm::{DataOffset, RoutineId};
use crate::ir::{DataId, ElemId, FuncId, GlobalId, ImportIndex, MemoryId, TableId, TagId, TypeId};
use crate::runtime::abi::Helper;

/// Where the record of a global, memory, table or segment is.
#[derive(Clone, Copy, Debug)]
pub enum Record {
    Own(DataOffset),
    /// At the address that [`DataLayout::import`] finds.
    Imported(ImportIndex),
}

#[derive(Clone, Copy)]
pub struct TablePlace {
    pub record: Record,
    /// Where its elements are, if it never grows and so they never move.
    pub fixed_elements: Option<DataOffset>,
}

/// The routines that every image has, after those of its functions.
#[derive(Clone, Copy)]
pub enum Glue {
    CallHost,
    Throw,
    Uninitialized,
    Mismatch,
}

impl Glue {
    /// In the order of their discriminants.
    pub const ALL: [Glue; 4] = [Glue::CallHost, Glue::Throw, Glue::Uninitialized, Glue::Mismatch];

    pub fn name(self) -> &'static str {
        match self {
            Glue::CallHost => "call_host",
            Glue::Throw => "throw",
            Glue::Uninitialized => "uninitialized_element",
            Glue::Mismatch => "type_mismatch",
        }
    }
}

pub fn routine_of(func: FuncId) -> RoutineId {
    RoutineId::new(func.index())
}

#[derive(Default)]
pub struct DataLayout {
    pub globals: PrimaryMap<GlobalId, Record>,
    pub memories: PrimaryMap<MemoryId, Record>,
    /// The memory that is at `FIXED_BASE`.
    pub fixed_memory: Option<MemoryId>,
    pub tables: PrimaryMap<TableId, TablePlace>,
    pub tags: PrimaryMap<TagId, Record>,
    /// Where the address of the runtime's `Exceptions` is.
    pub exceptions: DataOffset,
    pub elems: PrimaryMap<ElemId, DataOffset>,
    pub datas: PrimaryMap<DataId, DataOffset>,
    pub func_refs: FxHashMap<FuncId, DataOffset>,
    pub dispatch_arrays: FxHashMap<(TableId, TypeId), DataOffset>,
    pub type_ids: Vec<u32>,
    pub(super) function_count: usize,
}

impl DataLayout {
    /// The data starts with the address of each helper.
    pub fn helper(&self, helper: Helper) -> DataOffset {
        DataOffset::new(helper as usize * POINTER)
    }

    /// Then comes the address of each import's record.
    pub fn import(&self, import: ImportIndex) -> DataOffset {
        DataOffset::new((Helper::ALL.len() + import as usize) * POINTER)
    }

    /// Where the address of a tag's record is.
    pub fn tag(&self, tag: TagId) -> DataOffset {
        match self.tags[tag] {
            Record::Own(record) => record,
            Record::Imported(import) => self.import(import),
        }
    }

    pub fn glue(&self, glue: Glue) -> RoutineId {
        RoutineId::new(self.function_count + glue as usize)
    }
}
