//! Placing an [`Image`] and its memories in this process.

use std::{ptr, slice};

use anyhow::{Context, Result};
use memmap2::{MmapMut, MmapRaw};
use rustc_hash::FxHashMap;
use rustix::mm::{self, MprotectFlags};

use crate::codegen::{Address, Call, Image, MemoryPlan};
use crate::debug::{Sites, Source};
use crate::runtime::abi::{FrameStep, Handler, Memory, PAGE_SIZE, Root, Routine, Table, reserved_len};
use crate::runtime::execution::Execution;
use crate::runtime::memory::{MemoryError, Placement};
use crate::runtime::unwind::{CodeMap, LoadedImage, Stopped};

/// The address space of one memory.
pub struct Reservation(Memory);

impl Reservation {
    /// The space at the fixed address, if it can be had. It suits any memory with 32-bit addresses.
    pub fn fixed() -> Option<Reservation> {
        Reservation::new(Placement::Fixed, 0).ok()
    }

    fn new(placement: Placement, max_len: u64) -> Result<Reservation, MemoryError> {
        let mut empty = Memory { base: ptr::null_mut(), len: 0.into(), max_len };
        empty.reserve(placement)?;
        Ok(Reservation(empty))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the space was reserved, and outlives the code that uses it.
        unsafe { self.0.release() };
    }
}

/// An image that is ready to be called.
pub struct Loaded {
    mapping: MmapRaw,
    code_len: usize,
    memories: Vec<LoadedMemory>,
    /// The records of its tables, which are in `mapping`.
    tables: Vec<*mut Table>,
    routines: Vec<Routine>,
    sites: Sites,
    frame_steps: Vec<FrameStep>,
    handlers: Vec<Handler>,
    roots: Vec<Root>,
    pub exports: FxHashMap<String, LoadedExport>,
}

struct LoadedMemory {
    /// It is in the image's mapping.
    record: *const Memory,
    space: Reservation,
}

#[derive(Clone, Copy)]
pub struct LoadedExport {
    /// Its `FuncRef`, `Table`, `Memory`, `Slot` or tag.
    pub record: *const u8,
    /// How to call it, if it is a function.
    pub call: Option<Call>,
}

impl Loaded {
    /// Loads `image`, given the record of each import and, if its code needs that, the `fixed` address.
    pub fn new(
        image: Image,
        source: &Source,
        imports: &[*const u8],
        execution: *mut Execution,
        mut fixed: Option<Reservation>,
    ) -> Result<Loaded> {
        let sites = Sites::new(&image, source);
        let mut bytes = MmapMut::map_anon(image.len as usize).context("cannot map the compiled module")?;
        let start = bytes.as_ptr();
        let resolve = |address| match address {
            Address::Image(offset) => start.wrapping_add(offset as usize),
            Address::Import(index) => imports[index as usize],
            Address::Helper(helper) => helper.address(),
            Address::Execution => execution.cast(),
            Address::Instance(_) => unreachable!("an instance of a store has its records in its image"),
        };
        let mut write = |at: u32, part: &[u8]| bytes[at as usize..][..part.len()].copy_from_slice(part);
        write(0, &image.text);
        write(image.data_offset, &image.data);
        for relocation in &image.relocations {
            write(relocation.at, &resolve(relocation.target).expose_provenance().to_le_bytes());
        }
        let mapping = MmapRaw::from(bytes);
        // The collector finds the records of tables by their addresses.
        mapping.as_ptr().expose_provenance();
        let executable = MprotectFlags::READ | MprotectFlags::EXEC;
        // SAFETY: the range is the start of our own mapping, and is not written again.
        unsafe { mm::mprotect(mapping.as_mut_ptr().cast(), image.data_offset as usize, executable) }
            .context("cannot make the compiled module executable")?;
        let record_at = |offset: u32| mapping.as_mut_ptr().wrapping_add(offset as usize);

        let mut memories = vec![];
        for plan in &image.memories {
            let record = record_at(plan.record).cast::<Memory>();
            // SAFETY: the plan gives the place of its record in the writable part of the image.
            let memory = unsafe { &mut *record };
            let space = if plan.fixed {
                fixed.take().expect("fixed addressing is asked for only with the reservation in hand")
            } else {
                Reservation::new(Placement::Anywhere, memory.max_len)?
            };
            initialize(memory, plan, &space)?;
            memories.push(LoadedMemory { record, space });
        }
        let mut exports = FxHashMap::default();
        for export in image.exports {
            exports.insert(export.name, LoadedExport { record: resolve(export.record), call: export.call });
        }
        Ok(Loaded {
            code_len: image.code_len as usize,
            memories,
            tables: image.tables.iter().map(|&record| record_at(record).cast()).collect(),
            routines: image.routines,
            sites,
            frame_steps: image.frames,
            handlers: image.handlers,
            roots: image.roots,
            exports,
            mapping,
        })
    }

    pub fn address(&self, offset: u32) -> *const u8 {
        self.mapping.as_ptr().wrapping_add(offset as usize)
    }

    pub fn code_map(&self) -> CodeMap<'_> {
        // SAFETY: the code is the start of the mapping, and never changes.
        let code = unsafe { slice::from_raw_parts(self.mapping.as_ptr(), self.code_len) };
        CodeMap { code, routines: &self.routines, frame_steps: &self.frame_steps }
    }

    pub fn loaded_image(&self) -> LoadedImage<'_> {
        let base = self.mapping.as_ptr().addr();
        LoadedImage {
            map: self.code_map(),
            handlers: &self.handlers,
            roots: &self.roots,
            roots_base: base,
            tags_base: base,
        }
    }

    /// The lines of a backtrace for the frame at `pc`, innermost first.
    pub fn describe_frame(&self, pc: usize, stopped: Stopped) -> Vec<String> {
        let Some(site) = self.code_map().site(pc, stopped) else { return vec![] };
        let table = self.sites.table();
        table.calls_at(site).map(|call| table.display(call).to_string()).collect()
    }

    /// Whether an access to one of its memories can touch `address`.
    pub fn covers(&self, address: usize) -> bool {
        self.memories.iter().any(|memory| memory.space.0.covers(address))
    }

    /// Gives huge pages to the parts of its memories that have become dense, and returns whether any had.
    ///
    /// # Safety
    /// Nothing else may be using the memories.
    pub unsafe fn survey_memories(&self) -> bool {
        let mut found_dense = false;
        for memory in &self.memories {
            // SAFETY: the record is that of a reserved memory, and the caller vouches for the rest.
            found_dense |= unsafe { (*memory.record).survey() };
        }
        found_dense
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        for &table in &self.tables {
            // SAFETY: the record is in the writable part of the image, and goes with it.
            unsafe { (*table).release() };
        }
    }
}

/// Gives the memory its place in `space`, its initial size and its initial contents.
fn initialize(memory: &mut Memory, plan: &MemoryPlan, space: &Reservation) -> Result<(), MemoryError> {
    assert_eq!(reserved_len(memory.max_len), reserved_len(space.0.max_len));
    let initial_len = memory.size();
    memory.base = space.0.base;
    memory.len = 0.into();
    // SAFETY: the space is reserved for such a memory and not yet in use, and growth makes `len` bytes of it
    // accessible.
    let bytes = unsafe {
        memory.grow(initial_len / PAGE_SIZE).ok_or(MemoryError::Allocation(initial_len))?;
        slice::from_raw_parts_mut(memory.base, memory.size() as usize)
    };
    for extent in &plan.contents {
        bytes[extent.offset as usize..][..extent.bytes.len()].copy_from_slice(&extent.bytes);
    }
    Ok(())
}
