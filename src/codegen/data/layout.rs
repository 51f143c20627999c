//! Where code finds things: the offset of each record in the data, and the number of each routine.

use std::mem::offset_of;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::contents::POINTER;
use super::type_numbers::TypeNumbers;
use crate::codegen::machine::asm::{DataOffset, Mem, RoutineId, Segment, Symbol};
use crate::ir::{
    DataId, ElemId, FieldId, FuncId, GlobalId, ImportIndex, MemoryId, ObjectId, TableId, TagId, TypeId,
};
use crate::runtime::abi::{Binding, Control, FIXED_BASE, Helper, Root, ThreadHeader};

/// Where the record of a global, memory, table or segment is.
#[derive(Clone, Copy, Debug)]
pub enum Record {
    Own(DataOffset),
    /// This far into the data of the instance that is running: a thread's, or a hosted one's.
    PerInstance(DataOffset),
    /// At the address that [`DataLayout::import`] finds.
    Imported(ImportIndex),
}

impl Record {
    /// Where a field of the thread's `ThreadHeader` is.
    pub fn in_thread_header(offset: usize) -> Record {
        Record::PerInstance(DataOffset::new(offset))
    }
}

/// What each instance's data starts as.
pub struct InstanceTemplate {
    /// Where its first `initialized` bytes are in the image's data. The rest of its `len` are zeros.
    pub start: DataOffset,
    pub initialized: u32,
    pub len: u32,
    /// Their records are offsets in an instance's data.
    pub roots: Vec<Root>,
    /// As in `InstanceData`.
    pub own_pointers: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct TablePlace {
    pub record: Record,
    /// Where its elements are, if it never grows and so they never move.
    pub fixed_elements: Option<Record>,
}

/// Where a field of a struct is.
#[derive(Clone, Copy, Default)]
pub enum FieldPlace {
    /// Nothing reads it.
    #[default]
    Nowhere,
    /// At this offset.
    InObject(u32),
    /// In a table of references, with an entry for each type's number from `first_number` on.
    ByType { table: DataOffset, first_number: u32 },
}

/// Where an object of a constant expression is.
#[derive(Clone, Copy)]
pub enum ObjectPlace {
    InImage(DataOffset),
    /// In the heap. The instantiating function leaves its address in this global.
    InGlobal(GlobalId),
}

/// The routines that an image has after those of its functions. One without a span lacks the last two.
#[derive(Clone, Copy)]
pub enum Glue {
    CallHost,
    Throw,
    Uninitialized,
    Mismatch,
    Refill,
    Remember,
}

impl Glue {
    /// In the order of their discriminants.
    pub const ALL: [Glue; 6] =
        [Glue::CallHost, Glue::Throw, Glue::Uninitialized, Glue::Mismatch, Glue::Refill, Glue::Remember];

    pub fn name(self) -> &'static str {
        match self {
            Glue::CallHost => "call_host",
            Glue::Throw => "throw",
            Glue::Uninitialized => "uninitialized_element",
            Glue::Mismatch => "type_mismatch",
            Glue::Refill => "refill",
            Glue::Remember => "remember",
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
    /// The memory that needs no base register: it is at `FIXED_BASE`, or in a hosted instance at `gs`.
    pub fixed_memory: Option<MemoryId>,
    pub tables: PrimaryMap<TableId, TablePlace>,
    pub tags: PrimaryMap<TagId, Record>,
    /// Where the address of the runtime's `Execution` is, unless each instance has its own.
    pub execution_pointer: DataOffset,
    pub elems: PrimaryMap<ElemId, Record>,
    pub datas: PrimaryMap<DataId, Record>,
    /// It is there if several instances share the code.
    pub instance_template: Option<InstanceTemplate>,
    /// Where the `Binding` of each import starts, if the instances are hosted.
    pub bindings: Option<DataOffset>,
    pub func_refs: FxHashMap<FuncId, DataOffset>,
    pub dispatch_arrays: FxHashMap<(TableId, TypeId), DataOffset>,
    pub type_numbers: TypeNumbers,
    /// Whether its code can allocate, an exception included.
    pub uses_collector: bool,
    /// It is there if the program has an operator of garbage collection.
    pub span: Option<Record>,
    pub struct_bytes: SecondaryMap<TypeId, u32>,
    pub fields: SecondaryMap<FieldId, FieldPlace>,
    pub objects: PrimaryMap<ObjectId, ObjectPlace>,
    /// Where the counters of a training executable are in the data, and in each thread's.
    pub counters: DataOffset,
    pub thread_counters: DataOffset,
    pub(super) function_count: usize,
}

impl DataLayout {
    pub fn has_threads(&self) -> bool {
        self.instance_template.is_some() && !self.is_hosted()
    }

    pub fn is_hosted(&self) -> bool {
        self.bindings.is_some()
    }

    /// The start of a record that is not imported.
    pub fn place<R>(&self, record: Record) -> Mem<R> {
        match (record, &self.instance_template) {
            (Record::Own(offset), _) => Mem::symbol(Symbol::Data(offset)),
            (Record::PerInstance(offset), Some(template)) if self.is_hosted() => {
                Mem::in_segment(Segment::Instance, Control::records(template.len)).plus(offset.index())
            }
            (Record::PerInstance(offset), _) => Mem::in_segment(Segment::Thread, offset.as_u32() as i32),
            (Record::Imported(_), _) => unreachable!("it takes a register to reach an import"),
        }
    }

    /// Byte 0 of a memory, if it needs no base register.
    pub fn start_of<R>(&self, memory: MemoryId) -> Option<Mem<R>> {
        if self.fixed_memory != Some(memory) {
            None
        } else if self.is_hosted() {
            Some(Mem::in_segment(Segment::Memory, 0))
        } else {
            Some(Mem::absolute(FIXED_BASE as i32))
        }
    }

    /// The record of a hosted instance's import.
    pub fn binding(&self, import: ImportIndex) -> Option<Record> {
        Some(Record::PerInstance(self.bindings?.plus(import as usize * size_of::<Binding>())))
    }

    /// Where the address of the runtime's `Execution` is.
    pub fn execution(&self) -> Record {
        if self.instance_template.is_some() {
            Record::in_thread_header(offset_of!(ThreadHeader, execution))
        } else {
            Record::Own(self.execution_pointer)
        }
    }

    /// The counter with this number, of the thread that is running.
    pub fn counter(&self, number: u32) -> Record {
        let offset = number as usize * size_of::<u64>();
        if self.has_threads() {
            Record::PerInstance(self.thread_counters.plus(offset))
        } else {
            Record::Own(self.counters.plus(offset))
        }
    }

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
            Record::PerInstance(_) => {
                unreachable!("no exception leaves its instance, so instances share tags")
            }
        }
    }

    pub fn glue(&self, glue: Glue) -> RoutineId {
        RoutineId::new(self.function_count + glue as usize)
    }
}
