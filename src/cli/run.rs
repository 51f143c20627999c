//! `wasmelt run`: compiles a module and becomes that program, so it behaves as `compile`'s does.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;

use super::exec::exec;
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

    /// The module, as .wasm or .wat, or - for standard input. All that follows it goes to the program
    #[arg(value_names = ["MODULE", "ARGS"], required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        let (name, arguments) = self.command.split_first().expect("the module is required");
        let path = Path::new(name);
        let compiler = self.executable.compiler(self.settings.into());
        let program = with_module(path, &compiler.settings, |module| Ok(compiler.compile(module)?))?;
        let Err(error) = exec(program.bytes(), name, arguments);
        Err(error).with_context(|| format!("cannot start {}", path.display()))
    }
}
