//! Giving huge pages to the parts of a linear memory that are densely used, and to no others.
//!
//! Huge pages save misses in the TLB, but one byte written to each would make a whole memory resident. So a
//! memory starts with small pages, and is *surveyed* as it grows and from time to time as it is used. A
//! survey samples each *chunk*, the aligned range that one huge page would back, and has the kernel merge
//! the small pages of a chunk that is dense.
//!
//! Merging copies the chunk. To spare a program that fills a large array both that and the small faults, a
//! run of chunks that have just become dense earns huge pages for as many chunks ahead, should they be
//! touched:
//!
//! ```text
//! before   huge huge dense dense dense half   empty empty empty empty
//! after    huge huge huge  huge  huge  half   ahead ahead ahead empty
//! ```
//!
//! A chunk ahead earns nothing until it is itself found dense. So at most one chunk is wasted for each that
//! is dense, and none by a program that has no dense chunk.
//!
//! Density is judged by contents: a small page is in use if it is not all zeros. `mincore` would count pages
//! that were only read, which cost nothing, and systemd's usual filter kills a service that calls it.
//!
//! All of this is advice. It changes no byte and no permission, and the kernel is free to refuse it.

use core::time::Duration;

use linux_raw_sys::general::{__NR_madvise, MADV_COLLAPSE, MADV_HUGEPAGE, MADV_NOHUGEPAGE};

use super::abi::MAX_MEMORY_LEN;
use super::arch::x64::{HUGE_PAGE, SMALL_PAGE, syscall};

/// How long a program runs before its first survey, and after one that found a dense chunk.
pub const SHORTEST_PERIOD: Duration = Duration::from_millis(4);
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
/// The most chunks that get huge pages ahead of their use.
const MAX_CHUNKS_AHEAD: usize = 32;
/// Sampling an untouched chunk costs a page table. So past this many, only a chunk that follows a dense one
/// is sampled.
const MAX_SEARCHED_CHUNKS: usize = (4 << 30) / HUGE_PAGE;

/// What earlier surveys of one memory have found. All zeros is the start.
#[repr(C)]
pub struct Surveys {
    /// The chunk at which the next survey starts.
    next: usize,
    /// For each chunk, whether it has been found dense.
    dense: [bool; MAX_MEMORY_LEN as usize / HUGE_PAGE],
}

impl Surveys {
    /// Surveys the chunks that lie wholly within `memory`, going on from where the last survey stopped.
    /// Returns whether it found a chunk that has become dense.
    ///
    /// `memory` starts at the same address each time, and its reservation extends well past its end.
    pub fn survey(&mut self, memory: &[u64]) -> bool {
        let skipped = memory.as_ptr().align_offset(HUGE_PAGE).min(memory.len());
        let (chunks, _) = memory[skipped..].as_chunks::<{ HUGE_PAGE / size_of::<u64>() }>();
        if self.next >= chunks.len() {
            self.next = 0;
        }

        let mut newly_dense = 0;
        let mut sparse = 0;
        while self.next < chunks.len() && sparse < MAX_SPARSE_CHUNKS {
            let chunk = &chunks[self.next];
            if self.is_candidate(self.next) {
                if is_dense(chunk) {
                    advise(chunk.as_ptr().addr(), HUGE_PAGE, MADV_HUGEPAGE);
                    advise(chunk.as_ptr().addr(), HUGE_PAGE, MADV_COLLAPSE);
                    self.dense[self.next] = true;
                    newly_dense += 1;
                } else if newly_dense > 0 {
                    // The program may be filling this chunk now, so the next survey starts with it.
                    break;
                } else {
                    sparse += 1;
                }
            }
            self.next += 1;
        }

        if newly_dense > 0 {
            let ahead = chunks.as_ptr().addr() + (self.next + 1) * HUGE_PAGE;
            advise(ahead, newly_dense.min(MAX_CHUNKS_AHEAD) * HUGE_PAGE, MADV_HUGEPAGE);
        }
        newly_dense > 0
    }

    fn is_candidate(&self, chunk: usize) -> bool {
        !self.dense[chunk] && (chunk < MAX_SEARCHED_CHUNKS || self.dense[chunk - 1])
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

fn is_dense(chunk: &[u64]) -> bool {
    let mut unused = 0;
    for page in chunk.chunks(SMALL_PAGE / size_of::<u64>()).step_by(SAMPLE_STRIDE) {
        if page.iter().all(|&word| word == 0) {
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
            let mut chunk = vec![0; HUGE_PAGE / size_of::<u64>()];
            for page in pages {
                chunk[(page + 1) * words_per_page - 1] = 1;
            }
            is_dense(&chunk)
        };
        assert!(is_dense_with(&mut (0..512)) && is_dense_with(&mut (0..400)));
        assert!(!is_dense_with(&mut (0..0)) && !is_dense_with(&mut (0..256)));
        for stride in [2, 4, 8, 16, 32, 64] {
            assert!(!is_dense_with(&mut (0..512).step_by(stride)), "one page in {stride}");
        }
    }
}
