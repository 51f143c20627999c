//! Giving huge pages to the parts of a linear memory that are densely used, and to no others.
//!
//! Huge pages save misses in the TLB, but one byte written to each would make a whole memory resident. So a
//! memory starts with small pages, and is *surveyed* as it grows and from time to time as it is used. A
//! survey samples each *chunk*, the aligned range that one huge page would back, and has the kernel merge
//! the small pages of a chunk that is dense.
//!
//! By then the program has paid for 512 small faults and a copy, which can be a fifth of a short run. So some
//! chunks get a huge page *ahead* of their use: those that a modest growth has added, since an allocator asks
//! for what it means to use, and those that follow a chunk that has just become dense.
//!
//! ```text
//! before   huge huge dense dense half  empty empty empty empty empty
//! after    huge huge huge  huge  ahead ahead ahead ahead empty empty
//! ```
//!
//! That is a guess, and *credit* bounds what it can waste. A chunk ahead costs one, and gives it back once it is
//! found dense. Each dense chunk earns one, as does each chunk's worth of an executable's data, and there is a small
//! allowance to start with. A memory that neither grows modestly nor has a dense chunk gets no huge page at all.
//!
//! The kernel's page map says which small pages have been written. Without `/proc`, a page counts as written if it
//! is not all zeros. `mincore` would count pages that were only read, which cost nothing, and systemd's usual filter
//! kills a service that calls it.
//!
//! All of this is advice. It changes no byte and no permission, and the kernel is free to refuse it. So other
//! threads may use the memory meanwhile.

use core::ops::Range;
use core::time::Duration;

use linux_raw_sys::general::{__NR_madvise, MADV_COLLAPSE, MADV_HUGEPAGE, MADV_NOHUGEPAGE};
use rustix::fd::OwnedFd;
use rustix::fs::{self, Mode, OFlags};

use super::abi::MAX_MEMORY_LEN;
use super::arch::x64::{HUGE_PAGE, SMALL_PAGE, load_word, syscall};

/// How long a program runs before its first survey, and after one that found a dense chunk.
pub const SHORTEST_PERIOD: Duration = Duration::from_millis(2);
/// With this period, surveys that find nothing take about a thousandth of the time.
const LONGEST_PERIOD: Duration = Duration::from_millis(64);

/// How many of a chunk's small pages are sampled, and how many of those may be unused in a dense chunk.
const SAMPLES: usize = 16;
const MAX_UNUSED_SAMPLES: usize = 4;
/// The small pages from one sample to the next. It is odd so that data with a stride of a power of two does
/// not fall on every sample.
const SAMPLE_STRIDE: usize = HUGE_PAGE / SMALL_PAGE / SAMPLES + 1;

/// A survey stops after this many sparse chunks, which keeps it to some tens of microseconds.
const MAX_SPARSE_CHUNKS: usize = 16;
/// How far from a dense chunk others get huge pages ahead of their use.
const MAX_CHUNKS_AHEAD: usize = 64;
/// The credit that every memory starts with.
const ALLOWANCE: usize = 12;
/// A growth by more chunks than this may only be a reservation.
const MAX_MODEST_GROWTH: usize = 32;
/// Sampling an untouched chunk costs a page table. So past this many, only a chunk that follows a dense one
/// is sampled.
const MAX_SEARCHED_CHUNKS: usize = (4 << 30) / HUGE_PAGE;

/// What earlier surveys of one memory have found. All zeros is the start.
#[repr(C)]
pub struct Surveys {
    /// The chunk at which the next survey starts.
    next: usize,
    /// The credit that has been earned, beyond the allowance.
    earned: usize,
    /// How many chunks are ahead.
    spent: usize,
    states: [Chunk; MAX_MEMORY_LEN as usize / HUGE_PAGE],
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Chunk {
    Small = 0,
    /// A modest growth has added it, and it waits for credit.
    Wanted,
    /// It gets a huge page if it is touched.
    Ahead,
    Dense,
}

impl Surveys {
    /// Surveys the chunks that lie wholly within `memory`, going on from where the last survey stopped.
    /// Returns whether it found a chunk that has become dense.
    ///
    /// `memory` starts at the same address each time, and its reservation extends well past its end.
    ///
    /// # Safety
    /// The addresses in `memory` must be readable.
    pub unsafe fn survey(&mut self, memory: Range<usize>) -> bool {
        let base = memory.start.next_multiple_of(HUGE_PAGE);
        let chunks = memory.end.saturating_sub(base) / HUGE_PAGE;
        if self.next >= chunks {
            self.next = 0;
        }

        if chunks == 0 {
            return false;
        }
        let page_map = fs::open(c"/proc/self/pagemap", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok();
        let mut last_dense = None;
        let mut sparse = 0;
        while self.next < chunks && sparse < MAX_SPARSE_CHUNKS {
            let chunk = base + self.next * HUGE_PAGE;
            if self.is_candidate(self.next) {
                // One byte makes a whole chunk ahead resident, so only its contents can show that it is dense.
                let page_map = if self.states[self.next] == Chunk::Ahead { None } else { page_map.as_ref() };
                // SAFETY: the chunk lies within `memory`.
                if unsafe { is_dense(chunk, page_map) } {
                    self.mark_dense(base, self.next);
                    last_dense = Some(self.next);
                } else if last_dense.is_some() {
                    // The program may be filling this chunk now, so the next survey starts with it.
                    break;
                } else {
                    sparse += 1;
                }
            }
            self.next += 1;
        }

        if let Some(dense) = last_dense {
            self.advise_around(base, chunks, dense);
        }
        last_dense.is_some()
    }

    /// Takes note that the module has this many bytes of initial data.
    #[cfg(stub)]
    pub fn credit_data(&mut self, bytes: usize) {
        self.earned += bytes / HUGE_PAGE;
    }

    /// Takes note that the memory at `start` has grown from `old_len` to `new_len` bytes.
    pub fn note_growth(&mut self, start: usize, old_len: usize, new_len: usize) {
        let base = start.next_multiple_of(HUGE_PAGE);
        let whole_chunks = |len: usize| (start + len).saturating_sub(base) / HUGE_PAGE;
        let added = whole_chunks(old_len)..whole_chunks(new_len);
        if added.len() > MAX_MODEST_GROWTH {
            return;
        }
        for chunk in added {
            if self.states[chunk] == Chunk::Small {
                self.states[chunk] = Chunk::Wanted;
                self.try_advise_ahead(base, chunk);
            }
        }
    }

    /// In this and the following, the first chunk is at the address `base`.
    fn mark_dense(&mut self, base: usize, chunk: usize) {
        make_huge(base + chunk * HUGE_PAGE);
        if self.states[chunk] == Chunk::Ahead {
            self.spent -= 1;
        }
        self.earned += 1;
        self.states[chunk] = Chunk::Dense;
    }

    /// Spends the credit on the chunks that are nearest to `dense`, among the memory's `count`. An allocator may
    /// hand out what it has from the top down, so those that are wanted count on both sides.
    fn advise_around(&mut self, base: usize, count: usize, dense: usize) {
        for distance in 1..=MAX_CHUNKS_AHEAD {
            let above = dense + distance;
            if above < count && matches!(self.states[above], Chunk::Small | Chunk::Wanted) {
                self.try_advise_ahead(base, above);
            }
            if distance <= dense && self.states[dense - distance] == Chunk::Wanted {
                self.try_advise_ahead(base, dense - distance);
            }
        }
    }

    fn try_advise_ahead(&mut self, base: usize, chunk: usize) {
        if self.spent < ALLOWANCE + self.earned {
            self.spent += 1;
            self.states[chunk] = Chunk::Ahead;
            make_huge(base + chunk * HUGE_PAGE);
        }
    }

    fn is_candidate(&self, chunk: usize) -> bool {
        let follows_dense = || self.states[chunk - 1] == Chunk::Dense;
        self.states[chunk] != Chunk::Dense && (chunk < MAX_SEARCHED_CHUNKS || follows_dense())
    }
}

/// How long to let the program run after a survey. The period doubles while surveys find nothing.
pub fn next_period(period: Duration, found_dense: bool) -> Duration {
    if found_dense { SHORTEST_PERIOD } else { LONGEST_PERIOD.min(period.saturating_mul(2)) }
}

/// Keeps huge pages out of a new reservation, on a system that would give them unasked.
pub fn withhold(reservation: *const [u8]) {
    advise(reservation.addr(), reservation.len(), MADV_NOHUGEPAGE);
}

/// Merges the small pages that the chunk at `address` has. If it has none, its first fault brings a huge page.
fn make_huge(address: usize) {
    advise(address, HUGE_PAGE, MADV_HUGEPAGE);
    advise(address, HUGE_PAGE, MADV_COLLAPSE);
}

/// # Safety
/// The chunk that starts at the address `chunk` must be readable.
unsafe fn is_dense(chunk: usize, page_map: Option<&OwnedFd>) -> bool {
    const PAGES: usize = HUGE_PAGE / SMALL_PAGE;
    // A page that has only been read is the kernel's shared page of zeros, and so is not this process's own.
    const PRESENT_AND_OWN: u64 = 1 << 63 | 1 << 56;
    let mut entries = [[0; size_of::<u64>()]; PAGES];
    let position = chunk / SMALL_PAGE * size_of::<u64>();
    if let Some(page_map) = page_map
        && rustix::io::pread(page_map, entries.as_flattened_mut(), position as u64)
            == Ok(size_of::<u64>() * PAGES)
    {
        let is_written = |entry: &&[u8; 8]| u64::from_ne_bytes(**entry) & PRESENT_AND_OWN == PRESENT_AND_OWN;
        return entries.iter().filter(is_written).count() * SAMPLES >= PAGES * (SAMPLES - MAX_UNUSED_SAMPLES);
    }
    // SAFETY: the caller vouches for the chunk.
    unsafe { has_dense_contents(chunk) }
}

/// # Safety
/// As for [`is_dense`].
unsafe fn has_dense_contents(chunk: usize) -> bool {
    let mut unused = 0;
    for page in (chunk..chunk + HUGE_PAGE).step_by(SAMPLE_STRIDE * SMALL_PAGE) {
        let mut words = (page..page + SMALL_PAGE).step_by(size_of::<usize>());
        // SAFETY: the word lies within the chunk.
        if words.all(|address| unsafe { load_word(address) } == 0) {
            unused += 1;
        }
        if unused > MAX_UNUSED_SAMPLES {
            return false;
        }
    }
    true
}

/// Gives advice on the size of pages. rustix lacks `MADV_COLLAPSE`.
fn advise(address: usize, len: usize, advice: u32) {
    // SAFETY: none of this file's three kinds of advice changes a byte or a permission.
    unsafe { syscall(__NR_madvise, [address, len, advice as usize, 0]) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunk_is_dense_only_if_most_of_its_pages_are_used() {
        let words_per_page = SMALL_PAGE / size_of::<u64>();
        let is_dense_with = |pages: &mut dyn Iterator<Item = usize>| {
            let mut chunk = vec![0u64; HUGE_PAGE / size_of::<u64>()];
            for page in pages {
                chunk[(page + 1) * words_per_page - 1] = 1;
            }
            // SAFETY: the vector is as long as a chunk.
            unsafe { has_dense_contents(chunk.as_ptr().expose_provenance()) }
        };
        assert!(is_dense_with(&mut (0..512)) && is_dense_with(&mut (0..400)));
        assert!(!is_dense_with(&mut (0..0)) && !is_dense_with(&mut (0..256)));
        for stride in [2, 4, 8, 16, 32, 64] {
            assert!(!is_dense_with(&mut (0..512).step_by(stride)), "one page in {stride}");
        }
    }
}
