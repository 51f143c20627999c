//! From a case that fails to a small script that shows why.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::case::{Behavior, Case};
use super::oracle::Oracle;
use super::reduce::reduce;
use super::sexp::Sexp;
use super::subject::{Configuration, Failure, Subject};
use crate::passes;

/// How long a reduction may take. What it has by then is saved.
const REDUCTION_TIME: Duration = Duration::from_secs(180);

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
        let deadline = Instant::now() + REDUCTION_TIME;
        reduce(self.case.clone(), deadline, |case| {
            let behavior = case.binary().and_then(|binary| oracle.run(&binary, &case.calls).ok());
            let Some(behavior) = behavior else { return Ok(false) };
            let Some(failure) = subject.check(self.configuration, case, &behavior)? else { return Ok(false) };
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
