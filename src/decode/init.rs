//! Decoding constant expressions.
//!
//! Whatever reads no imported global is evaluated. A global of the module's own is replaced by its
//! initializer, so no constant expression depends on how those globals are numbered.

use anyhow::{Result, bail, ensure};
use wasmparser::{ConstExpr, Operator};

use super::sections::Context;
use super::{Unsupported, operators};
use crate::ir::*;

/// Initializers can double in length from one global to the next, so this bounds all copies of them.
const MAX_COPIED_STEPS: usize = 1 << 20;

impl Context {
    pub fn init(&mut self, expression: &ConstExpr) -> Result<Init> {
        let (mut steps, mut func) = (vec![], None);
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
                operator => match (operators::constant(&operator), Prim::decode(&operator), &steps[..]) {
                    (Some(constant), ..) => steps.push(InitStep::Const(constant)),
                    (_, Some(prim), &[.., InitStep::Const(a), InitStep::Const(b)]) => {
                        steps.truncate(steps.len() - 2);
                        let value = evaluate(prim, &[a, b]).expect("constant operators do not trap");
                        steps.push(InitStep::Const(value));
                    }
                    (_, Some(prim), _) => steps.push(InitStep::Binary(prim)),
                    _ => bail!(Unsupported::GC),
                },
            }
        }
        Ok(match (func, &steps[..]) {
            (Some(func), _) => Init::Func(func),
            (_, &[InitStep::Const(constant)]) => Init::Const(constant),
            _ => Init::Computed(steps.into()),
        })
    }
}
