//! `wasmelt completions`: teaching a shell the commands and their flags.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use clap_complete::Shell;

use crate::support::output;

/// Print a script that lets a shell complete commands and flags
#[derive(Args)]
#[command(after_help = "\
Examples:
  source <(wasmelt completions bash)
  wasmelt completions zsh > ~/.zfunc/_wasmelt
  wasmelt completions fish > ~/.config/fish/completions/wasmelt.fish")]
pub struct Completions {
    /// The shell that is to read the script
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut commands: clap::Command) -> Result<ExitCode> {
        let mut script = vec![];
        clap_complete::generate(self.shell, &mut commands, "wasmelt", &mut script);
        output::print(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
