//! `wasmelt run`: compiles to a file in memory and becomes that program, so it behaves as `compile`'s does.

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::Args;
use rustix::fs::{MemfdFlags, memfd_create};

use super::executable::ExecutableFlags;
use super::input::with_module;
use super::settings::SettingsFlags;

/// Compile a WASI module and run it
#[derive(Args)]
#[command(after_help = "\
Examples:
  wasmelt run --dir . app.wasm input.txt
  wasmelt run --invoke gcd math.wat 12 18")]
pub struct Run {
    #[command(flatten)]
    executable: ExecutableFlags,

    #[command(flatten)]
    settings: SettingsFlags,

    /// The module, as .wasm or .wat. All that follows it goes to the program
    #[arg(value_names = ["MODULE", "ARGS"], required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        let (name, arguments) = self.command.split_first().expect("the module is required");
        let (path, compiler) = (Path::new(name), self.executable.compiler(self.settings.into()));
        let program = with_module(path, &compiler.settings, |module| Ok(compiler.compile(module)?))?;
        match execute(program.bytes(), name, arguments)
            .with_context(|| format!("cannot start {}", path.display()))? {}
    }
}

/// Replaces this process with `program`.
fn execute(program: &[u8], name: &OsStr, arguments: &[OsString]) -> io::Result<Infallible> {
    let create = |flags| memfd_create("wasmelt", MemfdFlags::CLOEXEC | flags);
    // Linux may insist on this flag from 6.3 on, and refuses it before.
    let mut file = File::from(create(MemfdFlags::EXEC).or_else(|_| create(MemfdFlags::empty()))?);
    file.write_all(program)?;
    Err(Command::new(format!("/proc/self/fd/{}", file.as_raw_fd())).arg0(name).args(arguments).exec())
}
