//! Carrying out each call with an executable of its own, where the module's world is closed.
//!
//! Each call compiles the latest module as `--invoke` does and runs that, so it meets a new instance. An
//! executable prints its results, so a NaN comes back without its sign and payload.

use anyhow::{Context, Result};
use wasmparser::Parser;
use wast::{WastExecute, WastInvoke};

use super::component::judge_flat;
use super::directive::{self, Attempt, Directive, Expectation};
use super::launcher::{Ending, Launcher, Threading, trap_error};
use super::outcome::{Outcome, skip};
use super::values::Observed;
use crate::component::{self, Entry};
use crate::ir::Type;
use crate::load::instance::Value;
use crate::settings::Settings;

pub struct Executables<'a> {
    settings: &'a Settings,
    latest_module: Vec<u8>,
    launcher: Launcher,
}

impl<'a> Executables<'a> {
    pub fn new(settings: &'a Settings, threading: Threading) -> Result<Executables<'a>> {
        Ok(Executables { settings, latest_module: vec![], launcher: Launcher::new(threading)? })
    }

    pub fn run(&mut self, directive: Directive) -> Outcome {
        match directive {
            Directive::Module(mut module) => {
                self.latest_module = directive::encode(&mut module)?;
                Ok(())
            }
            Directive::Action(WastExecute::Invoke(call), expectation) => self.invoke(call, &expectation),
            _ => skip("a directive that an executable cannot carry out"),
        }
    }

    fn invoke(&self, call: WastInvoke, expectation: &Expectation) -> Outcome {
        if call.module.is_some() || !call.args.is_empty() {
            return skip("a call with arguments, or of a named module");
        }
        if Parser::is_component(&self.latest_module) {
            return self.invoke_component(call.name, expectation);
        }
        let signature = self.launcher.build(&self.latest_module, call.name, self.settings)?;
        expectation.judge(self.attempt(&signature.results))
    }

    fn invoke_component(&self, name: &str, expectation: &Expectation) -> Outcome {
        let Ok(linked) = component::link(&self.latest_module, Entry::Function(name)) else {
            return skip("a function of a component that a command line cannot call");
        };
        let signature = self.launcher.build(&self.latest_module, name, self.settings)?;
        judge_flat(&linked, name, self.attempt(&signature.results), expectation)
    }

    fn attempt(&self, result_types: &[Type]) -> Attempt {
        match self.launcher.run(&[], result_types.len())? {
            Ending::Trapped(trap) => Err(trap_error(trap)),
            Ending::Returned(lines) => {
                let results = result_types.iter().zip(&lines);
                results.map(|(&ty, line)| parse(ty, line).context("a result is unreadable")).collect()
            }
        }
    }
}

fn parse(ty: Type, text: &str) -> Option<Observed> {
    Some(Observed::Value(match ty {
        Type::I32 => Value::I32(text.parse().ok()?),
        Type::I64 => Value::I64(text.parse().ok()?),
        Type::F32 => Value::F32(text.parse::<f32>().ok()?.to_bits()),
        Type::F64 => Value::F64(text.parse::<f64>().ok()?.to_bits()),
        Type::V128 => Value::V128(text.parse().ok()?),
        _ if text.starts_with("<null") => return Some(Observed::null(ty)),
        _ => return Some(Observed::NotNull(ty.top())),
    }))
}
