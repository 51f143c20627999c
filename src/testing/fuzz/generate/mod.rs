//! Where cases come from.

mod edges;
mod operators;
mod program;
mod random;
mod smith;
pub mod state;

use std::fmt;

use random::Random;

use super::case::Case;

/// One seed in this many goes to wasm-smith.
const SMITH_PERIOD: u64 = 4;

/// Everything that is needed to make a case again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Our own generator, with this seed.
    Program(u64),
    /// wasm-smith, with this seed.
    Smith(u64),
    /// The operator check's case with this index.
    Operator(usize),
}

impl Origin {
    pub fn from_seed(seed: u64) -> Origin {
        if seed % SMITH_PERIOD == SMITH_PERIOD - 1 { Origin::Smith(seed) } else { Origin::Program(seed) }
    }

    /// All the cases of the operator check.
    pub fn operators() -> impl ExactSizeIterator<Item = Origin> {
        (0..edges::count()).map(Origin::Operator)
    }

    /// The case. Only wasm-smith may fail to make one.
    pub fn case(self) -> Option<Case> {
        match self {
            Origin::Program(seed) => Some(program::generate(&mut Random::new(seed))),
            Origin::Smith(seed) => smith::generate(&mut Random::new(seed)),
            Origin::Operator(index) => Some(edges::generate(index)),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Origin::Program(seed) | Origin::Smith(seed) => write!(f, "seed-{seed}"),
            Origin::Operator(index) => write!(f, "operator-{index}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::fuzz::case::finished;
    use crate::testing::fuzz::oracle::Oracle;

    #[test]
    fn a_seed_always_gives_the_same_case() {
        for origin in (0..8).map(Origin::from_seed) {
            assert_eq!(origin.case(), origin.case(), "{origin}");
        }
        assert_ne!(Origin::Program(0).case(), Origin::Program(1).case());
    }

    #[test]
    fn programs_have_one_right_behavior_and_mostly_finish() {
        const CASES: u64 = 100;
        let oracle = Oracle::new().unwrap();
        let finishes = |origin: &Origin| {
            let case = origin.case().unwrap();
            let binary = case.binary().unwrap_or_else(|| panic!("{origin} is invalid: {}", case.module));
            let behavior = oracle.run(&binary, &case.calls).unwrap();
            assert!(oracle.confirms(&binary, &case.calls, &behavior), "{origin} depends on its NaNs");
            finished(&behavior)
        };
        let count = (0..CASES).map(Origin::Program).filter(finishes).count() as u64;
        assert!((CASES * 8 / 10..CASES).contains(&count), "{count} of {CASES} finish");
    }

    #[test]
    fn smith_stays_within_the_supported_features() {
        for origin in (0..100).map(Origin::Smith) {
            assert!(origin.case().and_then(|case| case.binary()).is_some(), "{origin}");
        }
    }
}
