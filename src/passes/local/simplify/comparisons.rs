//! Rules for integer comparisons and for what consumes them.

use super::builder::Builder;
use crate::analysis::Range;
use crate::ir::Family::{self, *};
use crate::ir::{Const, Op, Prim, Type, Value};

pub fn rewrite(b: &mut Builder, family: Family, x: Value, y: Value) -> Option<Value> {
    if x == y {
        return Some(b.int(Type::I32, matches!(family, Eq | LeS | LeU | GeS | GeU).into()));
    }
    if let Some(bound) = b.function.constant(y) {
        return with_constant(b, family, x, bound);
    }
    match (b.parts(x), b.parts(y)) {
        _ if matches!(family, Eq | Ne) && !b.range(x).overlaps(b.range(y)) => {
            Some(b.int(Type::I32, (family == Ne).into()))
        }
        // extend(p) < extend(q) => p < q
        (Some((ExtendU, [p])), Some((ExtendU, [q]))) => Some(b.apply(family.unsigned(), &[p, q])),
        (Some((ExtendS, [p])), Some((ExtendS, [q]))) => Some(b.apply(family, &[p, q])),
        _ => None,
    }
}

fn with_constant(b: &mut Builder, family: Family, x: Value, bound: Const) -> Option<Value> {
    let (range, c) = (b.range(x), bound.signed());
    for (family, outcome) in [(family, 0), (family.negated()?, 1)] {
        if !Range::satisfying(family, bound).is_some_and(|satisfying| satisfying.overlaps(range)) {
            return Some(b.int(Type::I32, outcome));
        }
    }
    let boolean = range.max() <= 1 && bound.ty() == Type::I32;
    Some(match (family, c) {
        (LtU, 1) | (LeU, 0) => b.apply_to(Eq, x, 0),
        (GeU, 1) | (GtU, 0) => b.apply_to(Ne, x, 0),
        (Ne, 0) | (Eq, 1) if boolean => x,
        (Ne, 1) if boolean => b.apply_to(Eq, x, 0),
        // (p < q) == 0 => p >= q
        (Eq, 0) if let Some((negated, args)) = negated(b, x) => b.emit(Op::Prim(negated), &args, Type::I32),
        _ => return look_through(b, family, x, c),
    })
}

/// Rules for `x family c` that compare the operands of `x` instead.
fn look_through(b: &mut Builder, family: Family, x: Value, c: i64) -> Option<Value> {
    match b.parts(x) {
        Some((ExtendU, [z])) if u32::try_from(c).is_ok() => return Some(b.apply_to(family.unsigned(), z, c)),
        Some((ExtendS, [z])) if i32::try_from(c).is_ok() => return Some(b.apply_to(family, z, c)),
        _ => {}
    }
    // Sums wrap, so only equality survives moving a term to the other side.
    if !matches!(family, Eq | Ne) || !b.is_used_once(x) {
        return None;
    }
    match b.parts(x)? {
        // p - q == 0 => p == q
        (Sub | Xor, [p, q]) if c == 0 => Some(b.apply(family, &[p, q])),
        // z + d == c => z == c - d
        (Add, [z, d]) => Some(b.apply_to(family, z, c.wrapping_sub(b.function.int(d)?))),
        _ => None,
    }
}

fn negated(b: &Builder, comparison: Value) -> Option<(Prim, [Value; 2])> {
    let Op::Prim(prim) = b.function.op(comparison) else { return None };
    let (family, args) = b.parts(comparison)?;
    Some((Prim::find(family.negated()?, prim.shape())?, args))
}

/// The simplest value to test instead of `value`, and whether the outcome is then the opposite.
pub fn condition(b: &Builder, value: Value) -> (Value, bool) {
    match b.with_constant(value) {
        Some((family @ (Eq | Ne), x, 0)) if b.function.ty(x) == Type::I32 => (x, family == Eq),
        Some((Xor, x, 1)) if b.parts::<2>(x).is_some_and(|(family, _)| family.is_comparison()) => (x, true),
        _ => (value, false),
    }
}

pub fn select(b: &mut Builder, x: Value, y: Value, test: Value) -> Option<Value> {
    let ty = b.function.ty(x);
    Some(match (b.truth(test), condition(b, test)) {
        _ if x == y => x,
        (Some(true), _) => x,
        (Some(false), _) => y,
        (_, (simpler, true)) => b.emit(Op::Select, &[y, x, simpler], ty),
        (_, (simpler, false)) if simpler != test => b.emit(Op::Select, &[x, y, simpler], ty),
        // c ? (c ? x : z) : y => c ? x : y
        _ if b.function.op(x) == Op::Select && b.function.args(x)[2] == test => {
            let inner = b.function.args(x)[0];
            b.emit(Op::Select, &[inner, y, test], ty)
        }
        // x == y ? x : y => y
        _ if let Some((family @ (Eq | Ne), compared)) = b.parts(test)
            && (compared == [x, y] || compared == [y, x]) =>
        {
            if family == Eq {
                y
            } else {
                x
            }
        }
        _ => match (ty, b.function.int(x)?, b.function.int(y)?) {
            (Type::I32, 1, 0) => b.apply_to(Ne, test, 0),
            (Type::I32, 0, 1) => b.apply_to(Eq, test, 0),
            _ => return None,
        },
    })
}
