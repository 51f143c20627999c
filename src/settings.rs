//! How hard the compiler works, and what it checks and reports on the way.

use std::fmt;
use std::time::Instant;

use crate::ir::Promises;
use crate::profile::Guide;
use crate::support::output;
use crate::support::progress::Progress;

/// How hard to optimize. It displays as its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum OptLevel {
    /// Translate the code as it is.
    O0,
    /// Optimize each function by itself.
    O1,
    /// Optimize the whole program. This is the default.
    O2,
}

impl fmt::Display for OptLevel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        (*self as u8).fmt(f)
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub level: OptLevel,
    /// Aim at small code rather than fast code.
    pub for_size: bool,
    /// Even so, leave out the ways of writing WebAssembly that are shorter but may be slower.
    pub spares_speed: bool,
    /// Keep each loop to one entry where possible, which is smaller as WebAssembly.
    pub structured: bool,
    /// The output is to have legacy `try` and `catch`, so each handler must stay a region with one entry.
    pub legacy_exceptions: bool,
    /// The output is WebAssembly that tells where its code came from, so code from two places must not become one.
    pub keeps_positions: bool,
    /// A store has numbered the module's types, so each must stay what and where it is.
    pub keeps_types: bool,
    pub promises: Promises,
    pub guide: Option<Guide>,
    /// Verify the IR after each pass, and check each register allocation.
    pub verify: bool,
    /// Make the collector run very often, and poison what it frees.
    pub gc_stress: bool,
    /// Have the script runner make each of its executables a training one.
    pub trains: bool,
    /// Log each stage to standard error.
    pub verbose: bool,
    /// The passes to leave out: every run of one, as in `prune`, or one run, as in `prune.2`.
    pub skipped_passes: Vec<String>,
    /// The passes after which to print the IR to standard error, named in the same way, or `decode`.
    pub dump_after: Vec<String>,
    pub progress: Progress,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            level: OptLevel::O2,
            for_size: false,
            spares_speed: false,
            structured: false,
            legacy_exceptions: false,
            keeps_positions: false,
            keeps_types: false,
            promises: Promises::default(),
            guide: None,
            verify: cfg!(debug_assertions),
            gc_stress: false,
            trains: false,
            verbose: false,
            skipped_passes: vec![],
            dump_after: vec![],
            progress: Progress::default(),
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

    /// Logs a stage that began at `start` and has just ended, with the processor time that the process has
    /// used so far and a description of what the stage left.
    pub fn log(&self, name: &str, start: Instant, outcome: impl FnOnce() -> String) {
        if self.verbose {
            let milliseconds = start.elapsed().as_secs_f64() * 1e3;
            let line = format!("{name:<18}{milliseconds:>10.1} ms{}  {}", processor_time(), outcome());
            output::log(line.trim_end());
        }
    }
}

#[cfg(native)]
fn processor_time() -> String {
    use rustix::time::{ClockId, clock_gettime};
    let seconds = |clock| {
        let used = clock_gettime(clock);
        used.tv_sec as f64 + used.tv_nsec as f64 / 1e9
    };
    let all = format!("{:>10.4} s", seconds(ClockId::ProcessCPUTime));
    if rayon::current_thread_index().is_some() {
        return all;
    }
    // A thread outside the pool sleeps through each parallel step.
    format!("{all}{:>9.4} s serial", seconds(ClockId::ThreadCPUTime))
}

/// The standard library has no such clock.
#[cfg(not(native))]
fn processor_time() -> String {
    String::new()
}
