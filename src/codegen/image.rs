//! What the back end is told about a module's surroundings, and what it hands to a loader.
//!
//! To instantiate an [`Image`], a loader places it at a page-aligned address, applies its relocations,
//! sets up each of its memories, and calls `instantiate`.

use std::ops::Range;

use cranelift_entity::PrimaryMap;

use super::data::ShapeTable;
use crate::ir::{FuncId, Inlinings, Position, TypeId};
use crate::runtime::abi::{FrameStep, Handler, Helper, Root, Routine};

/// How generated code reaches memory 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// At `FIXED_BASE`, where the memory allows it. [`MemoryPlan::fixed`] says whether it did.
    Fixed,
    /// Through the base in the memory's record.
    Based,
    /// At `gs`, where the memory allows it. Any number of *hosted* instances share the code, each with its records
    /// below that address. They import only the host's functions, and no code writes the image.
    Hosted,
}

/// The facts about one instantiation that are compiled into its code.
#[derive(Clone, Debug)]
pub struct Linkage {
    pub addressing: Addressing,
    /// It is there if the module shares a store with others.
    pub store_types: Option<StoreIds>,
    /// For each import, whether it is the host's: a function of its own, or a memory that it makes as it does
    /// those that the module defines.
    pub host_imports: Vec<bool>,
    /// Whether several threads run the code, each as an instance of its own on the same memories.
    pub has_threads: bool,
    /// Whether to fill in [`Image::positions`]. The code is the same either way.
    pub every_position: bool,
}

/// The ids that a store has for the types of a module.
#[derive(Clone, Debug)]
pub struct StoreIds {
    pub types: PrimaryMap<TypeId, TypeId>,
    /// For each imported function the type that it really has, which may be a subtype of the declared one.
    pub imported_funcs: PrimaryMap<FuncId, TypeId>,
}

/// An address that is known once the image is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// This many bytes from the start of the image.
    Image(u32),
    /// This many bytes into each hosted instance's data. No relocation has it.
    Instance(u32),
    /// The record of the module's import with this position: a `HostFunc`, `FuncRef`, `Table`, `Memory`,
    /// `Slot` or tag.
    Import(u32),
    /// The code of a helper.
    Helper(Helper),
    /// The runtime's `Execution`.
    Execution,
}

/// The loader writes `target`, as eight bytes, at offset `at` of the image.
#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub at: u32,
    pub target: Address,
}

/// A memory that the loader makes.
#[derive(Debug)]
pub struct MemoryPlan {
    /// The offset of its `Memory` record in the image, or in a hosted instance's data.
    pub record: u32,
    /// Whether the code expects it at `FIXED_BASE`, or in a hosted instance at `gs`.
    pub fixed: bool,
    /// Its initial contents: sorted, within its initial size, and no two in the same 4 KiB page.
    pub contents: Vec<Extent>,
}

/// Bytes at an offset in a memory. The offset is a multiple of 4 KiB.
#[derive(Debug)]
pub struct Extent {
    pub offset: u64,
    pub bytes: Vec<u8>,
}

/// The records that an instance can change, of which each thread or hosted instance has a copy. Unless it says
/// otherwise, an offset counts from the start of a copy, where the `ThreadHeader` is.
#[derive(Debug)]
pub struct InstanceData {
    /// The offsets in the image of what a copy starts as. Zeros follow, up to `len`.
    pub template: Range<u32>,
    pub len: u32,
    /// Each `Table` record. Its `base` is the instance's to set.
    pub tables: Vec<u32>,
    pub roots: Vec<Root>,
    /// The words to which the address of the copy must be added. A thread has none.
    pub own_pointers: Vec<u32>,
    /// The `Binding` of a hosted instance's first import, which the others follow.
    pub bindings: u32,
}

/// Where the counters of a training executable are.
#[derive(Clone, Copy, Debug)]
pub struct Counters {
    pub count: u32,
    /// Their offset in the image.
    pub start: u32,
    /// With threads, the offset of each one's own in its data.
    pub in_thread: u32,
}

/// A call from the host: pass `code` to the `Entry` at `entry`. Both are offsets in the image.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub entry: u32,
    pub code: u32,
}

/// An export that the outside can reach.
#[derive(Debug)]
pub struct Export {
    pub name: String,
    /// Its `FuncRef`, `Table`, `Memory`, `Slot` or tag.
    pub record: Address,
    /// How to call it, if it is a function.
    pub call: Option<Call>,
}

/// From `start` to the next step, or to the end of its routine, the code stands for `position`.
#[derive(Clone, Copy, Debug)]
pub struct PositionStep {
    pub start: u32,
    pub position: Position,
}

/// A compiled module. Offsets in the code and offsets in the image are the same thing.
#[derive(Debug)]
pub struct Image {
    /// The start of the image: `code_len` bytes of code, then constants, then jump tables. Never written once
    /// relocated.
    pub text: Vec<u8>,
    pub code_len: u32,
    /// Where the jump tables start. No relocation lies before that.
    pub jump_tables: u32,
    /// The 32-bit displacements in the code that lead to the jump tables or the data, for a loader that moves those.
    pub far_displacements: Vec<u32>,
    /// Where `data` goes: a multiple of 4 KiB, at or past the end of `text`.
    pub data_offset: u32,
    /// The writable part. Zeros follow it up to `len`.
    pub data: Vec<u8>,
    /// The size of the whole image.
    pub len: u32,
    /// Each lies within `text` or `data`.
    pub relocations: Vec<Relocation>,
    pub memories: Vec<MemoryPlan>,
    /// The offset of the `Table` record of each table that the module defines, unless it is in `instance_data`.
    pub tables: Vec<u32>,
    /// It is there if the linkage has threads, or is for hosted instances.
    pub instance_data: Option<InstanceData>,
    pub counters: Counters,
    /// Takes and returns nothing. It applies the initializers that could not be applied at compile
    /// time and runs the start function, so it may trap.
    pub instantiate: Call,
    /// Whether that does anything.
    pub must_instantiate: bool,
    /// In an open world every export; in a closed one, the entry points and the memories.
    pub exports: Vec<Export>,
    pub routines: Vec<Routine>,
    /// For each routine its name, which may come from the module and hold any character.
    pub names: Vec<String>,
    /// Right wherever the code can trap or call.
    pub frames: Vec<FrameStep>,
    /// Right in epilogues too, where only a debugger or a profiler can stop the code.
    pub exact_frames: Vec<FrameStep>,
    /// Right at each *site*, which is an instruction that can trap or call. Glue has none.
    pub sites: Vec<PositionStep>,
    /// Right at every instruction, or empty: see [`Linkage::every_position`].
    pub positions: Vec<PositionStep>,
    pub inlinings: Inlinings,
    pub handlers: Vec<Handler>,
    pub roots: Vec<Root>,
    /// Whether its code can allocate, an exception included.
    pub uses_collector: bool,
    /// Those of the types that its code allocates.
    pub shapes: ShapeTable,
}
