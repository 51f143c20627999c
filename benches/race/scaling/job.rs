//! Measures one job of wasmelt's on one module, under limits that keep a runaway from harming the machine.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use fs_err as fs;

use crate::process::{self, Finished};

const CPU_LIMIT: Duration = Duration::from_secs(30);
const MEMORY_LIMIT: u64 = 3 << 30;
/// The longest that a refusal may take.
const REFUSAL_SECONDS: f64 = 2.0;
/// wasmelt's exit code for an error that it reports, as opposed to a panic.
const REPORTED_ERROR: i32 = 1;

// Names in the job's temporary folder.
const INPUT: &str = "input.wasm";
const OUTPUT: &str = "output";
const DIRECTORY: &str = "directory";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Job {
    Compile,
    Opt,
    Explain,
    /// The compiled module, on a directory with as many files as the size
    Run,
}

pub enum Outcome {
    Done(Cost),
    /// With the message that states the limit.
    Refused(String),
}

#[derive(Clone)]
pub struct Cost {
    pub seconds: f64,
    pub peak_bytes: u64,
    /// The length of the standard output, which is `explain`'s report.
    pub output_bytes: u64,
    /// The CPU seconds of each stage, over all the times that it ran.
    pub stages: BTreeMap<String, f64>,
}

impl Job {
    pub fn measure(self, wasmelt: &Path, module: &[u8], size: u32) -> Result<Outcome> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join(INPUT), module)?;
        let mut command = match self {
            Job::Compile => logged(wasmelt, &["compile", INPUT, "-o", OUTPUT]),
            Job::Opt => logged(wasmelt, &["opt", INPUT, "-o", OUTPUT]),
            Job::Explain => logged(wasmelt, &["explain", "--all", INPUT]),
            Job::Run => set_up_run(wasmelt, folder.path(), size)?,
        };
        command.current_dir(&folder).stdin(Stdio::null());
        process::limit_cpu(&mut command, CPU_LIMIT);
        process::limit_memory(&mut command, MEMORY_LIMIT);
        let finished = process::measure(command)?;
        if !finished.status.success() {
            return Ok(Outcome::Refused(stated_limit(&finished)?));
        }
        Ok(Outcome::Done(Cost {
            seconds: finished.usage.cpu_seconds,
            peak_bytes: finished.usage.peak_bytes,
            output_bytes: finished.stdout.metadata()?.len(),
            stages: stages(&finished.stderr),
        }))
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.to_possible_value().expect("no job is hidden").get_name())
    }
}

/// A command of wasmelt's that logs its stages.
fn logged(wasmelt: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(wasmelt);
    command.args(args).args(["--verbose", "--verify=false"]);
    // Threads that wait for work spin, which would count as time.
    command.env("RAYON_NUM_THREADS", "1");
    command
}

/// Makes the directory and the executable, and returns the command that runs it.
fn set_up_run(wasmelt: &Path, folder: &Path, files: u32) -> Result<Command> {
    let directory = folder.join(DIRECTORY);
    fs::create_dir(&directory)?;
    for index in 0..files {
        fs::File::create(directory.join(format!("{index:08}")))?;
    }
    let compile = ["compile", INPUT, "--dir", DIRECTORY, "-o", OUTPUT];
    process::run(Command::new(wasmelt).args(compile).current_dir(folder))?;
    Ok(Command::new(folder.join(OUTPUT)))
}

/// The message of a job that was properly refused. Any other failure is an error.
fn stated_limit(finished: &Finished) -> Result<String> {
    let Finished { status, usage, stderr, .. } = finished;
    let is_message = |line: &&str| !line.is_empty() && stage_end(line).is_none();
    let message = stderr.lines().find(is_message).unwrap_or("no message");
    let states_limit = message.contains("limit") && message.contains(|c: char| c.is_ascii_digit());
    if status.code() != Some(REPORTED_ERROR) || !states_limit {
        bail!("{status} after {:.1} s and {} MB: {message}", usage.cpu_seconds, usage.peak_bytes / 1_000_000);
    }
    ensure!(usage.cpu_seconds <= REFUSAL_SECONDS, "refused only after {:.1} s: {message}", usage.cpu_seconds);
    Ok(message.into())
}

fn stages(log: &str) -> BTreeMap<String, f64> {
    let mut stages = BTreeMap::new();
    let mut previous_end = 0.0;
    for (name, end) in log.lines().filter_map(stage_end) {
        *stages.entry(name.into()).or_default() += end - previous_end;
        previous_end = end;
    }
    stages
}

/// Reads a line of the log, such as `inline  1.5 ms  0.0312 s`: a stage, and the CPU time used by its end.
fn stage_end(line: &str) -> Option<(&str, f64)> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let [name, _, "ms", seconds, "s", ..] = words[..] else { return None };
    Some((name, seconds.parse().ok()?))
}
