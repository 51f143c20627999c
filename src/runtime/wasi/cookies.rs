//! Small numbers for places in a directory.
//!
//! The kernel's offsets are 64-bit hashes on many file systems, and would not survive a C library whose
//! `telldir` returns 32 bits. So offsets are numbered as they are first seen, and the module gets the number.
//! Like an offset, a number keeps its place however the directory changes, and takes constant time to seek.

use rustix::io::Result;

use super::list::List;

/// The number of a place. The start is 0, and on a first pass each entry adds 1.
pub type Place = usize;

pub struct Cookies {
    /// The kernel's offset of each place but the start.
    offsets: List<u64, 8>,
    /// A hash table of places by offset, with linear probing and 0 in each free slot. It is empty until a
    /// listing departs from the order of the first, which takes a change to the directory.
    index: List<u32, 0>,
}

impl Cookies {
    pub const fn new() -> Cookies {
        Cookies { offsets: List::new(), index: List::new() }
    }

    pub fn last(&self) -> Place {
        self.offsets.len()
    }

    pub fn offset(&self, place: Place) -> u64 {
        if place == 0 { 0 } else { self.offsets[place - 1] }
    }

    /// The place at `offset`, where the entry that starts at `previous` ends.
    pub fn place_after(&mut self, previous: Place, offset: u64) -> Result<Place> {
        if previous < self.last() && self.offset(previous + 1) == offset {
            return Ok(previous + 1);
        }
        let is_first_pass = previous == self.last() && self.index.is_empty();
        if is_first_pass {
            self.offsets.push(offset)?;
            return Ok(self.last());
        }

        if self.index.len() < 2 * (self.last() + 1) {
            self.rebuild_index()?;
        }
        let slot = self.slot_for(offset);
        if self.index[slot] == 0 {
            self.offsets.push(offset)?;
            self.index[slot] = self.last() as u32;
        }
        Ok(self.index[slot] as Place)
    }

    /// Makes a table that is at most a quarter full. It is replaced when it is half full.
    fn rebuild_index(&mut self) -> Result<()> {
        let mut index = List::new();
        index.pad((4 * (self.last() + 1)).next_power_of_two(), 0)?;
        self.index = index;
        for place in 1..=self.last() {
            let slot = self.slot_for(self.offset(place));
            self.index[slot] = place as u32;
        }
        Ok(())
    }

    /// The slot that holds the place at `offset`, or else the free one where it belongs.
    fn slot_for(&self, offset: u64) -> usize {
        /// 2^64 over the golden ratio, for Fibonacci hashing.
        const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
        let mut slot = (offset.wrapping_mul(MULTIPLIER) >> (u64::BITS - self.index.len().ilog2())) as usize;
        while self.index[slot] != 0 && self.offset(self.index[slot] as Place) != offset {
            slot = (slot + 1) % self.index.len();
        }
        slot
    }
}
