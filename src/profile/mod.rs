//! Profiles: what training runs counted, and how that comes into a program.
//!
//! Counts belong to the operators of the input, and to nothing that the decoder or a pass makes of them. So a profile
//! serves every level, both outputs and later releases. `runtime/profile.rs` has the file format.
//!
//! | File | Job |
//! |---|---|
//! | `outline` | Lists what is counted in each function of a module |
//! | `instrument` | Makes a decoded program count |
//! | `matching` | Finds which of a profile's functions a module still has |
//! | `annotate` | Gives a decoded program the counts, as weights and common values |
//! | `random` | Makes up a profile, for the fuzzer |

mod annotate;
#[cfg(native)]
mod instrument;
mod matching;
mod outline;
mod random;
#[cfg(all(test, native))]
mod tests;

use std::fmt;
use std::sync::Arc;

use anyhow::Result;

#[cfg(native)]
pub use instrument::{Counters, instrument};
pub use matching::check_fit;

use crate::ir::Program;
use crate::runtime::profile::{Defect, Header, Reader, SAMPLE_LEN};
use outline::Outline;

/// The largest file that is taken for a profile.
pub const MAX_LEN: u64 = 1 << 30;

pub struct Profile {
    /// That of the file.
    checksum: u64,
    /// The hash of the code that it was made of.
    digest: u64,
    functions: Vec<Counted>,
}

/// One function of a profile.
struct Counted {
    header: Header,
    /// As a training executable has them, or none if it was never entered.
    counters: Vec<u64>,
}

impl Counted {
    fn entries(&self) -> u64 {
        self.counters.first().copied().unwrap_or(0)
    }

    /// Its entries and its edges together.
    fn total_count(&self) -> f64 {
        let len = usize::try_from(self.header.edges).unwrap_or(usize::MAX).saturating_add(1);
        self.counters.iter().take(len).map(|&count| count as f64).sum()
    }

    fn edge(&self, number: usize) -> u64 {
        self.counters[1 + number]
    }

    fn sample(&self, number: usize) -> &[u64] {
        &self.counters[1 + self.header.edges as usize + number * SAMPLE_LEN..][..SAMPLE_LEN]
    }
}

impl Profile {
    pub fn read(file: &[u8]) -> Result<Profile, Defect> {
        let mut reader = Reader::new(file)?;
        let mut functions = vec![];
        for _ in 0..reader.function_count {
            let (header, entries) = reader.function()?;
            let mut counters = vec![];
            if entries > 0 {
                counters.resize(header.counter_count(), 0);
                reader.add_counts(&header, entries, &mut counters)?;
            }
            functions.push(Counted { header, counters });
        }
        let profile = Profile { checksum: reader.checksum, digest: reader.digest, functions };
        reader.finish()?;
        Ok(profile)
    }
}

/// The checksum stands for the whole, also in the key of `run`'s cache.
impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Profile").field("checksum", &self.checksum).finish_non_exhaustive()
    }
}

/// What steers the optimizer in place of its own guesses.
#[derive(Clone, Debug)]
pub enum Guide {
    Profile(Arc<Profile>),
    /// For tests: counts that are made up from this seed, for whichever module comes.
    Random(u64),
}

impl Guide {
    /// Gives `program`, which has just been decoded from `module`, whatever counts there are for its functions.
    pub fn apply(&self, program: &mut Program, module: &[u8]) -> Result<()> {
        let outline = Outline::of(module, &program.module)?;
        let profile = match self {
            Guide::Profile(profile) => profile,
            Guide::Random(seed) => &random::profile(&outline, *seed),
        };
        let matching = matching::find(profile, &outline);
        annotate::annotate(program, &outline, &matching);
        Ok(())
    }
}
