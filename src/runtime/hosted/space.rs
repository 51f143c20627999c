//! The address space of an instance. It is one mapping, so that to make and drop one takes few system calls.
//!
//! ```text
//!                                                                                 gs
//! | guard | reserve | stack | DescriptorTable | Execution | Instance | records | Control | memory 0 |
//! ```
//!
//! Generated code stays out of the *reserve*, so a host function always has that much stack. The parts are in such
//! an order that a new instance of a typical module has touched only the one page below `gs`.

use core::ffi::c_void;
use core::ops::Range;
use core::ptr;

use rustix::fd::BorrowedFd;
use rustix::io::Result;
use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};

use super::plan::{Blueprint, MemoryPlan};
use crate::runtime::abi::{MAX_UNCHECKED_FRAME, Memory, STACK_GUARD};
use crate::runtime::arch::x64::{SMALL_PAGE, bulk};
use crate::runtime::huge_pages;

/// A megabyte for the host, and room for the few frames that are not checked for.
pub const STACK_RESERVE: usize = (1 << 20) + 4 * MAX_UNCHECKED_FRAME as usize;

/// How many extents of one memory are mapped. A process may have only so many mappings.
const MAX_MAPPED_EXTENTS: usize = 4;

pub struct Space {
    start: *mut c_void,
    len: usize,
    /// What `gs` is to hold.
    pub(super) base: *mut u8,
    /// How many bytes are accessible below that, and from there on.
    below: usize,
    above: usize,
}

// SAFETY: it owns its mapping, as a `Box` would.
unsafe impl Send for Space {}

impl Space {
    /// Maps a guard, and then `below` bytes of zeros. The reservation of `memory` follows, if there is one.
    pub(super) fn new(below: usize, memory: Option<&Memory>) -> Result<Space> {
        let (guard, below) = (STACK_GUARD as usize, below.next_multiple_of(SMALL_PAGE));
        let len = guard + below + memory.map_or(0, Memory::mapped_len);
        let above = memory.map_or(0, Memory::size) as usize;
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the mapping is fresh, and only a part of it is opened.
        unsafe {
            let start = mm::mmap_anonymous(ptr::null_mut(), len, ProtFlags::empty(), flags)?;
            // The collector finds records by their addresses.
            start.expose_provenance();
            let space = Space { start, len, base: start.add(guard + below).cast(), below, above };
            huge_pages::withhold(ptr::slice_from_raw_parts(start.cast(), len));
            mm::mprotect(start.add(guard), below + above, MprotectFlags::READ | MprotectFlags::WRITE)?;
            Ok(space)
        }
    }

    /// Whether [`Space::new`] would give one of this size for `below`.
    pub(super) fn has_room(&self, below: usize) -> bool {
        self.below == below.next_multiple_of(SMALL_PAGE)
    }

    /// Makes it all zeros again, but for the extents that [`fill`] has mapped, which get their first contents back.
    ///
    /// # Safety
    /// Nothing in it may be in use, and its memory must not have grown.
    pub(super) unsafe fn clear(&self) -> Result<()> {
        // SAFETY: the three ranges are the accessible ones. The page that every instance touches stays resident.
        unsafe {
            mm::madvise(self.base.sub(self.below).cast(), self.below - SMALL_PAGE, Advice::LinuxDontNeed)?;
            self.base.sub(SMALL_PAGE).write_bytes(0, SMALL_PAGE);
            mm::madvise(self.base.cast(), self.above, Advice::LinuxDontNeed)
        }
    }

    /// The addresses from the guard up to `top`.
    pub(super) fn stack(&self, top: usize) -> Range<usize> {
        self.start.addr() + STACK_GUARD as usize..top
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and its instance is gone. Failure only leaks it.
        let _ = unsafe { mm::munmap(self.start, self.len) };
    }
}

/// Gives a memory its initial contents. The large parts are copied only as they are written. If the memory
/// `is_reused`, those are there already.
///
/// # Safety
/// `plan` must be of `blueprint`, and `memory` must be reserved for it and not yet in use.
pub unsafe fn fill(memory: &Memory, plan: &MemoryPlan, blueprint: &Blueprint, is_reused: bool) -> Result<()> {
    let mut mapped = 0;
    for extent in blueprint.list(plan.contents) {
        let (to, len) = (memory.base.wrapping_add(extent.offset as usize), extent.len as usize);
        // SAFETY: the extent lies within both the memory and the contents, and the file is the blueprint's.
        unsafe {
            if blueprint.contents_file >= 0 && extent.is_worth_mapping() && mapped < MAX_MAPPED_EXTENTS {
                let file = BorrowedFd::borrow_raw(blueprint.contents_file);
                let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
                if !is_reused {
                    mm::mmap(to.cast(), len, ProtFlags::READ | ProtFlags::WRITE, flags, file, extent.source)?;
                }
                mapped += 1;
            } else {
                bulk::copy(to, blueprint.contents.add(extent.source as usize), len);
            }
        }
    }
    Ok(())
}
