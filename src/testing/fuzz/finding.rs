//! From a case in doubt to a small script that shows what is wrong.

use anyhow::{Context, Result};

use super::case::Case;
use super::child::Scratch;
use super::configuration::Configuration;
use super::generate::Origin;
use super::oracle::Oracle;
use super::reduce::reduce;
use super::script::{Script, pretty};
use super::subject::{self, Failure, Symptom};
use crate::passes;

/// How many variants a reduction may run. Unlike a time, it gives the same result on every machine.
const MAX_RUNS: u32 = 10_000;

/// A variant that hangs takes as long as this many others.
const RUNS_PER_HANG: u32 = 100;

pub struct Finding {
    pub configuration: Configuration,
    pub script: Script,
    pub failure: Failure,
}

impl Finding {
    /// The script as it is saved, under `comments`.
    pub fn text(&self, comments: &[String]) -> String {
        let mut text = String::new();
        for comment in comments {
            text += &format!(";; {comment}\n");
        }
        text + &pretty(&self.configuration.text(&self.script))
    }
}

/// What a careful test of a case shows.
pub enum Conclusion {
    Passes,
    /// The case has no one right behavior.
    Undecidable,
    Fails(Finding),
}

pub struct Investigator<'a> {
    oracle: Oracle,
    other_nans: Oracle,
    scratch: &'a Scratch,
}

impl<'a> Investigator<'a> {
    pub fn new(scratch: &'a Scratch) -> Result<Investigator<'a>> {
        Ok(Investigator { oracle: Oracle::careful()?, other_nans: Oracle::with_other_nans()?, scratch })
    }

    /// Tests a case with the careful oracle, and with a process for each route.
    pub fn examine(&self, origin: Origin) -> Result<Conclusion> {
        let Some(case) = origin.case() else { return Ok(Conclusion::Undecidable) };
        let binaries = case.encode().with_context(|| format!("internal error: {origin} is invalid"))?;
        let Ok(open) = self.oracle.observe_encoded(case, &binaries) else {
            return Ok(Conclusion::Undecidable);
        };
        let Ok(merged) = open.clone().merged(&self.oracle) else { return Ok(Conclusion::Undecidable) };
        for configuration in Configuration::all_for(origin) {
            let script = if configuration.is_closed() { &merged } else { &open };
            let Some(failure) = subject::check(script, configuration, self.scratch)? else { continue };
            if !self.is_demanded(script) {
                return Ok(Conclusion::Undecidable);
            }
            return Ok(Conclusion::Fails(Finding { configuration, script: script.clone(), failure }));
        }
        Ok(Conclusion::Passes)
    }

    /// Whether the specification demands what `script` asserts, as far as another choice of NaNs can tell.
    fn is_demanded(&self, script: &Script) -> bool {
        self.other_nans.observe(script.case.clone()).is_ok_and(|other| other.records == script.records)
    }

    /// Replaces the case of `finding` with the smallest that is found to have the same symptom.
    pub fn reduce(&self, finding: &mut Finding) -> Result<()> {
        let mut runs = 0;
        reduce(finding.script.case.clone(), |case| self.try_variant(finding, case, &mut runs))
    }

    /// Makes `case` that of `finding` if it has the same symptom, and returns whether it has.
    fn try_variant(&self, finding: &mut Finding, case: &Case, runs: &mut u32) -> Result<bool> {
        if *runs >= MAX_RUNS {
            return Ok(false);
        }
        let Ok(binaries) = case.encode() else { return Ok(false) };
        *runs += 1;
        let Ok(script) = self.oracle.observe_encoded(case.clone(), &binaries) else { return Ok(false) };
        let Some(failure) = subject::check(&script, finding.configuration, self.scratch)? else {
            return Ok(false);
        };
        if failure.symptom == Symptom::Hang {
            *runs += RUNS_PER_HANG;
        }
        if failure.symptom != finding.failure.symptom || !self.is_demanded(&script) {
            return Ok(false);
        }
        finding.script = script;
        finding.failure = failure;
        Ok(true)
    }

    /// The first pass without which the script of `finding` passes.
    pub fn blame(&self, finding: &Finding) -> Result<Option<&'static str>> {
        for name in passes::names(finding.configuration.level) {
            let without = Configuration { skipped_pass: Some(name), ..finding.configuration };
            if subject::check(&finding.script, without, self.scratch)?.is_none() {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }
}
