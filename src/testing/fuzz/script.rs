//! What a case does when it runs, and the `.wast` script that asserts it.

use std::fmt::{self, Write};

use super::case::{Case, literals};
use super::sexp::Sexp;
use crate::ir::Const;
use crate::runtime::abi::Trap;

/// How an instantiation or a call ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Returned(Vec<Const>),
    Trapped(Trap),
    /// It was not tried, since it needs an instance that could not be made.
    Skipped,
}

/// The outcomes of one stage of a case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub instantiation: Outcome,
    pub calls: Vec<Outcome>,
}

impl Record {
    pub fn has_no_trap(&self) -> bool {
        let returned = |outcome: &Outcome| matches!(outcome, Outcome::Returned(_));
        returned(&self.instantiation) && self.calls.iter().all(returned)
    }
}

/// A case, and a record for each of its stages.
#[derive(Clone, Debug)]
pub struct Script {
    pub case: Case,
    pub records: Vec<Record>,
}

impl Script {
    pub fn has_no_trap(&self) -> bool {
        self.records.iter().all(Record::has_no_trap)
    }

    /// The commands, one on each line.
    pub fn text(&self) -> String {
        let fields = self.case.stages.iter().map(|stage| self.case.fields(stage).to_string());
        self.commands(&Vec::from_iter(fields))
    }

    /// The same commands with the modules given as `binaries`, which are much quicker to read.
    pub fn text_with(&self, binaries: &[Vec<u8>]) -> String {
        let quoted = binaries.iter().map(|binary| format!("binary {}", string_literal(binary)));
        self.commands(&Vec::from_iter(quoted))
    }

    /// `contents` has for each stage what follows the keyword and the name of its module.
    fn commands(&self, contents: &[String]) -> String {
        let mut text = String::new();
        self.write_commands(&mut text, contents).expect("a string takes any text");
        text
    }

    fn write_commands(&self, text: &mut String, contents: &[String]) -> fmt::Result {
        let stages = &self.case.stages;
        let homes = self.case.homes();
        let name_of = |position: usize| stages[position].module.name().unwrap_or_default();
        for (position, (stage, record)) in stages.iter().zip(&self.records).enumerate() {
            let name = name_of(position);
            let later = &stages[position + 1..];
            let mut later_imports = later.iter().flat_map(|stage| stage.module.lists("import"));
            let mut later_calls = later.iter().flat_map(|stage| &stage.calls);
            let is_imported = later_imports.any(|import| import.string_at(1) == Some(name));
            let is_called_later = later_calls.any(|call| homes[call.function.as_str()] == position);

            // A module has a name only if it needs one, so that the runner is free to release its instance.
            let label = if is_called_later { format!("${name}") } else { String::new() };
            let module = format_args!("(module {label} {})", contents[position]);
            match record.instantiation {
                Outcome::Returned(_) if is_imported => writeln!(text, "{module}\n(register \"{name}\")")?,
                Outcome::Returned(_) => writeln!(text, "{module}")?,
                Outcome::Trapped(trap) => write_trap(text, module, trap)?,
                Outcome::Skipped => {}
            }

            for (call, outcome) in stage.calls.iter().zip(&record.calls) {
                let home = homes[call.function.as_str()];
                let label = if home == position { String::new() } else { format!("${}", name_of(home)) };
                let invoke = format_args!("(invoke {label} \"{}\" {})", call.function, literals(&call.args));
                match outcome {
                    Outcome::Returned(results) => {
                        writeln!(text, "(assert_return {invoke} {})", literals(results))?;
                    }
                    Outcome::Trapped(trap) => write_trap(text, invoke, *trap)?,
                    Outcome::Skipped => {}
                }
            }
        }
        Ok(())
    }
}

fn write_trap(text: &mut String, action: fmt::Arguments, trap: Trap) -> fmt::Result {
    match trap {
        Trap::UncaughtException => writeln!(text, "(assert_exception {action})"),
        _ => writeln!(text, "(assert_trap {action} \"{}\")", trap.message()),
    }
}

/// The `commands` of a script, laid out for people to read.
pub fn pretty(commands: &str) -> String {
    commands.lines().map(|command| Sexp::parse(command).pretty() + "\n").collect()
}

/// `bytes` as a string of the text format.
pub fn string_literal(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let mut text = String::from('"');
    for &byte in bytes {
        // An escape takes several times as long to read.
        if byte.is_ascii_alphanumeric() {
            text.push(byte.into());
            continue;
        }
        text.push('\\');
        text.push(DIGITS[usize::from(byte / 16)].into());
        text.push(DIGITS[usize::from(byte % 16)].into());
    }
    text.push('"');
    text
}
