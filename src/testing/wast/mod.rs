//! Running scripts in the format of the specification's tests.
//!
//! Every directive passes, fails, or is skipped because it needs a feature that we lack or that its [`Route`]
//! lacks. The kind of a trap is checked. The wording of other errors is not, and a module that a script
//! expects to be refused may be refused as unsupported.

mod component;
mod directive;
mod executables;
mod hosted;
mod in_process;
mod launcher;
mod outcome;
mod replay;
mod scope;
mod spectest;
mod tally;
mod values;

use std::io;

use anyhow::{Result, anyhow};
use wast::Wast;
use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};

pub use self::launcher::Threading;
#[cfg(test)]
pub use self::launcher::train;
pub use self::outcome::Setback;
pub use self::tally::Tally;

use self::directive::Directive;
use self::executables::Executables;
use self::in_process::InProcess;
use self::outcome::Outcome;
use crate::codegen::Addressing;
use crate::decode::text::Unfolded;
use crate::driver::rewrite;
use crate::load::instance::MemoryCount;
use crate::settings::Settings;

/// A way from a script's modules to their execution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// As instances in this process. A module that is linked to another cannot be hosted, and is then based.
    InProcess(Addressing),
    /// As instances in this process of what `opt` makes of each module.
    RoundTrip { for_size: bool },
    /// As an executable for each call, in a closed world.
    Executables(Threading),
    /// As an executable for each instance, in a closed world, which makes the script's calls in order.
    Replay(Threading),
}

/// Runs a script, and calls `report` with the line number of each directive that does not pass.
pub fn run(
    script: &str,
    settings: &Settings,
    route: Route,
    mut report: impl FnMut(usize, &Setback) -> io::Result<()>,
) -> Result<Tally> {
    let unfolded = Unfolded::new(script);
    let script = &*unfolded.text;
    let locate = |error| anyhow!("{}", unfolded.describe(&error));
    let mut lexer = Lexer::new(script);
    // The suite's tests of names hold every kind of character.
    lexer.allow_confusing_unicode(true);
    let buffer = ParseBuffer::new_with_lexer(lexer).map_err(locate)?;
    let Wast { directives } = parser::parse(&buffer).map_err(locate)?;

    let lines = line_numbers(script, directives.iter().map(|directive| directive.span().offset()));
    let directives = directives.into_iter().map(Directive::from);
    let (addressing, round_trip) = match route {
        Route::Replay(threading) => {
            return count(&lines, replay::run(directives, settings, threading)?, &mut report);
        }
        Route::Executables(threading) => {
            let mut executables = Executables::new(settings, threading)?;
            return count(&lines, directives.map(|directive| executables.run(directive)), &mut report);
        }
        Route::InProcess(addressing) => (addressing, None),
        Route::RoundTrip { for_size } => {
            let settings = Settings { for_size, ..settings.clone() };
            (Addressing::Based, Some(rewrite::Options { settings, ..Default::default() }))
        }
    };
    let mut in_process = InProcess::new(settings, addressing, round_trip)?;
    let directives: Vec<_> = directives.collect();
    let registered = hosted::registered(&directives);
    let outcomes =
        (0..).zip(directives).map(|(position, it)| in_process.run(it, registered.contains(&position)));
    let tally = count(&lines, outcomes, &mut report)?;
    let MemoryCount { fixed, based, hosted } = in_process.memories_made();
    Ok(Tally { fixed, based, hosted, ..tally })
}

/// The number, from 1, of the line at each of these offsets in `text`.
fn line_numbers(text: &str, offsets: impl Iterator<Item = usize>) -> Vec<usize> {
    let breaks: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    offsets.map(|offset| 1 + breaks.partition_point(|&line_break| line_break < offset)).collect()
}

fn count(
    lines: &[usize],
    outcomes: impl IntoIterator<Item = Outcome>,
    report: &mut impl FnMut(usize, &Setback) -> io::Result<()>,
) -> Result<Tally> {
    let mut tally = Tally::default();
    for (&line, outcome) in lines.iter().zip(outcomes) {
        match outcome {
            Ok(()) => tally.passed += 1,
            Err(Setback::Failed(_)) => tally.failed += 1,
            Err(Setback::Skipped(_)) => tally.skipped += 1,
        }
        if let Err(setback) = outcome {
            report(line, &setback)?;
        }
    }
    Ok(tally)
}

/// Runs a script whose every directive must pass.
#[cfg(test)]
pub fn verify(script: &str, settings: &Settings, route: Route) -> Result<()> {
    verify_except(script, settings, route, |_| false).map(drop)
}

/// Runs a script in this process, where every directive must pass, and then as executables, where none may
/// fail. Returns the tally of the executables, which counts what could not be replayed.
#[cfg(test)]
pub fn verify_in_both_worlds(script: &str, settings: &Settings) -> Result<Tally> {
    verify(script, settings, Route::InProcess(Addressing::Based))?;
    verify_except(script, settings, Route::Replay(Threading::AsNeeded), |setback| {
        matches!(setback, Setback::Skipped(_))
    })
}

#[cfg(test)]
fn verify_except(
    script: &str,
    settings: &Settings,
    route: Route,
    is_allowed: fn(&Setback) -> bool,
) -> Result<Tally> {
    let mut setbacks = String::new();
    let tally = run(script, settings, route, |line, setback| {
        if !is_allowed(setback) {
            setbacks += &format!("\nline {line}: {setback}");
        }
        Ok(())
    })?;
    anyhow::ensure!(setbacks.is_empty(), "by the route {route:?}:{setbacks}");
    Ok(tally)
}
