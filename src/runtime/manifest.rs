//! What the compiler tells the stub about the executable that they share.
//!
//! The compiler writes these records into the file as they lie in memory, with final addresses, so the
//! stub parses nothing. None of them has padding.

use core::marker::PhantomData;

use super::abi::{FrameStep, Handler, Root, Routine};
use super::object::Shape;
use super::sites::SiteBlock;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Manifest {
    pub grants: Grants,
    /// What comes before the arguments that the program is started with.
    pub arguments: List<List<u8>>,
    /// The index of the embedded files. It is empty if there are none.
    pub embedded: List<Embedded>,
    /// Nonzero if the module resolves paths as Go's library does.
    pub is_go: u64,
    /// In bytes, a multiple of 4 KiB.
    pub stack_size: u64,
    pub memories: List<MemoryPlan>,
    /// The address of the `abi::Memory` that WASI works on, or zero.
    pub wasi_memory: u64,
    /// What to call, in order, before `main`. These take and return nothing.
    pub initializers: List<EntryPoint>,
    pub main: EntryPoint,
    /// One, if the program has threads.
    pub threads: List<ThreadPlan>,
    /// One, if the program writes a profile.
    pub training: List<TrainingPlan>,
    pub params: List<ValueType>,
    pub results: List<ValueType>,
    pub code: List<u8>,
    pub routines: List<Routine>,
    pub frame_steps: List<FrameStep>,
    pub handlers: List<Handler>,
    pub roots: List<Root>,
    pub heap: HeapPlan,
    /// The parts of the `SiteTable`.
    pub site_blocks: List<SiteBlock>,
    pub site_rows: List<u8>,
    pub site_records: List<u8>,
}

#[cfg(stub)]
impl Manifest {
    pub fn code_map(&self) -> super::unwind::CodeMap<'_> {
        super::unwind::CodeMap { code: &self.code, routines: &self.routines, frame_steps: &self.frame_steps }
    }

    pub fn site_table(&self) -> super::sites::SiteTable<'_> {
        super::sites::SiteTable {
            blocks: &self.site_blocks,
            rows: &self.site_rows,
            records: &self.site_records,
        }
    }
}

/// What the collector is told. Its fields are those of `gc::Config`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HeapPlan {
    pub shapes: List<Shape>,
    pub offsets: List<u32>,
    pub limit: u64,
    pub stress: u64,
}

#[cfg(stub)]
impl HeapPlan {
    pub fn config(&self) -> super::gc::Config<'_> {
        let shapes = super::object::Shapes { shapes: &self.shapes, offsets: &self.offsets };
        super::gc::Config { shapes, limit: self.limit as usize, stress: self.stress != 0 }
    }
}

/// What the module may see of the machine.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Grants {
    pub directories: List<Directory>,
    /// Each is `NAME=VALUE`, or a `NAME` whose value is inherited.
    pub variables: List<List<u8>>,
    /// Nonzero if whoever starts the executable may not add to these.
    pub sealed: u64,
    /// Nonzero if the module has no sandbox, and so sees every file and variable.
    pub unconfined: u32,
    /// Nonzero if a component may use the network.
    pub network: u32,
}

/// A directory to open at start-up. Each number is nonzero for yes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Directory {
    pub host: List<u8>,
    pub guest: List<u8>,
    pub read_only: u64,
    pub optional: u64,
    pub beside_executable: u64,
}

/// The two paths of `HOST[::GUEST]`, which is how a user grants a directory.
pub fn split_directory(text: &[u8]) -> (&[u8], &[u8]) {
    match text.array_windows().position(|pair| pair == b"::") {
        Some(separator) => (&text[..separator], &text[separator + 2..]),
        None => (text, text),
    }
}

/// An embedded file or directory. Its numbers are positions in the index, where the children of a directory
/// are adjacent, and sorted by name.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Embedded {
    pub name: List<u8>,
    pub contents: List<u8>,
    pub parent: u32,
    pub first_child: u32,
    pub child_count: u32,
    pub kind: EmbeddedKind,
}

impl Embedded {
    /// The positions of the two directories that are their own parents. In a sandbox the root is also the
    /// working directory, and the second is empty.
    pub const ROOT: u32 = 0;
    #[cfg(stub)]
    pub const WORKING: u32 = 1;
}

#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum EmbeddedKind {
    File,
    Folder,
    /// A directory that is only on the way to what was embedded, and so hides nothing of the host's.
    Ancestor,
}

/// An import that traps when it is called. It starts as an `abi::HostFunc` does.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct UnknownImport {
    pub call: u64,
    pub context: u64,
    /// Each is printable UTF-8.
    pub name: List<u8>,
    pub reason: List<u8>,
}

/// A memory to set up at start-up.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MemoryPlan {
    /// The address of its `abi::Memory`.
    pub record: u64,
    /// Nonzero if the code expects it at `FIXED_BASE`.
    pub fixed: u64,
    /// Contents that have writable pages of the file to themselves. The stub moves those into place.
    pub mapped: List<Extent>,
    /// The other contents.
    pub copied: List<Extent>,
}

#[cfg(stub)]
impl MemoryPlan {
    pub fn record(&self) -> *mut super::abi::Memory {
        core::ptr::with_exposed_provenance_mut(self.record as usize)
    }
}

/// How to give a thread an instance of its own. Offsets count from the start of its data.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ThreadPlan {
    /// What its data starts as, `abi::ThreadHeader` included. Zeros follow, up to `len`.
    pub template: List<u8>,
    pub len: u64,
    /// The offset of each `abi::Table`, whose `base` is still to be set.
    pub tables: List<u32>,
    pub roots: List<Root>,
    /// What a spawned thread calls, in order, with its id and its argument. If there is nothing, spawning fails.
    pub calls: List<EntryPoint>,
}

/// What a training executable counts, and where that goes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TrainingPlan {
    /// The absolute paths of the profile, and of the file that is to take its place. Each ends with a zero.
    pub path: List<u8>,
    pub draft_path: List<u8>,
    pub digest: u64,
    #[cfg(any(not(stub), feature = "training"))]
    pub headers: List<super::profile::Header>,
    /// The address of the counters in the image.
    pub counters: u64,
    pub counter_count: u64,
    /// With threads, the offset of each one's own counters in its data.
    pub thread_counters: u64,
}

#[cfg(feature = "training")]
impl TrainingPlan {
    pub fn path(&self) -> &core::ffi::CStr {
        core::ffi::CStr::from_bytes_with_nul(&self.path).expect("it ends with a zero")
    }

    pub fn draft_path(&self) -> &core::ffi::CStr {
        core::ffi::CStr::from_bytes_with_nul(&self.draft_path).expect("it ends with a zero")
    }
}

/// Initial bytes at an offset in a memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Extent {
    pub offset: u64,
    pub bytes: List<u8>,
}

/// The address of an `abi::Entry`, and of the code to pass to it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct EntryPoint {
    pub entry: u64,
    pub code: u64,
}

#[cfg(stub)]
impl EntryPoint {
    /// The entry, and the code.
    pub fn parts(self) -> (super::abi::Entry, *const u8) {
        // SAFETY: only the compiler makes these records, and it puts an `Entry` at this address.
        let entry = unsafe { core::mem::transmute::<*const u8, super::abi::Entry>(self.entry as *const u8) };
        (entry, self.code as *const u8)
    }
}

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum ValueType {
    I32,
    I64,
    F32,
    F64,
    V128,
    FuncRef,
    ExternRef,
    ExnRef,
    AnyRef,
}

/// A slice in the address space of the executable.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct List<T> {
    address: u64,
    len: u64,
    item: PhantomData<T>,
}

#[cfg(not(stub))]
impl<T> List<T> {
    pub fn new(address: u64, len: usize) -> List<T> {
        List { address, len: len as u64, item: PhantomData }
    }
}

impl<T> core::ops::Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: only the compiler makes lists, and it puts this many items at this address. It reads none itself.
        unsafe { core::slice::from_raw_parts(self.address as *const T, self.len as usize) }
    }
}
