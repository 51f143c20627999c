//! The command line. Each subcommand has a file, with its arguments and a `run` method.

#[cfg(native)]
mod compile;
mod completions;
#[cfg(native)]
mod diff;
#[cfg(not(native))]
mod elsewhere;
#[cfg(native)]
mod exec;
#[cfg(native)]
mod executable;
mod explain;
mod files;
#[cfg(native)]
mod fuzz;
mod input;
#[cfg(not(target_family = "wasm"))]
mod meter;
/// There is no second thread to draw a progress bar.
#[cfg(target_family = "wasm")]
mod meter {
    pub fn during<T>(_: &crate::settings::Settings, work: impl FnOnce(()) -> T) -> T {
        work(())
    }
}
mod opt;
mod profile;
#[cfg(native)]
mod run;
mod settings;
mod wasm_opt;
#[cfg(native)]
mod wast;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

#[cfg(not(native))]
use self::elsewhere::{
    Unavailable as Compile, Unavailable as Diff, Unavailable as Fuzz, Unavailable as Run, Unavailable as Wast,
};
#[cfg(native)]
use self::{compile::Compile, diff::Diff, fuzz::Fuzz, run::Run, wast::Wast};
use crate::support::escape::printable;
use crate::support::{output, threads};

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
    Compile(Compile),
    Run(Run),
    Opt(opt::Opt),
    Explain(explain::Explain),
    Wast(Wast),
    Fuzz(Fuzz),
    Diff(Diff),
    Completions(completions::Completions),
}

impl Command {
    fn run(self) -> Result<ExitCode> {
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
    match run(std::env::args_os().collect()) {
        Ok(code) => code,
        Err(error) => {
            // A message may quote the module. It keeps its line breaks, which a source excerpt needs.
            for line in format!("error: {error:#}").lines() {
                output::log(printable(line));
            }
            ExitCode::FAILURE
        }
    }
}

fn run(args: Vec<OsString>) -> Result<ExitCode> {
    if wasm_opt::asks_for_version(&args) {
        output::print_line(wasm_opt::VERSION)?;
        return Ok(ExitCode::SUCCESS);
    }
    let cli = match parse(wasm_opt::respell(args)?) {
        Ok(cli) => cli,
        Err(message) => return show(&message),
    };
    match &cli.command {
        // The time of a thread outside the pool is that of the serial work, which the log shows.
        #[cfg(native)]
        Command::Compile(command) if command.is_verbose() => threads::ensure_pool(),
        // Such a thread must sleep and be woken for each of a hundred parallel steps.
        _ => threads::join_new_pool(),
    }
    cli.command.run()
}

/// `-O` takes the next argument as its level, as in `-O 2`. Where that makes no sense, it stands for `-Os`.
fn parse(mut args: Vec<OsString>) -> Result<Cli, clap::Error> {
    let outcome = Cli::try_parse_from(&args);
    if let Err(error) = &outcome
        && error.kind() == clap::error::ErrorKind::InvalidValue
        && let Some(bare) = args.iter_mut().find(|arg| *arg == "-O")
    {
        *bare = "-Os".into();
        return Cli::try_parse_from(args).or(outcome);
    }
    outcome
}

/// Prints the help, the version or what is wrong with the flags.
fn show(message: &clap::Error) -> Result<ExitCode> {
    let text = message.render().to_string();
    let is_for_terminal =
        if message.use_stderr() { io::stderr().is_terminal() } else { io::stdout().is_terminal() };
    if is_for_terminal {
        // In colour.
        message.print()?;
    } else if message.use_stderr() {
        output::log(text.trim_end());
    } else {
        output::print(text.as_bytes())?;
    }
    Ok(ExitCode::from(message.exit_code() as u8))
}
