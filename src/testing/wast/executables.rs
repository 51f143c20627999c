//! Carrying out directives with real executables, where a module's world is closed.
//!
//! Each call compiles the latest module as `--invoke` does and runs that, so it meets a new instance. An
//! executable prints its results, so a NaN comes back without its sign and payload.

use std::process::{Command, Output};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::TempDir;
use wast::{WastDirective, WastExecute, WastInvoke};

use super::Setback;
use super::runner::{Attempt, Outcome, expect_results, expect_trap};
use crate::decode;
use crate::driver::native::{self, Options};
use crate::ir::{Entity, Type, World};
use crate::load::instance::{Trapped, Value};
use crate::runtime::abi::Trap;
use crate::settings::Settings;
use crate::support::output::{self, Kind};

/// The file name of each executable.
const NAME: &str = "module";

pub struct Executables<'a> {
    settings: &'a Settings,
    /// The latest module.
    binary: Vec<u8>,
    scratch: TempDir,
}

impl<'a> Executables<'a> {
    pub fn new(settings: &'a Settings) -> Result<Executables<'a>> {
        let scratch = TempDir::with_prefix("wasmelt-").context("cannot make a scratch directory")?;
        Ok(Executables { settings, binary: vec![], scratch })
    }

    pub fn run(&mut self, directive: WastDirective) -> Outcome {
        match directive {
            WastDirective::Module(mut module) => {
                self.binary = module.encode().map_err(|error| anyhow!(error.message()))?;
                Ok(())
            }
            WastDirective::AssertReturn { exec: WastExecute::Invoke(call), results, .. } => {
                expect_results(&self.invoke(call)??, &results)
            }
            WastDirective::AssertTrap { exec: WastExecute::Invoke(call), message, .. }
            | WastDirective::AssertExhaustion { call, message, .. } => {
                expect_trap(self.invoke(call)?, message)
            }
            WastDirective::AssertException { exec: WastExecute::Invoke(call), .. } => {
                expect_trap(self.invoke(call)?, Trap::UncaughtException.message())
            }
            _ => Err(Setback::Skipped("a directive that an executable cannot carry out".into())),
        }
    }

    fn invoke(&self, call: WastInvoke) -> Outcome<Attempt> {
        if call.module.is_some() || !call.args.is_empty() {
            return Err(Setback::Skipped("a call with arguments, or of a named module".into()));
        }
        let options = Options { invoke: Some(call.name.into()), ..Options::default() };
        let path = self.scratch.path().join(NAME);
        output::write(&path, &native::build(&self.binary, &options, self.settings)?, Kind::Executable)?;
        let output = Command::new(path).output().context("cannot start an executable")?;
        let module = decode::program(&self.binary, World::Open, self.settings)?.module;
        let Some(Entity::Func(func)) = module.export(call.name) else { unreachable!("it was just called") };
        Ok(interpret(output, &module.signature(func).results))
    }
}

/// The results of these `types` that an executable printed, or the trap that it reported.
fn interpret(output: Output, types: &[Type]) -> Attempt {
    if let Some((_, trap)) = native::reported_trap(NAME, &output) {
        return Err(Trapped { trap, backtrace: vec![] }.into());
    }
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "the executable ended with {}: {}", output.status, stderr.trim_end());
    let lines: Vec<_> = stdout.lines().collect();
    let results = &lines[lines.len().saturating_sub(types.len())..];
    types.iter().zip(results).map(|(&ty, line)| parse(ty, line).context("a result is unreadable")).collect()
}

fn parse(ty: Type, text: &str) -> Option<Value> {
    let is_null = text.starts_with("<null");
    match ty {
        Type::I32 => text.parse().ok().map(Value::I32),
        Type::I64 => text.parse().ok().map(Value::I64),
        Type::F32 => text.parse().ok().map(f32::to_bits).map(Value::F32),
        Type::F64 => text.parse().ok().map(f64::to_bits).map(Value::F64),
        Type::V128 => text.parse().ok().map(Value::V128),
        Type::FuncRef => is_null.then_some(Value::FuncRef(None)),
        Type::ExternRef => is_null.then_some(Value::ExternRef(None)),
        Type::ExnRef => Some(Value::ExnRef { is_null }),
        Type::Narrow(_) => parse(ty.top(), text),
    }
}
