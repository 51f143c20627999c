//! The heap of exceptions that references point at, and its collector.
//!
//! An exception is a chain of equal cells, one for each value of its payload. The collector marks and
//! sweeps, and is conservative: any word that equals a cell's address keeps that cell. So generated code
//! needs no stack maps. It runs once the heap has grown by as much as the last collection had to look at,
//! so its cost per exception is constant.

use core::ops::Range;
use core::{iter, ptr};

use rustix::mm::{self, MapFlags, ProtFlags};

use super::abi::{Ref, Slot, Thrown};

/// The address space for cells, which costs nothing until it is used.
const BYTES: usize = 1 << 30;
const MIN_GROWTH: usize = 4096;
/// Cell 0 is never used, so that its number can end a list.
const END: u32 = 0;
const UNMARKED: u32 = u32::MAX;

#[repr(C)]
struct Cell {
    value: Slot,
    /// Zero if the cell is free.
    tag: usize,
    /// The next of its chain, or of the free cells.
    next: u32,
    /// Once it is marked, the next cell that is still to be traced.
    mark: u32,
}

/// All zeros is an empty heap.
pub struct Heap {
    cells: *mut Cell,
    /// The number of the last cell that has ever been used.
    last: u32,
    free: u32,
    /// How many more cells may be taken before a collection.
    allowance: usize,
}

impl Heap {
    /// Copies `thrown` into the heap. Returns null if there is no room.
    ///
    /// # Safety
    /// `roots` must be readable, and hold every reference that is to stay valid.
    pub unsafe fn store(&mut self, thrown: &Thrown, roots: impl Iterator<Item = Range<usize>>) -> Ref {
        if self.cells.is_null() {
            let (access, flags) =
                (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
            // SAFETY: the mapping is fresh.
            let Ok(cells) = (unsafe { mm::mmap_anonymous(ptr::null_mut(), BYTES, access, flags) }) else {
                return 0;
            };
            self.cells = cells.cast();
        }
        let values = &thrown.payload[..thrown.len.max(1)];
        if self.allowance < values.len() {
            let payload = values.as_ptr_range();
            // SAFETY: the caller vouches for the roots.
            unsafe { self.collect(roots.chain(iter::once(payload.start.addr()..payload.end.addr()))) };
        }
        self.allowance -= values.len();
        let first = values.iter().rev().try_fold(END, |next, &value| {
            let number = self.take()?;
            *self.cell(number) = Cell { value, tag: thrown.tag, next, mark: UNMARKED };
            Some(number)
        });
        first.map_or(0, |first| ptr::from_mut(self.cell(first)).expose_provenance())
    }

    /// Copies the exception that `stored` points at into `thrown`.
    pub fn load(&mut self, stored: Ref, thrown: &mut Thrown) {
        let mut number = self.number_at(stored).unwrap_or(END);
        thrown.len = 0;
        while number != END {
            let cell = self.cell(number);
            (thrown.tag, thrown.payload[thrown.len], number) = (cell.tag, cell.value, cell.next);
            thrown.len += 1;
        }
    }

    fn cell(&mut self, number: u32) -> &mut Cell {
        // SAFETY: no number passes `last`, which stays within the mapping.
        unsafe { &mut *self.cells.add(number as usize) }
    }

    fn number_at(&self, address: usize) -> Option<u32> {
        let offset = address.wrapping_sub(self.cells.addr());
        let number = offset / size_of::<Cell>();
        (offset.is_multiple_of(size_of::<Cell>()) && (1..=self.last as usize).contains(&number))
            .then_some(number as u32)
    }

    fn take(&mut self) -> Option<u32> {
        if self.free != END {
            let next = self.cell(self.free).next;
            return Some(core::mem::replace(&mut self.free, next));
        }
        self.last = Some(self.last + 1).filter(|&last| (last as usize) < BYTES / size_of::<Cell>())?;
        Some(self.last)
    }

    unsafe fn collect(&mut self, roots: impl Iterator<Item = Range<usize>>) {
        let (mut pending, mut work) = (END, 0);
        for address in roots.flat_map(|range| range.step_by(size_of::<Ref>())) {
            // SAFETY: the caller vouches that the roots are readable.
            let word = unsafe { (address as *const usize).read_volatile() };
            self.mark(self.number_at(word), &mut pending);
            work += 1;
        }
        while pending != END {
            let Cell { value, next, mark, .. } = *self.cell(pending);
            pending = mark;
            self.mark(self.number_at(value as usize), &mut pending);
            self.mark(Some(next).filter(|&next| next != END), &mut pending);
            work += 1;
        }

        self.free = END;
        for number in (1..=self.last).rev() {
            let free = self.free;
            let cell = self.cell(number);
            if core::mem::replace(&mut cell.mark, UNMARKED) == UNMARKED {
                (cell.tag, cell.next) = (0, free);
                self.free = number;
            }
        }
        self.allowance = MIN_GROWTH.max(work).max(self.last as usize / 2);
    }

    fn mark(&mut self, number: Option<u32>, pending: &mut u32) {
        let Some(number) = number else { return };
        let cell = self.cell(number);
        if cell.tag != 0 && cell.mark == UNMARKED {
            cell.mark = core::mem::replace(pending, number);
        }
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        if !self.cells.is_null() {
            // SAFETY: the mapping is ours, and references to it go with their store. Failure only leaks it.
            let _ = unsafe { mm::munmap(self.cells.cast(), BYTES) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::abi::MAX_PAYLOAD;

    #[test]
    fn garbage_is_reused_and_what_a_root_reaches_survives() {
        let mut heap = Heap { cells: ptr::null_mut(), last: 0, free: END, allowance: 0 };
        let mut thrown = Thrown { payload: [0; MAX_PAYLOAD], tag: 1, len: 2 };
        let mut store = |values: [Slot; 2], root: &Ref| {
            thrown.payload[..2].copy_from_slice(&values);
            let root = ptr::from_ref(root).expose_provenance();
            // SAFETY: the root is a live word.
            unsafe { heap.store(&thrown, iter::once(root..root + size_of::<Ref>())) }
        };
        let inner = store([7, 8], &0);
        let outer = store([9, inner as Slot], &0);
        (0..100_000).for_each(|_| _ = store([1, 2], &outer));

        assert!((heap.last as usize) < 3 * MIN_GROWTH, "the heap grew to {} cells", heap.last);
        heap.load(outer, &mut thrown);
        heap.load(thrown.payload[1] as Ref, &mut thrown);
        assert_eq!(thrown.payload[..thrown.len], [7, 8]);
    }
}
