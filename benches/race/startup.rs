//! The fixed cost of an executable: the size of a small one, and its time when it has nothing to do.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fs_err as fs;

use crate::engine::Engine;
use crate::race::{Entry, Results};

/// A program that exits at once when it has no arguments.
pub const PROGRAM: &str = "kernels";
pub const YARDSTICK: &str = "/bin/true";
pub const RUNS: usize = 1000;

pub struct Startup<'a> {
    pub engine: &'a Engine,
    pub bytes: u64,
    /// The executable's median time.
    pub time: Duration,
    /// The median time of [`YARDSTICK`], which took turns with it.
    pub yardstick: Duration,
}

/// Measures each standalone executable of [`PROGRAM`] that the race ran, if it ran any.
pub fn measure<'a>(results: &Results<'a>) -> Result<Vec<Startup<'a>>> {
    let Some(row) = results.rows.iter().find(|row| row.program.name == PROGRAM) else { return Ok(vec![]) };
    let mut startups = vec![];
    for (engine, entry) in results.engines.iter().zip(&row.entries) {
        if engine.is_standalone() && matches!(entry, Entry::Timed { run: Some(_), .. }) {
            startups.push(measure_one(engine, &engine.artifact(row.program))?);
        }
    }
    Ok(startups)
}

fn measure_one<'a>(engine: &'a Engine, executable: &Path) -> Result<Startup<'a>> {
    let [time, yardstick] = take_turns([bare(executable), bare(Path::new(YARDSTICK))], RUNS)?;
    let bytes = fs::metadata(executable)?.len();
    Ok(Startup { engine, bytes, time, yardstick })
}

/// A run with no limits or files set up for it, which would cost as much as the run itself.
pub fn bare(executable: &Path) -> Command {
    let mut command = Command::new(executable);
    // Cargo sets `LD_LIBRARY_PATH`, and searching it would slow a dynamic loader.
    command.env_clear();
    command
}

/// The median time of each command, over this many `runs`.
pub fn take_turns(mut commands: [Command; 2], runs: usize) -> Result<[Duration; 2]> {
    let mut times = [vec![], vec![]];
    for _ in 0..runs {
        for (command, times) in commands.iter_mut().zip(&mut times) {
            let start = Instant::now();
            let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
            times.push(start.elapsed());
            ensure!(status.success(), "{status} from {command:?}");
        }
    }
    Ok(times.map(median))
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
