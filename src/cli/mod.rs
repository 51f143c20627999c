//! The command line. Each subcommand has a file, with its arguments and a `run` method.

mod settings;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::text::printable;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {}
    }
}

/// Runs the command that the process's arguments name, and returns its exit code.
pub fn main() -> ExitCode {
    Cli::try_parse().map_or_else(|error| error.exit(), |cli| cli.command.run()).unwrap_or_else(|error| {
        // A message may quote the module. It keeps its line breaks, which a source excerpt needs.
        format!("error: {error:#}").lines().for_each(|line| eprintln!("{}", printable(line)));
        ExitCode::FAILURE
    })
}
