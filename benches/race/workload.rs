//! Runs a compiled program on its workload. Only a run with the expected output has a time.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use fs_err::File;
use tempfile::TempDir;

use crate::contest::Contestant;
use crate::manifest::Program;
use crate::process::Finished;
use crate::{cache, digest, process};

/// Workloads take a few seconds, so one that gets this far is in an endless loop.
const CPU_LIMIT: Duration = Duration::from_mins(2);

/// How a compiled program is started.
pub enum Runner {
    Executable {
        path: PathBuf,
        huge_pages: bool,
    },
    /// Under a peer, whose arguments come before the program's own.
    Peer {
        name: &'static str,
        args: Vec<OsString>,
    },
    /// A library, under the script that the program's arguments name.
    Node {
        module: PathBuf,
    },
}

pub struct Workload<'a> {
    program: &'a Program,
    runner: Runner,
    /// The SHA-256 of each file that it must write.
    outputs: BTreeMap<String, String>,
    /// A copy of the program's folder, so that contestants do not write to the same files.
    folder: TempDir,
}

impl<'a> Workload<'a> {
    pub fn new(program: &'a Program, runner: Runner) -> Result<Workload<'a>> {
        let outputs = program.expected_outputs()?;
        Ok(Workload { program, runner, outputs, folder: cache::working_copy(&program.home())? })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn command_line(&self) -> Command {
        let Program { name, args, env, .. } = self.program;
        let mut command;
        match &self.runner {
            Runner::Executable { path, huge_pages } => {
                command = Command::new(path);
                // The program copies its arguments, so the length of a path could shift its whole heap.
                command.arg0(name).args(args).envs(env);
                if !huge_pages {
                    process::deny_huge_pages(&mut command);
                }
            }
            Runner::Peer { name, args: peer_args } => {
                command = Command::new(name);
                command.args(peer_args).args(args);
            }
            Runner::Node { module } => {
                command = Command::new("node");
                command.args(args).arg(module);
            }
        }
        command
    }
}

impl Contestant for Workload<'_> {
    fn command(&self) -> Result<Command> {
        let folder = self.folder.path();
        for name in self.outputs.keys() {
            cache::discard(&folder.join(name))?;
        }
        let stdin = match &self.program.stdin {
            Some(name) => File::open(folder.join(name))?.into_file().into(),
            None => Stdio::null(),
        };
        let mut command = self.command_line();
        command.current_dir(folder).stdin(stdin);
        process::limit_cpu(&mut command, CPU_LIMIT);
        Ok(command)
    }

    fn accept(&mut self, Finished { command_line, stdout, .. }: Finished) -> Result<()> {
        let printed = digest::of_stream(stdout)?;
        ensure!(printed == self.program.stdout_sha256, "wrong standard output from `{command_line}`");
        for (name, expected) in &self.outputs {
            let written = digest::of_file(&self.folder.path().join(name))?;
            ensure!(written == *expected, "wrong {name} from `{command_line}`");
        }
        Ok(())
    }
}
