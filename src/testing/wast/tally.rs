//! The counts that a run of scripts ends with.

use std::fmt;
use std::ops::AddAssign;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Instances that define a memory, by how they reached it.
    pub fixed: u64,
    pub based: u64,
    pub hosted: u64,
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

impl Tally {
    /// Splits text that ends with a displayed tally into what comes before and that tally.
    pub fn split_off(text: &str) -> Option<(&str, Tally)> {
        let (before, ours) = text.split_at(text.rfind(HEADING)?);
        let mut numbers: Vec<_> = ours.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        if !ours.contains(HOSTED) {
            numbers.insert(numbers.len().min(2), 0);
        }
        let [fixed, based, hosted, passed, failed, skipped] = numbers.try_into().ok()?;
        Some((before, Tally { fixed, based, hosted, passed, failed, skipped }))
    }
}

const HEADING: &str = "modules with a memory:";
/// This count is left out if it is zero.
const HOSTED: &str = "ran hosted";

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Tally { fixed, based, hosted, passed, failed, skipped } = self;
        write!(f, "{HEADING} {fixed} ran fixed, {based} ran based")?;
        if *hosted > 0 {
            write!(f, ", {hosted} {HOSTED}")?;
        }
        write!(f, "\n{passed} passed, {failed} failed, {skipped} skipped")
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        self.fixed += other.fixed;
        self.based += other.based;
        self.hosted += other.hosted;
        self.passed += other.passed;
        self.failed += other.failed;
        self.skipped += other.skipped;
    }
}
