//! `wasmelt wast`: running test scripts.
//!
//! Each script gets a process, so that a crash costs one script and is reported as its failure.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output, Stdio};
use std::{env, fs};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use super::meter;
use super::settings::SettingsFlags;
use crate::codegen::Addressing;
use crate::settings::Settings;
use crate::support::escape::printable;
use crate::testing::wast::{self, Route, Tally};

/// Run scripts in the format of the WebAssembly specification's tests
#[derive(Args)]
#[command(after_help = "\
Examples:
  wasmelt wast testsuite/*.wast
  wasmelt wast --round-trip size -O1 memory.wast")]
pub struct Wast {
    /// The .wast files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// How compiled code reaches its memory
    #[arg(long, value_name = "MODE", value_enum, default_value_t = Mode::Fixed)]
    addressing: Mode,

    /// Make each call by running an executable of its own
    #[arg(long, conflicts_with = "addressing")]
    executables: bool,

    /// Run what `wasmelt opt` makes of each module, at the same level
    #[arg(long, value_name = "GOAL", value_enum, conflicts_with_all = ["addressing", "executables"])]
    round_trip: Option<Goal>,

    #[command(flatten)]
    settings: SettingsFlags,

    /// Run only the file at this position, in this process
    #[arg(long, hide = true, value_name = "POSITION")]
    only: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    /// At a fixed address, as in an executable, while no other instance is there
    Fixed,
    /// Through a base pointer
    Based,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Goal {
    Speed,
    Size,
}

impl Wast {
    pub fn run(self) -> Result<ExitCode> {
        let tally = match self.only {
            Some(position) => {
                let file = self.files.get(position).context("there is no file at that position")?;
                let addressing = match self.addressing {
                    Mode::Fixed => Addressing::Fixed,
                    Mode::Based => Addressing::Based,
                };
                let route = match self.round_trip {
                    Some(goal) => Route::RoundTrip { for_size: goal == Goal::Size },
                    None if self.executables => Route::Executables,
                    None => Route::InProcess(addressing),
                };
                run_here(file, &self.settings.into(), route)?
            }
            None => run_all(&self.files, &self.settings.into())?,
        };
        writeln!(io::stdout(), "{tally}")?;
        Ok(if tally.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn run_here(file: &Path, settings: &Settings, route: Route) -> Result<Tally> {
    let outcome = fs::read_to_string(file).map_err(Into::into).and_then(|script| {
        wast::run(&script, settings, route, |line, setback| {
            say(&format!("{}:{line}: {setback}", file.display()))
        })
    });
    outcome.or_else(|error| fail_script(file, &format!("{error:#}")))
}

fn run_all(files: &[PathBuf], settings: &Settings) -> Result<Tally> {
    settings.progress.begin("running scripts", files.len());
    meter::during(settings, |bar| {
        files.iter().enumerate().try_fold(Tally::default(), |sum, (position, file)| {
            let output = run_apart(position)?;
            settings.progress.step();
            Ok(sum + bar.suspend(|| relay(file, &output))?)
        })
    })
}

/// Repeats this process's command, for one file only.
fn run_apart(position: usize) -> Result<Output> {
    let mut args = env::args_os().skip(1);
    let mut command = Command::new(env::current_exe()?);
    command.args(args.next()).arg(format!("--only={position}")).args(args);
    command
        .stdin(Stdio::inherit())
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start a process for a script")
}

/// Prints what a script's process reported, and returns its tally.
fn relay(file: &Path, output: &Output) -> Result<Tally> {
    let text = String::from_utf8_lossy(&output.stdout);
    let finished = Tally::split_off(&text);
    io::stdout().write_all(finished.map_or(&*text, |(report, _)| report).as_bytes())?;
    match finished {
        Some((_, tally)) => Ok(tally),
        None => fail_script(file, &format!("its process ended early ({})", output.status)),
    }
}

/// Counts a script that could not be run to its end as one failure.
fn fail_script(file: &Path, reason: &str) -> Result<Tally> {
    say(&format!("{}: failed: {reason}", file.display()))?;
    Ok(Tally { failed: 1, ..Tally::default() })
}

fn say(line: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(line))
}
