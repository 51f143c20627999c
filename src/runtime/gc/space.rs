//! The address space of a heap: which of its lines are in use, and finding a run of free ones.
//!
//! It is one mapping, which costs nothing until it is touched. Objects lie at its start, and the collector's tables
//! after them, each with room for the worst case. So a collection never needs memory that it cannot get.

use core::ops::Range;
use core::ptr;

use rustix::mm::{self, Advice, MapFlags, ProtFlags};

use super::bitmap::{Bitmap, Stack, first_set};
use crate::runtime::abi::Ref;
use crate::runtime::arch::x64::{HUGE_PAGE, SMALL_PAGE, bulk};
use crate::runtime::object::GRANULE;

/// The unit in which memory is handed out, and reclaimed.
pub const LINE: usize = 128;
/// The most runs of lines that are handed out between two collections.
const MAX_RUNS: usize = 1 << 20;
/// What freed memory is filled with under stress. As a reference, it is an address that faults.
const POISON: u8 = 0xd8;

/// Some lines, as addresses.
#[derive(Clone, Copy)]
pub struct Run {
    pub start: usize,
    pub end: usize,
}

pub struct Space {
    mapping: *mut u8,
    mapping_len: usize,
    /// Where objects start, or zero while nothing is mapped.
    base: usize,
    line_count: usize,
    /// The lines from this one on have never been handed out, and so hold zeros.
    fresh: usize,
    /// The lines that old objects lie on.
    occupied: Bitmap,
    pub occupied_bytes: usize,
    /// The lines of `runs`.
    taken: Bitmap,
    /// What has been handed out since the last collection.
    pub runs: Stack<Run>,
    /// For each power of two, where the search for about that many lines goes on.
    cursors: [usize; usize::BITS as usize],

    /// The first granule of each old object.
    pub marked: Bitmap,
    /// The granules that a root may point at. It is clear between collections.
    pub candidates: Bitmap,
    /// The objects that have been marked, and are still to be scanned.
    pub pending: Stack<Ref>,
    /// The start of the remembered set, which has room for every object.
    pub remembered: *mut Ref,
}

impl Space {
    pub const UNMAPPED: Space = Space {
        mapping: ptr::null_mut(),
        mapping_len: 0,
        base: 0,
        line_count: 0,
        fresh: 0,
        occupied: Bitmap::EMPTY,
        occupied_bytes: 0,
        taken: Bitmap::EMPTY,
        runs: Stack::EMPTY,
        cursors: [0; _],
        marked: Bitmap::EMPTY,
        candidates: Bitmap::EMPTY,
        pending: Stack::EMPTY,
        remembered: ptr::null_mut(),
    };

    /// Reserves room for `limit` bytes of objects.
    pub fn map(limit: usize) -> Option<Space> {
        let (line_count, granules) = (limit / LINE, limit / GRANULE);
        let (line_map, granule_map) = (Bitmap::bytes_for(line_count), Bitmap::bytes_for(granules));
        let references = granules * size_of::<Ref>();
        let runs = MAX_RUNS * size_of::<Run>();
        let sizes = [limit, line_map, line_map, runs, granule_map, granule_map, references, references];
        let sizes = sizes.map(|bytes| bytes.next_multiple_of(SMALL_PAGE));
        let mapping_len = HUGE_PAGE + sizes.iter().sum::<usize>();

        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
        // SAFETY: the mapping is fresh.
        let mapping: *mut u8 =
            unsafe { mm::mmap_anonymous(ptr::null_mut(), mapping_len, access, flags) }.ok()?.cast();
        let base = mapping.expose_provenance().next_multiple_of(HUGE_PAGE);
        let mut next = base;
        let [objects, occupied, taken, runs, marked, candidates, pending, remembered] = sizes.map(|bytes| {
            next += bytes;
            mapping.with_addr(next - bytes)
        });
        // SAFETY: the parts of the mapping are apart, each is aligned to a page, and each has the size that it needs.
        // Advice changes no contents.
        unsafe {
            // A program that allocates little should not have to clear a huge page.
            if limit > HUGE_PAGE {
                let _ = mm::madvise(objects.add(HUGE_PAGE).cast(), limit - HUGE_PAGE, Advice::LinuxHugepage);
            }
            Some(Space {
                mapping,
                mapping_len,
                base,
                line_count,
                fresh: 0,
                occupied: Bitmap::new(occupied, line_count),
                occupied_bytes: 0,
                taken: Bitmap::new(taken, line_count),
                runs: Stack::new(runs, MAX_RUNS),
                cursors: [0; _],
                marked: Bitmap::new(marked, granules),
                candidates: Bitmap::new(candidates, granules),
                pending: Stack::new(pending, granules),
                remembered: remembered.cast(),
            })
        }
    }

    pub fn is_mapped(&self) -> bool {
        self.base != 0
    }

    /// The granule that `word` is the address of, if that could be where an object of this heap starts.
    #[inline(always)]
    pub fn granule_at(&self, word: usize) -> Option<usize> {
        // Any tag ends up in the top bits.
        let granule = word.wrapping_sub(self.base).rotate_right(GRANULE.ilog2());
        if granule < self.fresh * (LINE / GRANULE) { Some(granule) } else { None }
    }

    /// The granule at an address within the heap.
    #[inline(always)]
    pub fn granule(&self, address: usize) -> usize {
        (address - self.base) / GRANULE
    }

    /// Makes the object of `bytes` at `address` old. It is marked already.
    #[inline(always)]
    pub fn occupy(&mut self, address: usize, bytes: usize) {
        let offset = address - self.base;
        self.occupied_bytes +=
            self.occupied.insert_range(offset / LINE..(offset + bytes).div_ceil(LINE)) * LINE;
    }

    /// Hands out free lines, as many in a row as there are up to `most` bytes, but at least `least`. They hold zeros.
    #[inline(never)]
    #[cfg_attr(stub, unsafe(link_section = ".collector"))]
    pub fn take(&mut self, least: usize, most: usize) -> Option<Run> {
        let least = least.div_ceil(LINE);
        if least > self.line_count || self.runs.is_full() {
            return None;
        }
        let class = least.ilog2() as usize;
        let Some(lines) = self.find_free(self.cursors[class], least, least.max(most / LINE)) else {
            self.cursors[class] = self.line_count;
            return None;
        };
        self.cursors[class] = lines.end;
        self.fill(lines.start..lines.end.min(self.fresh), 0);
        self.fresh = self.fresh.max(lines.end);
        let run = Run { start: self.base + lines.start * LINE, end: self.base + lines.end * LINE };
        self.taken.insert_range(lines);
        self.runs.push(run);
        Some(run)
    }

    /// The first run of at least `least` free lines from `start` on, cut off at `most`.
    #[inline(never)]
    #[cfg_attr(stub, unsafe(link_section = ".collector"))]
    fn find_free(&self, mut start: usize, least: usize, most: usize) -> Option<Range<usize>> {
        let used = |index| self.occupied.word(index) | self.taken.word(index);
        while start + least <= self.line_count {
            start = first_set(start..self.line_count, |index| !used(index));
            let end = first_set(start..self.line_count.min(start + most), used);
            if end - start >= least {
                return Some(start..end);
            }
            start = end;
        }
        None
    }

    /// Frees every line that has been handed out, unless an old object now lies on it.
    pub fn reclaim_runs(&mut self, poisons: bool) {
        let mut lowest = self.line_count;
        while let Some(Run { start, end }) = self.runs.pop() {
            let lines = (start - self.base) / LINE..(end - self.base) / LINE;
            lowest = lowest.min(lines.start);
            self.taken.remove_range(lines.clone());
            if poisons {
                self.poison(lines);
            }
        }
        for cursor in &mut self.cursors {
            *cursor = lowest.min(*cursor);
        }
    }

    /// Forgets every old object, so that marking can find out which are still live.
    pub fn clear_marks(&mut self) {
        self.marked.remove_range(0..self.fresh * (LINE / GRANULE));
        self.occupied.remove_range(0..self.fresh);
        self.occupied_bytes = 0;
        self.cursors = [0; _];
    }

    /// Gives the free memory back to the system, but for the first `kept` bytes, which will soon be used again.
    pub fn release_free(&mut self, kept: usize) {
        const PAGE_LINES: usize = HUGE_PAGE / LINE;
        let mut kept = kept / LINE;
        let mut start = 0;
        while start < self.fresh
            && let Some(free) = self.find_free(start, 1, self.fresh - start)
        {
            start = free.end;
            let unwanted = free.start + kept.min(free.len());
            kept -= unwanted - free.start;
            let first = unwanted.next_multiple_of(PAGE_LINES);
            let is_last = free.end >= self.fresh;
            let end = if is_last { self.fresh } else { free.end - free.end % PAGE_LINES };
            if first < end && self.discard(first..end) && is_last {
                self.fresh = first;
            }
        }
    }

    /// Returns whether the lines, which start on a page, now hold zeros and take no memory.
    fn discard(&mut self, lines: Range<usize>) -> bool {
        let start = self.mapping.with_addr(self.base + lines.start * LINE);
        // SAFETY: no object lies on these lines, nor on the rest of their last page.
        unsafe { mm::madvise(start.cast(), lines.len() * LINE, Advice::LinuxDontNeed) }.is_ok()
    }

    pub fn poison_all_free(&mut self) {
        self.poison(0..self.fresh);
    }

    #[cfg_attr(stub, unsafe(link_section = ".collector"))]
    fn poison(&mut self, lines: Range<usize>) {
        for line in lines {
            if !self.occupied.contains(line) {
                self.fill(line..line + 1, POISON);
            }
        }
    }

    #[inline(always)]
    fn fill(&mut self, lines: Range<usize>, byte: u8) {
        let start = self.mapping.with_addr(self.base + lines.start * LINE);
        // SAFETY: the lines are free, and within the mapping.
        unsafe { bulk::fill(start, byte.into(), lines.len() * LINE) };
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        if self.is_mapped() {
            // SAFETY: the mapping is ours, and references into it go with their store. Failure only leaks it.
            let _ = unsafe { mm::munmap(self.mapping.cast(), self.mapping_len) };
        }
    }
}
