//! Running wasmelt as a child process, where it may crash or hang without ending the test.

use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result};
use rustix::process::{Pid, Resource, Rlimit, prlimit};

/// A command for this very program, even if its file has been replaced since it started.
pub fn wasmelt() -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.env("RAYON_NUM_THREADS", "1").env("RUST_BACKTRACE", "0");
    command
}

/// Runs `command` to its end. It, and each process that it starts, gets `SIGXCPU` after `cpu_seconds`.
/// Unlike a timeout, that does not depend on how busy the machine is.
pub fn run(command: &mut Command, cpu_seconds: u64) -> Result<Output> {
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let child = child.context("cannot start a child process")?;
    for (resource, soft, hard) in [(Resource::Cpu, cpu_seconds, cpu_seconds + 1), (Resource::Core, 0, 0)] {
        // This fails only if the child has ended or has a tighter limit.
        _ = prlimit(
            Some(Pid::from_child(&child)),
            resource,
            Rlimit { current: Some(soft), maximum: Some(hard) },
        );
    }
    Ok(child.wait_with_output()?)
}
