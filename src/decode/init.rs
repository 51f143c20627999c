//! Decoding constant expressions.
//!
//! Whatever reads no imported global is evaluated, and each allocation becomes an object of the module. A global
//! of the module's own is replaced by its initializer, so no constant expression depends on how those globals are
//! numbered.

use anyhow::{Result, ensure};
use wasmparser::{ConstExpr, Operator};

use super::context::Context;
use super::gc::DecodedGc;
use super::operators;
use crate::ir::*;

/// Initializers can double in length from one global to the next, and a few bytes can ask for thousands of default
/// values. This bounds all such growth.
const MAX_COPIED_STEPS: usize = 1 << 20;

/// The values of an expression so far. Each that is being computed has the position of its first step.
#[derive(Default)]
struct Stack {
    operands: Vec<Operand>,
    steps: Vec<InitStep>,
}

enum Operand {
    Steps(usize),
    Func(FuncId),
    Object(ObjectId),
}

impl Stack {
    fn push_steps(&mut self, steps: &[InitStep]) {
        self.operands.push(Operand::Steps(self.steps.len()));
        self.steps.extend(steps);
    }

    fn push(&mut self, init: &Init) {
        match *init {
            Init::Const(constant) => self.push_steps(&[InitStep::Const(constant)]),
            Init::Func(func) => self.operands.push(Operand::Func(func)),
            Init::Object(object) => self.operands.push(Operand::Object(object)),
            Init::Computed(ref steps) => self.push_steps(steps),
        }
    }

    fn pop(&mut self) -> Init {
        match self.operands.pop().expect("the expression was validated") {
            Operand::Func(func) => Init::Func(func),
            Operand::Object(object) => Init::Object(object),
            Operand::Steps(first) => match self.steps.split_off(first)[..] {
                [InitStep::Const(constant)] => Init::Const(constant),
                ref steps => Init::Computed(steps.into()),
            },
        }
    }

    /// Applies an operator to the top two values, and evaluates it if both are constants.
    fn binary(&mut self, prim: Prim) {
        self.operands.pop();
        if let [.., InitStep::Const(a), InitStep::Const(b)] = self.steps[..] {
            let value = evaluate(prim, &[a, b]).expect("constant operators do not trap");
            self.steps.truncate(self.steps.len() - 2);
            self.steps.push(InitStep::Const(value));
        } else {
            self.steps.push(InitStep::Binary(prim));
        }
    }

    /// Applies `ref.i31` or a conversion to the top value.
    fn unary(&mut self, gc: Gc) {
        if let Some(Operand::Steps(_)) = self.operands.last()
            && let Some(InitStep::Const(constant)) = self.steps.last_mut()
        {
            *constant = fold(Op::Gc(gc), &[*constant]).expect("constant operators do not trap");
        } else if gc == Gc::RefI31 {
            self.steps.push(InitStep::RefI31);
        }
    }
}

impl Context {
    pub fn init(&mut self, expression: &ConstExpr) -> Result<Init> {
        let mut stack = Stack::default();
        for operator in expression.get_operators_reader() {
            match operator? {
                Operator::End => break,
                Operator::RefFunc { function_index } => {
                    stack.push(&Init::Func(FuncId::from_u32(function_index)))
                }
                Operator::GlobalGet { global_index } => {
                    self.read_global(&mut stack, GlobalId::from_u32(global_index))?
                }
                other if let Some(constant) = operators::constant(self, &other) => {
                    stack.push(&Init::Const(constant))
                }
                other if let Some(prim) = Prim::decode(&other) => stack.binary(prim),
                other => {
                    let decoded = self.gc_operator(&other).expect("no other operator is constant");
                    match decoded.gc.allocated() {
                        Some(ty) => self.allocate(&mut stack, ty, decoded)?,
                        None => stack.unary(decoded.gc),
                    }
                }
            }
        }
        Ok(stack.pop())
    }

    fn read_global(&mut self, stack: &mut Stack, global: GlobalId) -> Result<()> {
        let GlobalSource::Init(init) = &self.module.globals[global].source else {
            stack.push_steps(&[InitStep::Global(global)]);
            return Ok(());
        };
        stack.push(init);
        match init {
            Init::Computed(steps) => self.count_copied_steps(steps.len()),
            _ => Ok(()),
        }
    }

    fn allocate(
        &mut self,
        stack: &mut Stack,
        ty: TypeId,
        DecodedGc { gc, arity, defaults }: DecodedGc,
    ) -> Result<()> {
        self.count_copied_steps(defaults.len())?;
        let mut given: Vec<Init> = (defaults.len()..arity).map(|_| stack.pop()).collect();
        given.reverse();
        let mut values: Vec<Init> = defaults.iter().map(|ty| Init::Const(Const::zero(ty.top()))).collect();
        values.append(&mut given);
        let repeated_len = if let Gc::ArrayNew(_) = gc { values.pop() } else { None };
        let object = self.module.objects.push(Object { ty, values, repeated_len, is_nameable: true });
        stack.push(&Init::Object(object));
        Ok(())
    }

    fn count_copied_steps(&mut self, count: usize) -> Result<()> {
        self.copied_steps += count;
        ensure!(
            self.copied_steps <= MAX_COPIED_STEPS,
            "its constant expressions expand to more than {MAX_COPIED_STEPS} operators"
        );
        Ok(())
    }
}
