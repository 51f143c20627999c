//! Testing a batch of cases as cheaply as possible.
//!
//! Starting a process costs as much as testing a case does, so one child process generates a whole batch,
//! asks the oracle, and runs each route. It prints a line for each case that it is done with. At the first
//! failure it ends, if that has not ended it already, so the case in doubt is the first without a line.

use std::io::{self, Write};

use anyhow::{Result, ensure};

use super::child::{self, Scratch};
use super::components;
use super::configuration::{Configuration, seconds_allowed};
use super::generate::Origin;
use super::oracle::Oracle;
use crate::testing::wast::{self, Setback};

/// The processor time for generating a case and asking the oracle about it, in seconds.
const ORACLE_SECONDS: u64 = 20;

/// What became of a case that is not in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// wasmelt agrees with the oracle, and nothing trapped.
    Finished,
    /// wasmelt agrees with the oracle, on a trap too.
    Trapped,
    /// The case has no one right behavior.
    Discarded,
}

impl Verdict {
    const ALL: [Verdict; 3] = [Verdict::Finished, Verdict::Trapped, Verdict::Discarded];

    fn word(self) -> &'static str {
        match self {
            Verdict::Finished => "finished",
            Verdict::Trapped => "trapped",
            Verdict::Discarded => "discarded",
        }
    }

    fn from_word(word: &str) -> Option<Verdict> {
        Verdict::ALL.into_iter().find(|verdict| verdict.word() == word)
    }
}

pub struct Screened {
    /// One for each case before the first that is in doubt.
    pub verdicts: Vec<Verdict>,
    /// What the child process said of that case, and how it ended.
    pub complaint: String,
}

/// Tests `batch` in a child process.
pub fn screen(batch: &[Origin], scratch: &Scratch) -> Result<Screened> {
    let mut command = scratch.wasmelt();
    command.args(["fuzz", "--screen"]).args(batch.iter().map(Origin::to_string));
    let output = child::run(&mut command, None)?;
    let verdicts = String::from_utf8_lossy(&output.stdout).lines().map_while(Verdict::from_word).collect();
    let complaint = format!("{}{}", String::from_utf8_lossy(&output.stderr), output.status);
    Ok(Screened { verdicts, complaint })
}

/// The child process's side of [`screen`].
pub fn screen_here(batch: &[String]) -> Result<()> {
    let oracle = Oracle::quick()?;
    for origin in batch {
        let verdict = test(origin.parse()?, &oracle)?;
        writeln!(io::stdout(), "{}", verdict.word())?;
    }
    Ok(())
}

/// It is an error if wasmelt disagrees with the oracle.
fn test(origin: Origin, oracle: &Oracle) -> Result<Verdict> {
    child::allow_seconds(ORACLE_SECONDS);
    if let Origin::Component(seed) = origin {
        let Some(observed) = components::observe(seed, oracle.engine())? else {
            return Ok(Verdict::Discarded);
        };
        for configuration in Configuration::all_for(origin) {
            pass(&observed.script, configuration)?;
        }
        return Ok(if observed.trapped { Verdict::Trapped } else { Verdict::Finished });
    }
    let Some(case) = origin.case() else { return Ok(Verdict::Discarded) };
    let binaries = case.encode()?;
    let Ok(script) = oracle.observe_encoded(case, &binaries) else { return Ok(Verdict::Discarded) };
    let verdict = if script.has_no_trap() { Verdict::Finished } else { Verdict::Trapped };
    let open_text = script.text_with(&binaries);
    let Ok(merged) = script.merged(oracle) else { return Ok(Verdict::Discarded) };
    let closed_text = merged.with_main().text();

    for configuration in Configuration::all_for(origin) {
        pass(if configuration.is_closed() { &closed_text } else { &open_text }, configuration)?;
    }
    Ok(verdict)
}

/// It is an error if the script `text` does not pass.
fn pass(text: &str, configuration: Configuration) -> Result<()> {
    child::allow_seconds(seconds_allowed(text));
    let report = |_, setback: &Setback| writeln!(io::stderr(), "{setback}");
    let tally = wast::run(text, &configuration.settings(), configuration.route, report)?;
    ensure!(tally.failed == 0 && tally.skipped == 0, "`{configuration}` does not pass");
    Ok(())
}
