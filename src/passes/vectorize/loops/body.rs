//! What a loop must look like to be vectorized, and what each of its values is.
//!
//! Its blocks form one path, and each branch off that path tests a counter. It only computes, loads and stores.
//! Whatever it carries from one trip to the next is one of the kinds of [`Variable`].

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::linear::Linear;
use super::reduction::Reduction;
use crate::analysis::{Cfg, Comparison, Induction, LoopShape, Pred};
use crate::ir::{Block, Exit, Family, Function, Module, Op, Type, Value};
use crate::passes::vectorize::Obstacle;

/// The most instructions that a loop may have. This also bounds every recursion over its values.
const MAX_INSTS: usize = 320;
/// A sum of more terms is left whole.
const MAX_TERMS: usize = 4;

/// A parameter of the loop's header.
pub enum Variable {
    Counter,
    Reduction(Reduction),
    /// What this load read on the trip before. Compilers make these of `a[i - 1]` beside `a[i]`.
    PreviousLoad(Value),
}

/// A condition for going on: `counter family bound`. A missing bound is zero.
pub struct Test {
    pub comparison: Comparison,
    /// The counter's.
    pub stride: i64,
}

pub struct Body {
    pub header: Block,
    pub entry: Pred,
    pub latch: Pred,
    pub params: Vec<Value>,
    /// One for each parameter.
    pub variables: Vec<Variable>,
    /// In the order in which they run.
    pub insts: Vec<Value>,
    pub tests: SmallVec<[Test; 1]>,
    /// Whether it is left only from its last block, so that every trip is whole.
    pub exits_at_latch: bool,
    /// Each value of the loop that is invariant or affine. A load from an invariant address counts as invariant,
    /// which the guard makes true.
    forms: FxHashMap<Value, Linear>,
    /// For each counter that starts as a constant, how many of its low bits are always zero.
    low_zeros: FxHashMap<Value, u32>,
}

impl Body {
    pub fn new(module: &Module, function: &Function, cfg: &Cfg, shape: &LoopShape) -> Result<Body, Obstacle> {
        let (Some(entry), Some(latch)) = (shape.only_entry(), shape.only_latch()) else {
            return Err(BRANCHES);
        };
        let insts = instructions(module, function, shape)?;
        let path = shape.only_path(function, cfg).ok_or(BRANCHES)?;
        let induction = Induction::new(function, shape).ok_or(UNCOUNTED)?;
        let mut body = Body {
            header: shape.header,
            entry,
            latch,
            params: function.params(shape.header).to_vec(),
            variables: vec![],
            insts,
            tests: SmallVec::new(),
            exits_at_latch: shape.only_exit().is_some_and(|exit| exit.block == latch.block),
            forms: FxHashMap::default(),
            low_zeros: FxHashMap::default(),
        };
        body.find_forms(function, &induction);
        for edge in path {
            if function.blocks[edge.block].exit != Exit::Jump {
                let test = body.test(function, edge).ok_or(UNCOUNTED)?;
                body.tests.push(test);
            }
        }
        if body.tests.is_empty() {
            return Err(UNCOUNTED);
        }
        for (position, &next) in latch.args(function).iter().enumerate() {
            let variable = body.variable(function, body.params[position], next)?;
            body.variables.push(variable);
        }
        Ok(body)
    }

    /// Whether the loop defines `value`. The values of a compact function are numbered in the order of its
    /// blocks, so only constants and those of other paths lie between the loop's.
    pub fn defines(&self, value: Value) -> bool {
        self.params.binary_search(&value).is_ok() || self.insts.binary_search(&value).is_ok()
    }

    /// `value` as a sum, if it is invariant or affine.
    pub fn form(&self, function: &Function, value: Value) -> Option<Linear> {
        if let Some(constant) = function.int(value) {
            Some(Linear::constant(constant))
        } else if self.defines(value) {
            self.forms.get(&value).cloned()
        } else {
            Some(Linear::term(value, 0))
        }
    }

    /// How much `value` grows on each trip, if it is invariant or affine.
    pub fn stride(&self, value: Value) -> Option<i64> {
        if self.defines(value) { Some(self.forms.get(&value)?.stride) } else { Some(0) }
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        self.stride(value) == Some(0)
    }

    fn find_forms(&mut self, function: &Function, induction: &Induction) {
        for &param in &self.params {
            if let Some(affine) = induction.affine(param) {
                self.forms.insert(param, Linear::term(param, affine.stride));
                if let Some(first) = affine.first {
                    self.low_zeros.insert(param, (first | affine.stride).trailing_zeros());
                }
            }
        }
        for index in 0..self.insts.len() {
            let inst = self.insts[index];
            if function.result_type(inst).is_none() {
                continue;
            }
            if let Some(sum) = self.sum(function, inst)
                && sum.terms.len() <= MAX_TERMS
            {
                self.forms.insert(inst, sum);
            } else if function.args(inst).iter().all(|&arg| self.is_invariant(arg)) {
                self.forms.insert(inst, Linear::term(inst, 0));
            }
        }
    }

    fn sum(&self, function: &Function, inst: Value) -> Option<Linear> {
        let ty = function.ty(inst);
        let (family, args) = function.as_prim(inst)?;
        if !ty.is_integer() {
            return None;
        }
        let form = |position: usize| self.form(function, args[position]);
        Some(match family {
            Family::Add => form(0)?.plus(&form(1)?, 1, ty),
            Family::Sub => form(0)?.plus(&form(1)?, -1, ty),
            Family::Mul => form(0)?.times(function.int(args[1])?, ty),
            Family::Shl => {
                let count = function.int(args[1])? as u32 % ty.bits();
                let shifted = form(0).or_else(|| self.bitwise_sum(function, args[0], ty.bits() - count))?;
                shifted.times(1 << count, ty)
            }
            Family::Wrap => form(0)?.times(1, Type::I32),
            _ => self.bitwise_sum(function, inst, ty.bits())?,
        })
    }

    /// A sum that has the same low `bits` bits as `value`, if that is an `or` or an `xor` that only adds or negates.
    /// In a loop that it has unrolled four times, LLVM writes `i + 1` as `i | 1`, and `-i - 2` as `i ^ -2`.
    fn bitwise_sum(&self, function: &Function, value: Value, bits: u32) -> Option<Linear> {
        let (family @ (Family::Or | Family::Xor), &[operand, mask]) = function.as_prim(value)? else {
            return None;
        };
        let (ty, sum) = (function.ty(value), self.form(function, operand)?);
        let unused_bits = i64::BITS - bits;
        let mask = function.int(mask)? << unused_bits >> unused_bits;
        // Below this many bits, the sum is just its constant.
        let mut known_bits = i64::BITS - 1;
        for term in &sum.terms {
            let low_zeros = self.low_zeros.get(&term.value).copied().unwrap_or(0);
            known_bits = known_bits.min(low_zeros + term.factor.trailing_zeros());
        }
        let (sign, constant) = match (family, mask >> known_bits) {
            (Family::Or, 0) => (1, sum.constant | mask),
            (Family::Xor, 0) => (1, sum.constant ^ mask),
            (Family::Xor, -1) => (-1, sum.constant ^ mask),
            _ => return None,
        };
        Some(Linear::constant(constant).plus(&Linear { constant: 0, ..sum }, sign, ty))
    }

    /// What must hold for control to take `edge`, if that is a test of a counter which moves toward its bound.
    fn test(&self, function: &Function, edge: Pred) -> Option<Test> {
        use Family::*;
        let mut comparison = Comparison::on_edge(function, edge)?;
        if let Some(right) = comparison.right {
            if self.is_invariant(comparison.left) {
                let family = comparison.family.swapped()?;
                comparison = Comparison { family, left: right, right: Some(comparison.left) };
            } else if !self.is_invariant(right) {
                return None;
            }
        }
        let stride = self.stride(comparison.left)?;
        let nears_bound = match comparison.family {
            Ne => stride != 0,
            LtS | LtU | LeS | LeU => stride > 0,
            GtS | GtU | GeS | GeU => stride < 0,
            _ => false,
        };
        if nears_bound && i32::try_from(stride).is_ok() { Some(Test { comparison, stride }) } else { None }
    }

    /// What kind of variable `param` is, whose value on the next trip is `next`.
    fn variable(&self, function: &Function, param: Value, next: Value) -> Result<Variable, Obstacle> {
        if self.stride(param).is_some() {
            return Ok(Variable::Counter);
        }
        if let Op::Load(_) = function.op(next)
            && !self.is_invariant(next)
            && function.ty(next) != Type::V128
        {
            return Ok(Variable::PreviousLoad(next));
        }
        let is_in_loop = |value| self.defines(value) && self.stride(value).is_none();
        Ok(Variable::Reduction(Reduction::find(function, param, next, is_in_loop)?))
    }
}

const BRANCHES: Obstacle = Obstacle("it branches within a trip");
const UNCOUNTED: Obstacle = Obstacle("its number of trips is not known when it starts");

fn instructions(module: &Module, function: &Function, shape: &LoopShape) -> Result<Vec<Value>, Obstacle> {
    let mut insts = vec![];
    for &block in &shape.blocks {
        if insts.len() + function.blocks[block].insts.len() > MAX_INSTS {
            return Err(Obstacle("it is too large"));
        }
        for &inst in &function.blocks[block].insts {
            check_effects(module, function, inst)?;
            insts.push(inst);
        }
    }
    Ok(insts)
}

fn check_effects(module: &Module, function: &Function, inst: Value) -> Result<(), Obstacle> {
    let effects = function.effects(module, inst);
    match function.op(inst) {
        Op::Load(access) | Op::Store(access) => {
            if module.memories[access.memory].limits.index != Type::I32 {
                return Err(Obstacle("its memory has 64-bit addresses"));
            }
            Ok(())
        }
        op if op.is_call() => Err(Obstacle("it makes a call")),
        // Nothing in the loop sets a global, so this is invariant.
        Op::GlobalGet(_) => Ok(()),
        _ if !effects.is_repeatable() => Err(Obstacle("it has other effects than plain loads and stores")),
        _ if effects.may_trap => Err(Obstacle("its arithmetic may trap")),
        _ => Ok(()),
    }
}
