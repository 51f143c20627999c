//! The command line. Each subcommand has a file, with its arguments and a `run` method.

mod compile;
mod diff;
mod executable;
mod fuzz;
mod input;
mod run;
mod settings;
mod wast;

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
enum Command {
    Compile(compile::Compile),
    Run(run::Run),
    Wast(wast::Wast),
    Fuzz(fuzz::Fuzz),
    Diff(diff::Diff),
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Command::Compile(command) => command.run(),
            Command::Run(command) => command.run(),
            Command::Wast(command) => command.run(),
            Command::Fuzz(command) => command.run(),
            Command::Diff(command) => command.run(),
        }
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
