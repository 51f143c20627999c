//! What the compiler tells the runtime about an image for hosted instances.
//!
//! A [`Plan`] and the lists that follow it hold no address, so they can lie anywhere: in an object file, in the
//! cache, or in the heap. None of these records has padding.

use core::ffi::c_int;
use core::marker::PhantomData;
use core::slice;

use crate::runtime::abi::{FrameStep, Handler, Root, Routine, Slot};
use crate::runtime::object::Shape;
use crate::runtime::sites::{SiteBlock, SiteTable};
use crate::runtime::unwind::CodeMap;

/// Unless it says otherwise, an offset counts from the start of an instance's records.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    pub code_len: u32,
    /// The offset in the image of what the records start as. Zeros follow, up to `records_len`.
    pub template: u32,
    pub template_len: u32,
    pub records_len: u32,
    /// Where the `Binding` of each import is.
    pub bindings: u32,
    /// Where the `Memory` that WASI works on is, or zero.
    pub wasi_memory: u32,
    /// These two are nonzero for yes.
    pub uses_collector: u32,
    pub gc_stress: u32,
    /// For each import its position in `imports::FUNCTIONS`, or [`NOT_WASI`].
    pub imports: Part<u32>,
    pub memories: Part<MemoryPlan>,
    /// Each `Table`, whose `base` is still to be set.
    pub tables: Part<u32>,
    /// The words to which the address of the records must be added.
    pub own_pointers: Part<u32>,
    pub roots: Part<Root>,
    /// What readies an instance, in order. These take and return nothing.
    pub initializers: Part<EntryPoint>,
    pub routines: Part<Routine>,
    /// Right at every instruction, since an interrupt can stop the code at any.
    pub frame_steps: Part<FrameStep>,
    pub handlers: Part<Handler>,
    pub shapes: Part<Shape>,
    pub shape_offsets: Part<u32>,
    pub site_blocks: Part<SiteBlock>,
    pub site_rows: Part<u8>,
    pub site_records: Part<u8>,
}

pub const NOT_WASI: u32 = u32::MAX;

/// A list that lies `offset` bytes from the start of its plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Part<T> {
    pub offset: u32,
    pub len: u32,
    pub item: PhantomData<T>,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct MemoryPlan {
    pub record: u32,
    /// Nonzero if the code expects it at `gs`.
    pub is_at_segment: u32,
    pub contents: Part<Extent>,
}

/// Initial bytes of a memory. Each number is a multiple of 4 KiB.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Extent {
    pub offset: u64,
    /// Where they are in the blueprint's contents.
    pub source: u64,
    pub len: u64,
}

impl Extent {
    /// Below this size, a copy is as quick and saves a mapping.
    pub fn is_worth_mapping(&self) -> bool {
        self.len >= 16 << 10
    }
}

/// The offsets in the code of an `Entry`, and of the function to pass to it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct EntryPoint {
    pub entry: u32,
    pub code: u32,
}

/// Where an image and its plan are in this process. Whoever makes one vouches that they are there, whole and
/// relocated, for as long as it is used.
#[repr(C)]
pub struct Blueprint {
    pub plan: *const Plan,
    pub code: *const u8,
    /// What the offsets of the image's data count from. A linker moves the data away from the code.
    pub data_origin: *const u8,
    /// The initial contents of all memories.
    pub contents: *const u8,
    /// A descriptor that has the same bytes, so that instances can share their pages, or -1.
    pub contents_file: c_int,
}

impl Blueprint {
    pub(super) fn plan(&self) -> &Plan {
        // SAFETY: the maker vouched for the plan.
        unsafe { &*self.plan }
    }

    /// One of the lists of this blueprint's plan.
    pub(super) fn list<T>(&self, part: Part<T>) -> &[T] {
        // SAFETY: the compiler has put this many items there.
        unsafe { slice::from_raw_parts(self.plan.byte_add(part.offset as usize).cast(), part.len as usize) }
    }

    pub(super) fn code_map(&self) -> CodeMap<'_> {
        let plan = self.plan();
        // SAFETY: the maker vouched for the code, which never changes.
        let code = unsafe { slice::from_raw_parts(self.code, plan.code_len as usize) };
        CodeMap { code, routines: self.list(plan.routines), frame_steps: self.list(plan.frame_steps) }
    }

    pub(super) fn site_table(&self) -> SiteTable<'_> {
        let plan = self.plan();
        SiteTable {
            blocks: self.list(plan.site_blocks),
            rows: self.list(plan.site_rows),
            records: self.list(plan.site_records),
        }
    }
}

/// What the compiler tells the runtime of an object file, where this has the name `OBJECT`.
#[repr(C)]
pub struct ObjectPlan {
    pub blueprint: Blueprint,
    pub max_memory: u64,
    pub stack_size: u64,
    /// Nonzero if the host may leave an import null. A call of it then fails.
    pub allows_null_imports: u64,
    /// One for each import.
    pub imports: *const ObjectImport,
}

/// How to call an import that is not WASI's.
#[repr(C)]
pub struct ObjectImport {
    /// Calls `function` with `context`, `instance` and what is in `values`, and returns what it does.
    pub adapter: Option<Adapter>,
    /// Which of the host's function pointers it is.
    pub position: u64,
}

pub type Adapter =
    unsafe extern "C" fn(context: *mut (), instance: *const (), values: *mut Slot, function: usize) -> c_int;

/// What a call of an object file returns. A trap's status is its number, plus `FIRST_TRAP`.
pub mod status {
    pub const OK: i32 = 0;
    pub const FIRST_TRAP: i32 = 1;
    pub const EXITED: i32 = 100;
    pub const INTERRUPTED: i32 = 101;
    pub const BUSY: i32 = 102;
}
