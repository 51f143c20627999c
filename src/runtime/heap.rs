//! The heap of exceptions that references point at, and its collector.
//!
//! An exception is a chain of equal cells, one for each value of its payload. The collector marks and
//! sweeps, and is conservative: any word that equals a cell's address keeps that cell. So generated code
//! needs no stack maps. It runs once the heap has grown by as much as the last collection had to look at,
//! so its cost per exception is constant.

use core::ops::Range;
use core::{mem, ptr, slice};

use rustix::mm::{self, MapFlags, ProtFlags};

use super::abi::{Ref, Slot, Thrown};
use super::arch::x64::load_word;

/// The address space for cells, which costs nothing until it is used.
const BYTES: usize = 1 << 30;
const CAPACITY: usize = BYTES / size_of::<Cell>();
/// The fewest cells that are taken between two collections.
const MIN_GROWTH: usize = 4096;

/// A cell's position in the heap.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
struct CellId(u32);

impl CellId {
    /// Ends a list. Cell 0 is never used.
    const END: CellId = CellId(0);
    /// In a cell's `mark`: the collector has not reached it.
    const UNMARKED: CellId = CellId(u32::MAX);
}

#[repr(C)]
struct Cell {
    value: Slot,
    /// Zero if the cell is free.
    tag: usize,
    /// The next of its chain, or of the free cells.
    next: CellId,
    /// Once it is marked, the next cell that is still to be traced.
    mark: CellId,
}

pub struct Heap {
    /// Null until the first exception is stored, and then a mapping of `CAPACITY` cells.
    cells: *mut Cell,
    /// The last cell that has ever been used.
    last: CellId,
    free: CellId,
    /// How many more cells may be taken before a collection.
    allowance: usize,
}

impl Heap {
    pub const fn new() -> Heap {
        Heap { cells: ptr::null_mut(), last: CellId::END, free: CellId::END, allowance: 0 }
    }

    /// Copies `thrown` into the heap. Returns null if there is no room. An exception that neither `roots` nor
    /// `thrown` can reach may be freed.
    ///
    /// # Safety
    /// The addresses in `roots` must be readable.
    pub unsafe fn store(&mut self, thrown: &Thrown, roots: impl Iterator<Item = Range<usize>>) -> Ref {
        if self.cells.is_null() {
            let access = ProtFlags::READ | ProtFlags::WRITE;
            let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
            // SAFETY: the mapping is fresh.
            match unsafe { mm::mmap_anonymous(ptr::null_mut(), BYTES, access, flags) } {
                Ok(cells) => self.cells = cells.cast(),
                Err(_) => return 0,
            }
        }
        // An exception with no payload still needs a cell for its tag.
        let values = &thrown.payload[..thrown.len.max(1)];
        if self.allowance < values.len() {
            let root_words = roots.flat_map(|range| range.step_by(size_of::<Ref>()));
            // SAFETY: the caller vouches that the roots are readable.
            let root_words = root_words.map(|address| unsafe { load_word(address) });
            self.collect(root_words.chain(values.iter().map(|&value| value as usize)));
        }
        self.allowance -= values.len();

        let mut first = CellId::END;
        for &value in values.iter().rev() {
            let Some(id) = self.take() else { return 0 };
            *self.cell(id) = Cell { value, tag: thrown.tag, next: first, mark: CellId::UNMARKED };
            first = id;
        }
        ptr::from_mut(self.cell(first)).addr()
    }

    /// Copies the exception that `stored` points at into `thrown`.
    pub fn load(&mut self, stored: Ref, thrown: &mut Thrown) {
        let mut id = self.cell_at(stored).unwrap_or(CellId::END);
        thrown.len = 0;
        while id != CellId::END {
            let cell = self.cell(id);
            thrown.tag = cell.tag;
            thrown.payload[thrown.len] = cell.value;
            thrown.len += 1;
            id = cell.next;
        }
    }

    fn cell(&mut self, id: CellId) -> &mut Cell {
        assert!(!self.cells.is_null());
        // SAFETY: the mapping is ours and holds this many cells, for which any bits are valid.
        let cells = unsafe { slice::from_raw_parts_mut(self.cells, CAPACITY) };
        &mut cells[id.0 as usize]
    }

    /// The cell that starts at `address`, if one does and has ever been used.
    fn cell_at(&self, address: usize) -> Option<CellId> {
        let offset = address.wrapping_sub(self.cells.addr());
        let position = offset / size_of::<Cell>();
        if !offset.is_multiple_of(size_of::<Cell>()) || position == 0 || position > self.last.0 as usize {
            return None;
        }
        Some(CellId(position as u32))
    }

    /// A cell from the free list, or else a new one.
    fn take(&mut self) -> Option<CellId> {
        if self.free != CellId::END {
            let next = self.cell(self.free).next;
            return Some(mem::replace(&mut self.free, next));
        }
        if self.last.0 as usize + 1 == CAPACITY {
            return None;
        }
        self.last.0 += 1;
        Some(self.last)
    }

    /// Frees every cell that no word of `roots` leads to.
    fn collect(&mut self, roots: impl Iterator<Item = usize>) {
        // The cells that are marked and not yet traced, listed through their `mark` fields.
        let mut pending = CellId::END;
        let mut work = 0;
        for word in roots {
            if let Some(id) = self.cell_at(word) {
                self.mark(id, &mut pending);
            }
            work += 1;
        }
        while pending != CellId::END {
            let Cell { value, next, mark, .. } = *self.cell(pending);
            pending = mark;
            if let Some(id) = self.cell_at(value as usize) {
                self.mark(id, &mut pending);
            }
            if next != CellId::END {
                self.mark(next, &mut pending);
            }
            work += 1;
        }
        self.sweep();
        self.allowance = MIN_GROWTH.max(work).max(self.last.0 as usize / 2);
    }

    fn mark(&mut self, id: CellId, pending: &mut CellId) {
        let cell = self.cell(id);
        if cell.tag != 0 && cell.mark == CellId::UNMARKED {
            cell.mark = mem::replace(pending, id);
        }
    }

    /// Makes the free list of the cells that are not marked, lowest first, and clears the marks.
    fn sweep(&mut self) {
        let mut free = CellId::END;
        for id in (1..=self.last.0).rev().map(CellId) {
            let cell = self.cell(id);
            if cell.mark == CellId::UNMARKED {
                cell.tag = 0;
                cell.next = free;
                free = id;
            }
            cell.mark = CellId::UNMARKED;
        }
        self.free = free;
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
    use core::iter;

    use super::*;
    use crate::runtime::abi::MAX_PAYLOAD;

    #[test]
    fn garbage_is_reused_and_what_a_root_reaches_survives() {
        let mut heap = Heap::new();
        let mut thrown = Thrown { payload: [0; MAX_PAYLOAD], tag: 1, len: 2 };
        let mut store = |values: [Slot; 2], root: &Ref| {
            thrown.payload[..2].copy_from_slice(&values);
            let root = ptr::from_ref(root).expose_provenance();
            // SAFETY: the root is a live word.
            unsafe { heap.store(&thrown, iter::once(root..root + size_of::<Ref>())) }
        };
        let inner = store([7, 8], &0);
        let outer = store([9, inner as Slot], &0);
        for _ in 0..100_000 {
            store([1, 2], &outer);
        }

        assert!((heap.last.0 as usize) < 3 * MIN_GROWTH, "the heap grew to {} cells", heap.last.0);
        heap.load(outer, &mut thrown);
        heap.load(thrown.payload[1] as Ref, &mut thrown);
        assert_eq!(thrown.payload[..thrown.len], [7, 8]);
    }
}
