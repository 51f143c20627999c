//! Decoding constant expressions.
//!
//! Whatever reads no imported global is evaluated. A global of the module's own is replaced by its
//! initializer, so no constant expression depends on how those globals are numbered.

use anyhow::{Result, bail, ensure};
use wasmparser::{ConstExpr, Operator};

use super::context::Context;
use super::features::Unsupported;
use super::operators;
use crate::ir::*;

/// Initializers can double in length from one global to the next, so this bounds all copies of them.
const MAX_COPIED_STEPS: usize = 1 << 20;

impl Context {
    pub fn init(&mut self, expression: &ConstExpr) -> Result<Init> {
        let mut steps = vec![];
        // No operator takes a reference, so an expression that has one has nothing else.
        let mut func = None;
        for operator in expression.get_operators_reader() {
            match operator? {
                Operator::End => break,
                Operator::RefFunc { function_index } => func = Some(FuncId::from_u32(function_index)),
                Operator::GlobalGet { global_index } => {
                    let global = GlobalId::from_u32(global_index);
                    match &self.module.globals[global].source {
                        GlobalSource::Import(_) => steps.push(InitStep::Global(global)),
                        GlobalSource::Init(Init::Const(constant)) => steps.push(InitStep::Const(*constant)),
                        GlobalSource::Init(Init::Func(target)) => func = Some(*target),
                        GlobalSource::Init(Init::Computed(copied)) => {
                            self.copied_steps += copied.len();
                            ensure!(
                                self.copied_steps <= MAX_COPIED_STEPS,
                                "its constant expressions expand to more than {MAX_COPIED_STEPS} operators"
                            );
                            steps.extend(copied);
                        }
                    }
                }
                other if let Some(constant) = operators::constant(&other) => {
                    steps.push(InitStep::Const(constant));
                }
                other if let Some(prim) = Prim::decode(&other) => push_binary(&mut steps, prim),
                _ => bail!(Unsupported::GC),
            }
        }
        if let Some(func) = func {
            return Ok(Init::Func(func));
        }
        match steps[..] {
            [InitStep::Const(constant)] => Ok(Init::Const(constant)),
            _ => Ok(Init::Computed(steps.into())),
        }
    }
}

/// Adds an operator to `steps`, or its value if both of its operands are constants.
fn push_binary(steps: &mut Vec<InitStep>, prim: Prim) {
    if let [.., InitStep::Const(a), InitStep::Const(b)] = steps[..] {
        let value = evaluate(prim, &[a, b]).expect("constant operators do not trap");
        steps.truncate(steps.len() - 2);
        steps.push(InitStep::Const(value));
    } else {
        steps.push(InitStep::Binary(prim));
    }
}
