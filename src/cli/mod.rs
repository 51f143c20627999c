//! The command line. Each subcommand has a file, with its arguments and a `run` method.

mod compile;
mod completions;
mod diff;
mod executable;
mod explain;
mod fuzz;
mod input;
mod meter;
mod opt;
mod run;
mod settings;
mod wasm_opt;
mod wast;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::support::escape::printable;

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = "\
Examples:
  wasmelt compile app.wasm && ./app
  wasmelt run --dir . app.wasm input.txt
  wasmelt opt -Os lib.wasm -o lib.small.wasm
  wasmelt help compile"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Compile(compile::Compile),
    Run(run::Run),
    Opt(opt::Opt),
    Explain(explain::Explain),
    Wast(wast::Wast),
    Fuzz(fuzz::Fuzz),
    Diff(diff::Diff),
    Completions(completions::Completions),
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Command::Compile(command) => command.run(),
            Command::Run(command) => command.run(),
            Command::Opt(command) => command.run(),
            Command::Explain(command) => command.run(),
            Command::Wast(command) => command.run(),
            Command::Fuzz(command) => command.run(),
            Command::Diff(command) => command.run(),
            Command::Completions(command) => command.run(Cli::command()),
        }
    }
}

/// Runs the command that the process's arguments name, and returns its exit code.
pub fn main() -> ExitCode {
    run(std::env::args_os().collect()).unwrap_or_else(|error| {
        // A message may quote the module. It keeps its line breaks, which a source excerpt needs.
        format!("error: {error:#}").lines().for_each(|line| eprintln!("{}", printable(line)));
        ExitCode::FAILURE
    })
}

fn run(args: Vec<OsString>) -> anyhow::Result<ExitCode> {
    if wasm_opt::asks_for_version(&args) {
        println!("{}", wasm_opt::VERSION);
        return Ok(ExitCode::SUCCESS);
    }
    let cli = Cli::parse_from(wasm_opt::respell(args)?);
    // A thread outside the pool would sleep and be woken for each of a hundred parallel steps.
    rayon::ThreadPoolBuilder::new().use_current_thread().build_global()?;
    cli.command.run()
}
