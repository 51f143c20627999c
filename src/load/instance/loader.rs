//! Placing an [`Image`] and its memories in this process.

use std::{ptr, slice};

use anyhow::{Context, Result};
use memmap2::{MmapMut, MmapRaw};
use rustc_hash::FxHashMap;
use rustix::mm::{self, MprotectFlags};

use crate::codegen::{Address, Call, Image, MemoryPlan};
use crate::runtime::abi::{FrameStep, Handler, Memory, PAGE_SIZE, Root, Routine, Table};
use crate::runtime::exceptions::{Exceptions, Unwindable};
use crate::runtime::unwind::CodeMap;

/// The address space of one memory.
pub struct Reservation(Memory);

impl Reservation {
    /// The space at the fixed address, if it is free.
    pub fn fixed() -> Option<Reservation> {
        Reservation::new(true, 0).ok()
    }

    fn new(fixed: bool, max_len: u64) -> Result<Reservation> {
        let mut empty = Memory { base: ptr::null_mut(), len: 0, max_len };
        empty.reserve(fixed).context("cannot reserve address space for a memory")?;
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
    memories: Vec<Reservation>,
    /// The offsets of its tables' records.
    tables: Vec<u32>,
    routines: Vec<Routine>,
    names: Vec<String>,
    frames: Vec<FrameStep>,
    handlers: Vec<Handler>,
    roots: Vec<Root>,
    /// By name, the record of each export and how to call it.
    pub exports: FxHashMap<String, (*const u8, Option<Call>)>,
}

impl Loaded {
    /// Loads `image`, given the record of each import and, if its code needs that, the `fixed` address.
    pub fn new(
        image: Image,
        imports: &[*const u8],
        exceptions: *mut Exceptions,
        mut fixed: Option<Reservation>,
    ) -> Result<Loaded> {
        let mut bytes = MmapMut::map_anon(image.len as usize).context("cannot map the compiled module")?;
        let start = bytes.as_ptr();
        let resolve = |address| match address {
            Address::Image(offset) => start.wrapping_add(offset as usize),
            Address::Import(index) => imports[index as usize],
            Address::Helper(helper) => helper.address(),
            Address::Exceptions => exceptions.cast(),
        };
        let mut write = |at: u32, part: &[u8]| bytes[at as usize..][..part.len()].copy_from_slice(part);
        write(0, &image.text);
        write(image.data_offset, &image.data);
        for relocation in &image.relocations {
            write(relocation.at, &resolve(relocation.target).expose_provenance().to_le_bytes());
        }
        let mapping = MmapRaw::from(bytes);
        let executable = MprotectFlags::READ | MprotectFlags::EXEC;
        // SAFETY: the range is the start of our own mapping, and is not written again.
        unsafe { mm::mprotect(mapping.as_mut_ptr().cast(), image.data_offset as usize, executable) }
            .context("cannot make the compiled module executable")?;

        let memories = image.memories.iter().map(|plan| {
            // SAFETY: the plan gives the place of its record in the writable part of the image.
            let record: &mut Memory = unsafe { &mut *mapping.as_mut_ptr().add(plan.record as usize).cast() };
            let space = if plan.fixed {
                fixed.take().expect("fixed addressing is asked for only with the reservation in hand")
            } else {
                Reservation::new(false, record.max_len)?
            };
            fill(record, plan, &space)?;
            Ok(space)
        });
        let memories = memories.collect::<Result<_>>()?;
        let exports = image.exports.into_iter().map(|it| (it.name, (resolve(it.record), it.call))).collect();
        let Image { code_len, tables, routines, names, frames, handlers, roots, .. } = image;
        Ok(Loaded {
            mapping,
            code_len: code_len as usize,
            memories,
            tables,
            routines,
            names,
            frames,
            handlers,
            roots,
            exports,
        })
    }

    pub fn address(&self, offset: u32) -> *const u8 {
        self.mapping.as_ptr().wrapping_add(offset as usize)
    }

    pub fn code_map(&self) -> CodeMap<'_> {
        // SAFETY: the code is the start of the mapping, and never changes.
        let code = unsafe { slice::from_raw_parts(self.mapping.as_ptr(), self.code_len) };
        CodeMap { code, routines: &self.routines, frames: &self.frames }
    }

    pub fn unwindable(&self) -> Unwindable<'_> {
        Unwindable { map: self.code_map(), handlers: &self.handlers, roots: &self.roots }
    }

    /// The name of the module's function that holds `pc`.
    pub fn function_at(&self, pc: usize) -> Option<&str> {
        let routine = self.code_map().routine_at(pc)?;
        (self.routines[routine].index != Routine::GLUE).then(|| &*self.names[routine])
    }

    /// Whether an access to one of its memories can touch `address`.
    pub fn covers(&self, address: usize) -> bool {
        self.memories.iter().any(|space| space.0.covers(address))
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        for &record in &self.tables {
            // SAFETY: the record is in the writable part of the image, and goes with it.
            unsafe { (*self.mapping.as_mut_ptr().add(record as usize).cast::<Table>()).release() };
        }
    }
}

/// Gives the memory its place in `space`, its initial size and its initial contents.
fn fill(memory: &mut Memory, plan: &MemoryPlan, space: &Reservation) -> Result<()> {
    let pages = memory.len / PAGE_SIZE;
    (memory.base, memory.len) = (space.0.base, 0);
    // SAFETY: the space is reserved and not yet in use, and growth makes `len` bytes of it accessible.
    let bytes = unsafe {
        memory.grow(pages).with_context(|| format!("cannot allocate a memory of {pages} pages"))?;
        slice::from_raw_parts_mut(memory.base, memory.len as usize)
    };
    for extent in &plan.contents {
        bytes[extent.offset as usize..][..extent.bytes.len()].copy_from_slice(&extent.bytes);
    }
    Ok(())
}
