//! Profiles that no run could make. Counts steer the optimizer and prove nothing, and the fuzzer checks that with
//! these.

use super::outline::Outline;
use super::{Counted, Profile};
use crate::runtime::profile::{SAMPLE_LEN, hash, vote};

/// Counts for every function of `outline`, which contradict each other freely.
pub fn profile(outline: &Outline, seed: u64) -> Profile {
    let mut random = Random(seed);
    let mut functions = vec![];
    for header in outline.functions.iter().map(|function| function.header) {
        let mut counters = vec![0; header.counter_count()];
        let (counts, samples) = counters.split_at_mut(1 + header.edges as usize);
        counts.fill_with(|| random.count());
        for sample in samples.chunks_exact_mut(SAMPLE_LEN) {
            for _ in 0..random.below(4) {
                let votes = random.below(100);
                vote(sample, random.value(), votes);
                sample[0] += votes + random.below(10);
            }
        }
        if counters[0] == 0 {
            counters.clear();
        }
        functions.push(Counted { header, counters });
    }
    Profile { checksum: seed, digest: outline.digest, functions }
}

/// Every build has this file, and only one with the fuzzer has a library for random numbers.
struct Random(u64);

impl Random {
    fn any(&mut self) -> u64 {
        self.0 = hash(&self.0.to_le_bytes());
        self.0
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.any() % bound
    }

    fn count(&mut self) -> u64 {
        match self.below(16) {
            0..=2 => 0,
            3 => 1,
            4 => self.any() >> self.below(64),
            _ => 1_000 + self.below(10_000),
        }
    }

    /// Mostly small, as the indices, sizes and divisors of test programs are.
    fn value(&mut self) -> u64 {
        match self.below(8) {
            0 => self.any(),
            1 => u64::MAX,
            2 => self.below(200),
            _ => self.below(10),
        }
    }
}
