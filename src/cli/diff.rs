//! `wasmelt diff`: comparing wasmelt with wasmtime on one run of a WASI program.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::executable::GrantFlags;
use super::settings::SettingsFlags;

/// Run a WASI module or component under wasmtime and as an executable, and compare the two
#[derive(Args)]
#[command(after_help = "\
Each run gets its own copy of each granted directory, and the same standard input.

Examples:
  wasmelt diff --dir . app.wasm input.txt
  wasmelt diff -O0 filter.wasm < input.txt")]
pub struct Diff {
    #[command(flatten)]
    grants: GrantFlags,

    #[command(flatten)]
    settings: SettingsFlags,

    /// The module, as .wasm or .wat. All that follows it goes to the program
    #[arg(value_names = ["MODULE", "ARGS"], required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

impl Diff {
    #[cfg(feature = "fuzz")]
    pub fn run(mut self) -> Result<ExitCode> {
        use std::io::{self, IsTerminal, Read};
        use std::path::PathBuf;

        use anyhow::Context;

        use crate::support::escape::printable;
        use crate::support::output;
        use crate::testing::fuzz::diff::{Invocation, compare};

        let path = PathBuf::from(&self.command[0]);
        self.command[0] = path.file_name().unwrap_or_default().display().to_string();
        let settings = self.settings.into();
        let differences = super::input::with_module(&path, &settings, |module| {
            let mut input = vec![];
            if !io::stdin().is_terminal() {
                io::stdin().read_to_end(&mut input).context("cannot read standard input")?;
            }
            let invocation = Invocation { module, arguments: &self.command, input: &input };
            compare(&invocation, &self.grants.into(), &settings)
        })?;
        if differences.is_empty() {
            output::print(b"no difference\n")?;
            return Ok(ExitCode::SUCCESS);
        }
        for line in differences.iter().flat_map(|text| text.lines()) {
            output::print(format!("{}\n", printable(line)).as_bytes())?;
        }
        Ok(ExitCode::FAILURE)
    }

    #[cfg(not(feature = "fuzz"))]
    pub fn run(self) -> Result<ExitCode> {
        Err(super::fuzz::missing_feature("diff"))
    }
}
