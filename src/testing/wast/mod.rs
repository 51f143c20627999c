//! Running scripts in the format of the specification's tests.
//!
//! Every directive passes, fails, or is skipped because it needs a feature that we lack. The kind of a trap
//! is checked. The wording of other errors is not, and a module that a script expects to be refused may be
//! refused as unsupported.

mod executables;
mod runner;
mod spectest;
mod tally;
mod values;

use std::{fmt, io};

use anyhow::{Result, anyhow};
use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};
use wast::token::Span;
use wast::{Wast, WastDirective};

pub use tally::Tally;

use self::executables::Executables;
use self::runner::Runner;
use crate::codegen::Addressing;
use crate::decode::Unsupported;
use crate::driver::rewrite;
use crate::load::instance::MemoryCount;
use crate::settings::Settings;

/// A way from a script's modules to their execution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// As instances in this process.
    InProcess(Addressing),
    /// As an executable for each call. Only this route has a closed world.
    Executables,
    /// As instances in this process of what `opt` makes of each module.
    RoundTrip { for_size: bool },
}

/// Why a directive did not pass.
#[derive(Clone, Debug)]
pub enum Setback {
    Failed(String),
    Skipped(String),
}

impl From<anyhow::Error> for Setback {
    fn from(error: anyhow::Error) -> Setback {
        let reason = format!("{error:#}");
        if error.is::<Unsupported>() { Setback::Skipped(reason) } else { Setback::Failed(reason) }
    }
}

impl fmt::Display for Setback {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Setback::Failed(reason) => write!(f, "failed: {reason}"),
            Setback::Skipped(reason) => write!(f, "skipped: {reason}"),
        }
    }
}

/// Runs a script, and calls `report` with the line number of each directive that does not pass.
pub fn run(
    script: &str,
    settings: &Settings,
    route: Route,
    mut report: impl FnMut(usize, &Setback) -> io::Result<()>,
) -> Result<Tally> {
    let locate = |error: wast::Error| {
        let (line, column) = error.span().linecol_in(script);
        anyhow!("line {}, column {}: {}", line + 1, column + 1, error.message())
    };
    let mut lexer = Lexer::new(script);
    // The suite's tests of names hold every kind of character.
    lexer.allow_confusing_unicode(true);
    let buffer = ParseBuffer::new_with_lexer(lexer).map_err(locate)?;
    let Wast { directives } = parser::parse(&buffer).map_err(locate)?;

    let mut report = |span: Span, setback: &Setback| report(span.linecol_in(script).0 + 1, setback);
    let mut in_process = |directives, addressing, round_trip: Option<&rewrite::Options>| {
        let mut runner = Runner::new(settings, addressing, round_trip)?;
        let tally = count(directives, |directive| runner.run(directive), &mut report)?;
        let MemoryCount { fixed, based } = runner.memories_made();
        Ok(Tally { fixed, based, ..tally })
    };
    match route {
        Route::InProcess(addressing) => in_process(directives, addressing, None),
        Route::RoundTrip { for_size } => {
            let settings = Settings { for_size, ..settings.clone() };
            in_process(
                directives,
                Addressing::Based,
                Some(&rewrite::Options { settings, ..Default::default() }),
            )
        }
        Route::Executables => {
            let mut executables = Executables::new(settings)?;
            count(directives, |directive| executables.run(directive), report)
        }
    }
}

fn count<'a>(
    directives: Vec<WastDirective<'a>>,
    mut carry_out: impl FnMut(WastDirective<'a>) -> Result<(), Setback>,
    mut report: impl FnMut(Span, &Setback) -> io::Result<()>,
) -> Result<Tally> {
    let mut tally = Tally::default();
    for directive in directives {
        let span = directive.span();
        let outcome = carry_out(directive);
        match outcome {
            Ok(()) => tally.passed += 1,
            Err(Setback::Failed(_)) => tally.failed += 1,
            Err(Setback::Skipped(_)) => tally.skipped += 1,
        }
        if let Err(setback) = outcome {
            report(span, &setback)?;
        }
    }
    Ok(tally)
}
