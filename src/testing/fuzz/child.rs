//! Running wasmelt as a child process, where it may crash or hang without ending the test.
//!
//! A hang is found by a limit on processor time, which unlike a timeout does not depend on how busy the
//! machine is. A process that reaches it gets `SIGXCPU`, and each process that it starts inherits the limit.

use std::path::Path;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};
use tempfile::TempDir;

/// A directory for the files of child processes, so that one which crashes leaves nothing behind.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Result<Scratch> {
        Ok(Scratch(TempDir::with_prefix("wasmelt-").context("cannot make a scratch directory")?))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// A command that runs this very program here, even if its file has been replaced since it started.
    pub fn wasmelt(&self) -> Command {
        let mut command = Command::new("/proc/self/exe");
        command.current_dir(self.path()).env("TMPDIR", self.path());
        command.env("RAYON_NUM_THREADS", "1").env("RUST_BACKTRACE", "0");
        command
    }
}

/// Runs `command` to its end, or for `seconds` of processor time.
pub fn run(command: &mut Command, seconds: Option<u64>) -> Result<Output> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = command.spawn().context("cannot start a child process")?;
    let pid = Some(Pid::from_child(&child));
    // These fail only if the child has ended or has a tighter limit.
    _ = prlimit(pid, Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    if let Some(seconds) = seconds {
        _ = prlimit(pid, Resource::Cpu, Rlimit { current: Some(seconds), maximum: Some(seconds + 1) });
    }
    Ok(child.wait_with_output()?)
}

/// Limits this process to the processor time that it has used, rounded up, and `seconds` more.
pub fn allow_seconds(seconds: u64) {
    let used = clock_gettime(ClockId::ProcessCPUTime).tv_sec as u64 + 1;
    // This fails only if there is a tighter limit.
    _ = setrlimit(Resource::Cpu, Rlimit { current: Some(used + seconds), ..getrlimit(Resource::Cpu) });
}
