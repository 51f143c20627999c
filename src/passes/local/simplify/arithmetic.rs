//! Rules for integer arithmetic. Each returns the value that replaces the operation.

use super::builder::Builder;
use crate::ir::Family::{self, *};
use crate::ir::{Const, Value};

pub fn rewrite(b: &mut Builder, family: Family, x: Value, y: Value) -> Option<Value> {
    let non_negative = |value| b.range(value).is_non_negative();
    match family {
        // Unsigned division is the cheaper kind.
        DivS if non_negative(x) && non_negative(y) => Some(b.apply(DivU, &[x, y])),
        RemS if non_negative(x) && non_negative(y) => Some(b.apply(RemU, &[x, y])),
        _ => match b.function.constant(y) {
            Some(constant) => with_constant(b, family, x, constant),
            None => with_variable(b, family, x, y),
        },
    }
}

fn with_constant(b: &mut Builder, family: Family, x: Value, constant: Const) -> Option<Value> {
    let (ty, c, unsigned) = (constant.ty(), constant.signed(), constant.unsigned());
    let (bits, max) = (i64::from(ty.bits()), b.range(x).max());
    // Every bit that can be set in `x`.
    let possible = u64::MAX.unbounded_shr(max.leading_zeros());
    Some(match (family, c) {
        (Add | Sub | Or | Xor | Shl | ShrS | ShrU | Rotl | Rotr, 0) | (Mul | DivS | DivU, 1) => x,
        (And, _) if possible & !unsigned == 0 => x,
        (And, _) if possible & unsigned == 0 => b.int(ty, 0),
        (Or, _) if possible & !unsigned == 0 => b.int(ty, c),
        (RemU, _) if max < unsigned => x,
        (RemS, 1 | -1) => b.int(ty, 0),
        (Sub, _) => b.apply_to(Add, x, c.wrapping_neg()),
        (Mul, -1) => {
            let zero = b.int(ty, 0);
            b.apply(Sub, &[zero, x])
        }
        (Mul, _) if unsigned.is_power_of_two() => b.apply_to(Shl, x, unsigned.ilog2().into()),
        (DivU, _) if unsigned.is_power_of_two() => b.apply_to(ShrU, x, unsigned.ilog2().into()),
        (RemU, _) if unsigned.is_power_of_two() => b.apply_to(And, x, c.wrapping_sub(1)),
        (Shl | ShrS | ShrU | Rotl | Rotr, _) if !(0..bits).contains(&c) => {
            b.apply_to(family, x, c & (bits - 1))
        }
        (ShrS, _) if b.range(x).is_non_negative() => b.apply_to(ShrU, x, c),
        // (p < q) ^ 1 => p >= q
        (Xor, 1) if b.parts::<2>(x).is_some_and(|(family, _)| family.negated().is_some()) => {
            b.apply_to(Eq, x, 0)
        }
        _ => return combine_constants(b, family, x, c),
    })
}

/// Rules for `(z inner d) outer c`, where `x` is the inner operation.
fn combine_constants(b: &mut Builder, outer: Family, x: Value, c: i64) -> Option<Value> {
    let (inner, z, d) = b.with_constant(x)?;
    let ty = b.function.ty(x);
    let bits = i64::from(ty.bits());
    let shifts = (0..bits).contains(&d);
    Some(match (inner, outer) {
        (And, And) if d & !c == 0 => x,
        (Shl, And) if shifts && (-1 << d) & !c == 0 => x,
        (Shl, And) if shifts && (-1 << d) & c == 0 => b.int(ty, 0),
        (Or, And) if c & !d == 0 => b.int(ty, c),
        _ if !b.is_used_once(x) => return None,
        (Add, Add) => b.apply_to(Add, z, c.wrapping_add(d)),
        (Mul, Mul) => b.apply_to(Mul, z, c.wrapping_mul(d)),
        (And, And) => b.apply_to(And, z, c & d),
        (Or, Or) => b.apply_to(Or, z, c | d),
        (Xor, Xor) => b.apply_to(Xor, z, c ^ d),
        (Shl, Shl) | (ShrU, ShrU) if shifts && c + d >= bits => b.int(ty, 0),
        (Shl, Shl) | (ShrU, ShrU) | (ShrS, ShrS) if shifts => b.apply_to(outer, z, (c + d).min(bits - 1)),
        // (z << c) >> c => z & mask
        (Shl, ShrU) if c == d && bits - c <= 32 => b.apply_to(And, z, (1 << (bits - c)) - 1),
        _ => return None,
    })
}

fn with_variable(b: &mut Builder, family: Family, x: Value, y: Value) -> Option<Value> {
    let ty = b.function.ty(x);
    let negation = |value| match b.parts(value) {
        Some((Sub, [zero, z])) if b.function.int(zero) == Some(0) => Some(z),
        _ => None,
    };
    Some(match (family, b.parts(x), b.parts(y)) {
        (Sub | Xor, ..) if x == y => b.int(ty, 0),
        (And | Or, ..) if x == y => x,
        (Add, ..) if let Some(z) = negation(y) => b.apply(Sub, &[x, z]),
        (Add, ..) if let Some(z) = negation(x) => b.apply(Sub, &[y, z]),
        (Sub, ..) if let Some(z) = negation(y) => b.apply(Add, &[x, z]),
        // (p + q) - q => p
        (Sub, Some((Add, [p, q])), _) | (Add, Some((Sub, [p, q])), _) | (Xor, Some((Xor, [p, q])), _)
            if q == y =>
        {
            p
        }
        (Sub, Some((Add, [p, q])), _) | (Xor, Some((Xor, [p, q])), _) if p == y => q,
        // x << (n & 31) => x << n, since a count is masked anyway.
        (Shl | ShrS | ShrU | Rotl | Rotr, _, Some((And, [count, mask])))
            if b.function.int(mask).is_some_and(|mask| mask.trailing_ones() >= ty.bits().ilog2()) =>
        {
            b.apply(family, &[x, count])
        }
        _ => return None,
    })
}
