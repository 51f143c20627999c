//! A script's directives in the form that every route takes them, and what each expects.

use anyhow::Result;
use wast::token::Id;
use wast::{QuoteWat, QuoteWatTest, WastDirective, WastExecute, WastRet};

use super::component::CanonicalTrap;
use super::outcome::{Outcome, fail};
use super::values::{Observed, Pattern};
use crate::decode::text;
use crate::load::instance::Trapped;
use crate::runtime::abi::Trap;

pub enum Directive<'a> {
    /// Defines a module and instantiates it.
    Module(QuoteWat<'a>),
    Definition(QuoteWat<'a>),
    Instance {
        name: Option<Id<'a>>,
        definition: Option<Id<'a>>,
    },
    /// Lets later modules import from an instance.
    Register {
        name: &'a str,
        instance: Option<Id<'a>>,
    },
    /// Calls a function, reads a global, or instantiates a module that nothing else uses.
    Action(WastExecute<'a>, Expectation<'a>),
    /// Expects a module to be malformed or invalid.
    Refusal {
        module: QuoteWat<'a>,
        message: &'a str,
    },
    Unlinkable {
        module: QuoteWat<'a>,
        message: &'a str,
    },
    Unsupported,
}

impl<'a> From<WastDirective<'a>> for Directive<'a> {
    fn from(directive: WastDirective<'a>) -> Directive<'a> {
        match directive {
            WastDirective::Module(module) => Directive::Module(module),
            WastDirective::ModuleDefinition(module) => Directive::Definition(module),
            WastDirective::ModuleInstance { instance, module, .. } => {
                Directive::Instance { name: instance, definition: module }
            }
            WastDirective::Register { name, module, .. } => Directive::Register { name, instance: module },
            WastDirective::Invoke(call) => Directive::Action(WastExecute::Invoke(call), Expectation::NoTrap),
            WastDirective::AssertReturn { exec, results, .. } => {
                Directive::Action(exec, Expectation::Results(results))
            }
            WastDirective::AssertTrap { exec, message, .. } => {
                Directive::Action(exec, Expectation::Trap(message))
            }
            WastDirective::AssertExhaustion { call, message, .. } => {
                Directive::Action(WastExecute::Invoke(call), Expectation::Trap(message))
            }
            WastDirective::AssertException { exec, .. } => {
                Directive::Action(exec, Expectation::Trap(Trap::UncaughtException.message()))
            }
            WastDirective::AssertMalformed { module, message, .. }
            | WastDirective::AssertInvalid { module, message, .. } => Directive::Refusal { module, message },
            WastDirective::AssertUnlinkable { module, message, .. } => {
                Directive::Unlinkable { module: QuoteWat::Wat(module), message }
            }
            WastDirective::AssertSuspension { .. }
            | WastDirective::AssertInvalidCustom { .. }
            | WastDirective::AssertMalformedCustom { .. }
            | WastDirective::Thread(_)
            | WastDirective::Wait { .. } => Directive::Unsupported,
        }
    }
}

/// The binary form of a script's module.
pub fn encode(module: &mut QuoteWat) -> Result<Vec<u8>> {
    match module.to_test()? {
        QuoteWatTest::Binary(binary) => Ok(binary),
        QuoteWatTest::Text(text) => text::assemble(str::from_utf8(&text)?),
    }
}

/// What an action did, once it could be tried: its results, or the error that stopped it.
pub type Attempt<T = Vec<Observed>> = Result<T>;

/// How an action must end.
pub enum Expectation<'a> {
    NoTrap,
    Results(Vec<WastRet<'a>>),
    /// A trap with this message.
    Trap(&'a str),
}

impl Expectation<'_> {
    pub fn judge(&self, attempt: Attempt) -> Outcome {
        match self {
            Expectation::NoTrap => Ok(attempt.map(drop)?),
            Expectation::Results(expected) => expect_results(&attempt?, expected),
            Expectation::Trap(expected) => expect_trap(attempt, expected),
        }
    }
}

fn expect_results(found: &[Observed], expected: &[WastRet]) -> Outcome {
    let expected = expected.iter().map(Pattern::new).collect::<Outcome<Vec<_>>>()?;
    let agree = expected.iter().zip(found).all(|(pattern, &value)| pattern.matches(value));
    if agree && expected.len() == found.len() {
        return Ok(());
    }
    fail(format!("expected {}, got {}", list(&expected), list(found)))
}

fn expect_trap(attempt: Attempt, expected: &str) -> Outcome {
    let found = match attempt {
        Ok(results) => list(&results),
        Err(error) => match error.downcast_ref::<Trapped>() {
            Some(trapped) if is_wording_of(trapped.trap, expected) => return Ok(()),
            _ if error.downcast_ref().is_some_and(|trap: &CanonicalTrap| trap.is_meant_by(expected)) => {
                return Ok(());
            }
            _ => format!("{error:#}"),
        },
    };
    fail(format!("expected the trap \"{expected}\", got {found}"))
}

/// A script may cut the wording short, or add a detail such as an index or the kind of a reference.
fn is_wording_of(trap: Trap, text: &str) -> bool {
    // The scripts of components have wasmtime's wording.
    let text = text.strip_prefix("wasm trap: ").unwrap_or(text);
    let text = if text == "wasm `unreachable` instruction executed" { "unreachable" } else { text };
    if ["null structure reference", "null array reference", "null i31 reference"].contains(&text) {
        return trap == Trap::NullReference;
    }
    trap.message().starts_with(text) || text.starts_with(trap.message())
}

/// Judges a [`Directive::Refusal`] by what came of decoding its module.
pub fn expect_refusal<T>(decoded: Outcome<T>, message: &str) -> Outcome {
    match decoded {
        Ok(_) => fail(format!("expected \"{message}\", but the module was accepted")),
        Err(_) => Ok(()),
    }
}

pub fn no_export<T>(name: &str) -> Outcome<T> {
    fail(format!("the module exports nothing named \"{name}\""))
}

fn list(items: &[impl ToString]) -> String {
    format!("({})", items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
}
