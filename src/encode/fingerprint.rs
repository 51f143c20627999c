//! Hashes of short runs of code, by which the encoder finds what repeats.
//!
//! A collision only costs a little compression, but it changes the output. So unlike the hashes of our tables, these
//! are the same on every host.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Numbers things in the order in which they first appear.
pub struct Letters<T>(FxHashMap<T, u64>);

impl<T> Default for Letters<T> {
    fn default() -> Self {
        Letters(FxHashMap::default())
    }
}

impl<T: Hash + Eq> Letters<T> {
    pub fn of(&mut self, thing: T) -> u64 {
        let next = self.0.len() as u64 + 1;
        *self.0.entry(thing).or_insert(next)
    }
}

/// A polynomial hash.
pub fn fingerprint(letters: &[u64]) -> u64 {
    const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
    letters.iter().fold(0, |hash, &letter| hash.wrapping_add(letter).wrapping_mul(BASE))
}
