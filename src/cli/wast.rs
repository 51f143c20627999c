//! `wasmelt wast`: running test scripts.
//!
//! Each script gets a process, so that a crash costs one script and is reported as its failure.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output, Stdio};
use std::{env, io};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use super::settings::SettingsFlags;
use super::{files, meter};
use crate::codegen::Addressing;
use crate::settings::Settings;
use crate::support::escape::printable;
use crate::support::output;
use crate::testing::wast::{self, Route, Tally, Threading};

/// Run scripts in the format of the WebAssembly specification's tests
#[derive(Args)]
#[command(after_help = "\
Examples:
  wasmelt wast testsuite/*.wast
  wasmelt wast --round-trip size -O1 memory.wast
  wasmelt wast --replay memory.wast")]
pub struct Wast {
    /// The .wast files, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// How compiled code reaches its memory
    #[arg(long, value_name = "MODE", value_enum, default_value_t = Mode::Fixed)]
    addressing: Mode,

    /// Make each call by running an executable of its own
    #[arg(long, group = "closed", conflicts_with = "addressing")]
    executables: bool,

    /// Make one executable of each module, which makes the script's calls in order
    #[arg(long, group = "closed", conflicts_with_all = ["addressing", "round_trip"])]
    replay: bool,

    /// Compile each executable as if its module spawned threads
    #[arg(long, requires = "closed")]
    threaded: bool,

    /// Make each executable a training one, which must leave a profile
    #[arg(long, hide = true, requires = "closed")]
    train: bool,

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
    /// As in a plug-in or an object file, for each module that is linked to no other
    Hosted,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Goal {
    Speed,
    Size,
}

impl Wast {
    pub fn run(self) -> Result<ExitCode> {
        let route = self.route();
        let settings = Settings { trains: self.train, ..self.settings.into() };
        let tally = match self.only {
            Some(position) => {
                let file = self.files.get(position).context("there is no file at that position")?;
                run_here(file, &settings, route)?
            }
            None => run_all(&self.files, &settings, route)?,
        };
        output::print_line(tally)?;
        Ok(if tally.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn route(&self) -> Route {
        let threading = if self.threaded { Threading::Always } else { Threading::AsNeeded };
        match (self.round_trip, self.addressing) {
            (Some(goal), _) => Route::RoundTrip { for_size: goal == Goal::Size },
            _ if self.executables => Route::Executables(threading),
            _ if self.replay => Route::Replay(threading),
            (None, Mode::Fixed) => Route::InProcess(Addressing::Fixed),
            (None, Mode::Based) => Route::InProcess(Addressing::Based),
            (None, Mode::Hosted) => Route::InProcess(Addressing::Hosted),
        }
    }
}

fn run_here(file: &Path, settings: &Settings, route: Route) -> Result<Tally> {
    run_script(file, settings, route).or_else(|error| fail_script(file, &format!("{error:#}")))
}

fn run_script(file: &Path, settings: &Settings, route: Route) -> Result<Tally> {
    let script = io::read_to_string(files::open(file)?)?;
    wast::run(&script, settings, route, |line, setback| {
        say(&format!("{}:{line}: {setback}", file.display())).map_err(io::Error::other)
    })
}

fn run_all(files: &[PathBuf], settings: &Settings, route: Route) -> Result<Tally> {
    settings.progress.begin("running scripts", files.len());
    meter::during(settings, |bar| {
        let mut total = Tally::default();
        for (position, file) in files.iter().enumerate() {
            total += match run_apart(position) {
                Ok(output) => bar.suspend(|| relay(file, &output))?,
                // The limit on processes has been reached.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => run_here(file, settings, route)?,
                Err(error) => return Err(error).context("cannot start a process for a script"),
            };
            settings.progress.step();
        }
        Ok(total)
    })
}

/// Repeats this process's command, for one file only.
fn run_apart(position: usize) -> io::Result<Output> {
    let mut args = env::args_os().skip(1);
    let mut command = Command::new(env::current_exe()?);
    command.args(args.next()).arg(format!("--only={position}")).args(args);
    command.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output()
}

/// Prints what a script's process reported, and returns its tally.
fn relay(file: &Path, ended: &Output) -> Result<Tally> {
    let text = String::from_utf8_lossy(&ended.stdout);
    let Some((report, tally)) = Tally::split_off(&text) else {
        output::print(text.as_bytes())?;
        return fail_script(file, &format!("its process ended early ({})", ended.status));
    };
    output::print(report.as_bytes())?;
    Ok(tally)
}

/// Counts a script that could not be run to its end as one failure.
fn fail_script(file: &Path, reason: &str) -> Result<Tally> {
    say(&format!("{}: failed: {reason}", file.display()))?;
    Ok(Tally { failed: 1, ..Tally::default() })
}

fn say(line: &str) -> Result<()> {
    output::print_line(printable(line))
}
