//! How hard the compiler works, and what it checks and reports on the way.

use std::fmt;
use std::str::FromStr;
use std::time::Instant;

use crate::ir::Promises;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OptLevel {
    O0,
    O1,
    O2,
}

impl OptLevel {
    pub const ALL: [OptLevel; 3] = [OptLevel::O0, OptLevel::O1, OptLevel::O2];
}

impl fmt::Display for OptLevel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        (*self as u8).fmt(f)
    }
}

impl FromStr for OptLevel {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        OptLevel::ALL.into_iter().find(|level| level.to_string() == text).ok_or("the levels are 0, 1 and 2")
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub level: OptLevel,
    /// Aim at small code rather than fast code.
    pub for_size: bool,
    /// Keep each loop to one entry where possible, since the code goes back to WebAssembly.
    pub structured: bool,
    pub promises: Promises,
    /// Verify the IR after each pass, and check each register allocation.
    pub verify: bool,
    /// Log each stage to standard error.
    pub verbose: bool,
    /// The names of the passes to leave out.
    pub skipped_passes: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            level: OptLevel::O2,
            for_size: false,
            structured: false,
            promises: Promises::default(),
            verify: cfg!(debug_assertions),
            verbose: false,
            skipped_passes: vec![],
        }
    }
}

impl Settings {
    /// Runs one stage of the work and logs its time.
    pub fn timed<T>(&self, name: &str, stage: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = stage();
        self.log(name, start, String::new);
        result
    }

    /// Logs a stage that began at `start` and has just ended, with a description of what it left.
    pub fn log(&self, name: &str, start: Instant, outcome: impl FnOnce() -> String) {
        if self.verbose {
            let milliseconds = start.elapsed().as_secs_f64() * 1e3;
            eprintln!("{}", format!("{name:<16}{milliseconds:>10.1} ms  {}", outcome()).trim_end());
        }
    }
}
