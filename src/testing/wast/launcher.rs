//! Building an executable in a scratch directory, and running it.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::time::Duration;
use std::{io, thread};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::component::CanonicalTrap;
use crate::driver::native::{self, Options};
use crate::ir::Signature;
use crate::load::instance::Trapped;
use crate::profile::Profile;
use crate::runtime::abi::Trap;
use crate::settings::Settings;
use crate::support::output::{self, Kind};

/// The file name of the executable.
const NAME: &str = "module";

/// How often, and at what intervals, to try a file that is still open for writing.
const BUSY_RETRIES: u32 = 1000;
const BUSY_PAUSE: Duration = Duration::from_millis(5);

/// Which executables get the code and the runtime for threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threading {
    AsNeeded,
    /// All of them, which lets a script with one thread test those.
    Always,
}

/// Holds one executable at a time.
pub struct Launcher {
    threading: Threading,
    scratch: TempDir,
}

/// How a run of an executable ended.
pub enum Ending {
    /// With these results, as it printed them.
    Returned(Vec<String>),
    Trapped(Trap),
}

/// The profile from one call of the export `train` of `module`.
#[cfg(test)]
pub fn train(module: &[u8], settings: &Settings, threading: Threading) -> Result<Profile> {
    let launcher = Launcher::new(threading)?;
    let signature = launcher.build(module, "train", &Settings { trains: true, ..settings.clone() })?;
    launcher.run(&[], signature.results.len())?;
    Ok(Profile::read(&fs::read(launcher.profile_path())?)?)
}

/// The error that a call in this process gives for the same trap.
pub fn trap_error(trap: Trap) -> anyhow::Error {
    Trapped { trap, backtrace: vec![] }.into()
}

impl Launcher {
    pub fn new(threading: Threading) -> Result<Launcher> {
        let scratch = TempDir::with_prefix("wasmelt-").context("cannot make a scratch directory")?;
        Ok(Launcher { threading, scratch })
    }

    /// Compiles `module` as `--invoke entry` does, and returns the type of the entry.
    pub fn build(&self, module: &[u8], entry: &str, settings: &Settings) -> Result<Signature> {
        let as_if_threaded = self.threading == Threading::Always;
        let mut options = Options { invoke: Some(entry.into()), as_if_threaded, ..Options::default() };
        if settings.trains {
            fs::write(self.profile_path(), [])?;
            options.profile_output = Some(self.profile_path());
        }
        let executable = native::build(module, &options, settings)?;
        output::write(&self.path(), &executable.bytes, Kind::Executable)?;
        Ok(executable.signature)
    }

    /// Runs what was last built, whose entry has `result_count` results. A trap of the canonical ABI is an error.
    pub fn run(&self, arguments: &[String], result_count: usize) -> Result<Ending> {
        let output = run_when_closed(Command::new(self.path()).args(arguments));
        let output = output.context("cannot start an executable")?;
        if let Ok(profile) = fs::read(self.profile_path()) {
            Profile::read(&profile).context("the run left no profile")?;
        }
        if let Some((_, trap)) = native::reported_trap(NAME, &output) {
            return Ok(Ending::Trapped(trap));
        }
        if let Some((_, reason)) = native::reported_reason(NAME, &output)
            && let Some(trap) = CanonicalTrap::reported_as(reason)
        {
            return Err(trap.into());
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "the executable ended with {}: {}",
            output.status,
            stderr.trim_end()
        );

        // The results follow whatever the module itself has printed.
        let stdout = String::from_utf8_lossy(&output.stdout);
        let mut results: Vec<_> = stdout.lines().rev().take(result_count).map(String::from).collect();
        ensure!(results.len() == result_count, "the executable ended before its entry returned");
        results.reverse();
        Ok(Ending::Returned(results))
    }

    fn profile_path(&self) -> PathBuf {
        self.scratch.path().join("profile")
    }

    fn path(&self) -> PathBuf {
        self.scratch.path().join(NAME)
    }
}

/// Linux does not run a file that is open for writing. A child that another thread started while we wrote the
/// file holds a copy of our descriptor, until that child has loaded its own program.
fn run_when_closed(command: &mut Command) -> io::Result<Output> {
    for _ in 0..BUSY_RETRIES {
        match command.output() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => thread::sleep(BUSY_PAUSE),
            outcome => return outcome,
        }
    }
    command.output()
}
