//! Runs a compiled program on its workload. Only a run with the expected output has a time.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use fs_err::File;

use crate::engine::Engine;
use crate::manifest::Program;
use crate::process::Usage;
use crate::{cache, digest, process};

/// Workloads take a few seconds, so one that gets this far is in an endless loop.
const CPU_LIMIT: Duration = Duration::from_mins(2);

pub fn run(engine: &Engine, program: &Program) -> Result<Usage> {
    let mut command = engine.runner(program);
    command.args(&program.args);
    run_checked(command, program)
}

/// Returns the wall-clock seconds of a command that has all its arguments.
pub fn run_command(command: Command, program: &Program) -> Result<f64> {
    Ok(run_checked(command, program)?.wall_seconds)
}

fn run_checked(mut command: Command, program: &Program) -> Result<Usage> {
    let home = program.home();
    for name in program.outputs.keys() {
        cache::discard(&home.join(name))?;
    }
    let stdin = match &program.stdin {
        Some(name) => File::open(home.join(name))?.into_file().into(),
        None => Stdio::null(),
    };
    let finished = process::measure(command.stdin(stdin), CPU_LIMIT)?;

    ensure!(finished.stdout_sha256 == program.stdout_sha256, "wrong standard output from `{command:?}`");
    for (name, expected) in &program.outputs {
        ensure!(digest::of_file(&home.join(name))? == *expected, "wrong {name} from `{command:?}`");
    }
    Ok(finished.usage)
}
