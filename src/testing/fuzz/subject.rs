//! The side of the comparison that is under test: wasmelt, in one of its configurations.

use std::{fmt, fs};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::case::{Behavior, Case};
use super::child;
use crate::codegen::Addressing;
use crate::settings::OptLevel;
use crate::testing::wast::{Route, Tally};

/// The processor time for a script of no length, in seconds.
const BASE_SECONDS: u64 = 2;

/// The bytes of script that earn another second.
const BYTES_PER_SECOND: usize = 100_000;

/// How much of a failure's output is kept.
const DETAIL_LINES: usize = 4;
const DETAIL_COLUMNS: usize = 200;

#[derive(Clone, Copy, Debug)]
pub struct Configuration {
    pub route: Route,
    pub level: OptLevel,
    pub skipped_pass: Option<&'static str>,
}

impl Configuration {
    /// The arguments with which wasmelt runs a script in this way.
    fn arguments(self) -> Vec<String> {
        let route = match self.route {
            Route::InProcess(Addressing::Fixed) => "--addressing=fixed",
            Route::InProcess(Addressing::Based) => "--addressing=based",
            Route::Executables => "--executables",
            Route::Replay => "--replay",
            Route::RoundTrip { for_size: false } => "--round-trip=speed",
            Route::RoundTrip { for_size: true } => "--round-trip=size",
        };
        let mut arguments = vec!["wast".into(), format!("-O{}", self.level), route.into(), "--verify".into()];
        arguments.extend(self.skipped_pass.map(|name| format!("--skip-pass={name}")));
        arguments
    }

    /// The script that passes if wasmelt agrees that `case` has `behavior`.
    pub fn script(self, case: &Case, behavior: &Behavior) -> String {
        if self.route == Route::Executables {
            let (case, behavior) = case.closed(behavior);
            return case.script(&behavior);
        }
        case.script(behavior)
    }
}

impl fmt::Display for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "wasmelt {}", self.arguments().join(" "))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    /// A result or a trap is not the expected one.
    Difference,
    /// A panic, a signal, a verifier's complaint or a refusal of the module.
    Crash,
    Hang,
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Symptom::Difference => "a difference",
            Symptom::Crash => "a crash",
            Symptom::Hang => "a hang",
        })
    }
}

pub struct Failure {
    pub symptom: Symptom,
    /// The first lines of what wasmelt said.
    pub detail: Vec<String>,
}

/// Runs scripts, one at a time.
pub struct Subject {
    scratch: TempDir,
}

impl Subject {
    pub fn new() -> Result<Subject> {
        Ok(Subject { scratch: TempDir::with_prefix("wasmelt-").context("cannot make a scratch directory")? })
    }

    /// How wasmelt fails to show `behavior` on `case`, if it does.
    pub fn check(
        &self,
        configuration: Configuration,
        case: &Case,
        behavior: &Behavior,
    ) -> Result<Option<Failure>> {
        const FILE: &str = "case.wast";
        let script = configuration.script(case, behavior);
        fs::write(self.scratch.path().join(FILE), &script).context("cannot write a scratch file")?;
        let mut command = child::wasmelt();
        // The script needs no process of its own beyond this one.
        command.env("TMPDIR", self.scratch.path()).current_dir(&self.scratch);
        command.args(configuration.arguments()).args(["--only=0", FILE]);
        let output = child::run(&mut command, BASE_SECONDS + (script.len() / BYTES_PER_SECOND) as u64)?;

        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let report = match Tally::split_off(&stdout) {
            Some((_, Tally { failed: 0, skipped: 0, .. })) if output.status.success() => return Ok(None),
            Some((report, _)) => report.into(),
            None => format!("{stderr}{}", output.status),
        };
        // A line number would be wrong for the script as it is saved.
        let without_place = |line| str::split_once(line, ": failed: ").map_or(line, |(_, reason)| reason);
        let lines = report.lines().filter(|line| !line.is_empty()).map(without_place);
        let detail: Vec<String> =
            lines.take(DETAIL_LINES).map(|line| line.chars().take(DETAIL_COLUMNS).collect()).collect();
        let symptom = match detail.first() {
            _ if report.contains("SIGXCPU") => Symptom::Hang,
            Some(line) if line.starts_with("expected ") || line.starts_with("trap: ") => Symptom::Difference,
            _ => Symptom::Crash,
        };
        Ok(Some(Failure { symptom, detail }))
    }
}
