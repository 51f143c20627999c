//! From a case that fails to a small script that shows why.

use std::fmt::Write;

use anyhow::Result;

use super::case::{Behavior, Case};
use super::oracle::Oracle;
use super::reduce::reduce;
use super::sexp::Sexp;
use super::subject::{Configuration, Failure, Subject, Symptom};
use crate::passes;

/// How many variants a reduction may run. Unlike a time, it gives the same result on every machine.
const MAX_RUNS: u32 = 10_000;

/// A variant that hangs takes as long as this many others.
const RUNS_PER_HANG: u32 = 100;

pub struct Finding {
    pub configuration: Configuration,
    pub case: Case,
    pub behavior: Behavior,
    pub failure: Failure,
}

impl Finding {
    /// Whether the specification demands the behavior that wasmelt failed to show.
    pub fn is_genuine(&self, oracle: &Oracle) -> bool {
        self.case.binary().is_some_and(|binary| oracle.confirms(&binary, &self.case.calls, &self.behavior))
    }

    /// Replaces the case with the smallest that is found to have the same symptom.
    pub fn reduce(&mut self, oracle: &Oracle, subject: &Subject) -> Result<()> {
        let mut runs = 0;
        reduce(self.case.clone(), |case| {
            let Some(binary) = (runs < MAX_RUNS).then(|| case.binary()).flatten() else { return Ok(false) };
            runs += 1;
            let Ok(behavior) = oracle.run(&binary, &case.calls) else { return Ok(false) };
            let Some(failure) = subject.check(self.configuration, case, &behavior)? else { return Ok(false) };
            if failure.symptom == Symptom::Hang {
                runs += RUNS_PER_HANG;
            }
            let smaller =
                Finding { configuration: self.configuration, case: case.clone(), behavior, failure };
            let holds = smaller.failure.symptom == self.failure.symptom && smaller.is_genuine(oracle);
            if holds {
                *self = smaller;
            }
            Ok(holds)
        })
    }

    /// The first pass without which the case passes.
    pub fn suspect(&self, subject: &Subject) -> Result<Option<&'static str>> {
        for name in passes::names(self.configuration.level) {
            let without = Configuration { skipped_pass: Some(name), ..self.configuration };
            if subject.check(without, &self.case, &self.behavior)?.is_none() {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    /// The script, under `comments`.
    pub fn script(&self, comments: &[String]) -> Result<String> {
        let mut text = String::new();
        for comment in comments {
            writeln!(text, ";; {comment}")?;
        }
        for command in self.configuration.script(&self.case, &self.behavior).lines() {
            writeln!(text, "{}", Sexp::parse(command).pretty())?;
        }
        Ok(text)
    }
}
