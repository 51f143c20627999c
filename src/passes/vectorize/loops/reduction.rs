//! Reductions: variables that only collect a sum, an extremum or some bits.
//!
//! On integers these operators are associative and commutative. So each lane can collect its own share, and the
//! lanes can be combined at the end. On floats they are not, and such a loop stays as it is.

use std::cmp::Reverse;

use crate::ir::{Family, Function, Op, Prim, Type, Value};
use crate::passes::vectorize::Obstacle;
use crate::passes::vectorize::vectors::{member, shape_for};
use crate::passes::vectorize::widen::extremum_chosen_by;

const MAX_OPERANDS: usize = 64;

pub struct Reduction {
    /// The operator, in its form for a `v128`.
    pub prim: Prim,
    /// What each trip combines with the variable, in the order in which they join it.
    pub operands: Vec<Value>,
}

impl Reduction {
    /// Takes apart the tree of equal operators that leads from `param` to `next`, as far as it `is_in_loop`.
    pub fn find(
        function: &Function,
        param: Value,
        next: Value,
        is_in_loop: impl Fn(Value) -> bool,
    ) -> Result<Reduction, Obstacle> {
        const CARRIED: Obstacle = Obstacle("each trip depends on the one before");
        if let Some((Family::FAdd | Family::FSub | Family::FMul, _)) = function.as_prim(next) {
            return Err(Obstacle("it accumulates floats, whose order must stay"));
        }
        let (prim, _) = combination(function, next).ok_or(CARRIED)?;
        // Each operand, with how many operators lie between it and `next`.
        let mut found: Vec<(Value, usize)> = vec![];
        let mut pending = vec![(next, 0)];
        while let Some((value, depth)) = pending.pop() {
            match combination(function, value) {
                Some((same, parts)) if same == prim && is_in_loop(value) => {
                    pending.extend(parts.map(|part| (part, depth + 1)));
                }
                _ => found.push((value, depth)),
            }
            if found.len() + pending.len() > MAX_OPERANDS {
                return Err(Obstacle("it is too large"));
            }
        }
        // Any other use of the variable is among the operands' own, and no pack can hold it.
        let position = found.iter().position(|&(operand, _)| operand == param).ok_or(CARRIED)?;
        found.remove(position);
        // The copies of an unrolled loop are combined in order, though they may be computed in reverse.
        found.sort_unstable_by_key(|&(operand, depth)| (Reverse(depth), operand));
        let operands = found.into_iter().map(|(operand, _)| operand).collect();
        Ok(Reduction { prim, operands })
    }

    /// Whether combining with a value twice is the same as once. Every lane can then start with the variable's
    /// first value, and otherwise all but one start with zero.
    pub fn is_idempotent(&self) -> bool {
        !matches!(self.prim.family(), Family::Add | Family::Xor)
    }
}

/// The vector form and the operands of `value`, if it is an associative and commutative operation.
fn combination(function: &Function, value: Value) -> Option<(Prim, [Value; 2])> {
    use Family::*;
    let ty = function.ty(value);
    let (family, parts) = match (function.op(value), function.args(value)) {
        (Op::Prim(prim), &[a, b])
            if matches!(prim.family(), Add | And | Or | Xor | MinS | MinU | MaxS | MaxU) =>
        {
            if ty == Type::V128 {
                return Some((prim, [a, b]));
            }
            (prim.family(), [a, b])
        }
        (Op::Select, &[yes, no, condition]) if ty.is_integer() => match function.as_prim(condition)? {
            (family, &[a, b]) if [a, b] == [yes, no] => (extremum_chosen_by(family)?, [yes, no]),
            (family, &[a, b]) if [b, a] == [yes, no] => (extremum_chosen_by(family.swapped()?)?, [yes, no]),
            _ => return None,
        },
        _ => return None,
    };
    Some((member(family, shape_for(ty, ty.bits())).ok()?, parts))
}
