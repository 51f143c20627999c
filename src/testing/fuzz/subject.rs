//! The side of the comparison that is under test: one run of `wasmelt wast`, and how it fails.

use std::{fmt, fs};

use anyhow::{Context, Result};

use super::child::{self, Scratch};
use super::configuration::{Configuration, seconds_allowed};
use super::script::Script;
use crate::testing::wast::Tally;

/// How much of a failure's output is kept.
const DETAIL_LINES: usize = 4;
const DETAIL_COLUMNS: usize = 200;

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

impl Failure {
    pub fn from_report(report: &str) -> Failure {
        let mut detail: Vec<String> = vec![];
        for line in report.lines().filter(|line| !line.is_empty()).take(DETAIL_LINES) {
            // A line number would be wrong for the script as it is saved.
            let reason = line.split_once(": failed: ").map_or(line, |(_place, reason)| reason);
            detail.push(reason.chars().take(DETAIL_COLUMNS).collect());
        }
        let symptom = match detail.first() {
            _ if report.contains("SIGXCPU") => Symptom::Hang,
            Some(line) if line.starts_with("expected ") || line.starts_with("trap: ") => Symptom::Difference,
            _ => Symptom::Crash,
        };
        Failure { symptom, detail }
    }
}

/// Runs `script` in a process of its own, and tells how it fails, if it does.
pub fn check(script: &Script, configuration: Configuration, scratch: &Scratch) -> Result<Option<Failure>> {
    check_text(&configuration.text(script), configuration, scratch)
}

pub fn check_text(text: &str, configuration: Configuration, scratch: &Scratch) -> Result<Option<Failure>> {
    const FILE: &str = "case.wast";
    fs::write(scratch.path().join(FILE), text).context("cannot write a scratch file")?;
    let mut command = scratch.wasmelt();
    // With `--only`, the command starts no further process for the script.
    command.args(configuration.arguments()).args(["--only=0", FILE]);
    let output = child::run(&mut command, Some(seconds_allowed(text)))?;

    let report = match Tally::split_off(&String::from_utf8_lossy(&output.stdout)) {
        Some((_, Tally { failed: 0, skipped: 0, .. })) if output.status.success() => return Ok(None),
        Some((report, _)) => report.into(),
        None => format!("{}{}", String::from_utf8_lossy(&output.stderr), output.status),
    };
    Ok(Some(Failure::from_report(&report)))
}
