//! Rules for operators with one operand.

use super::builder::Builder;
use crate::analysis::Range;
use crate::ir::Family::{self, *};
use crate::ir::{Type, Value};

pub fn rewrite(b: &mut Builder, family: Family, ty: Type, x: Value) -> Option<Value> {
    let fits = |bits, signed| Range::narrow(ty, bits, signed).includes(b.range(x));
    Some(match (family, b.parts(x)) {
        (Extend8S, _) if fits(8, true) => x,
        (Extend16S, _) if fits(16, true) => x,
        (Extend32S, _) if fits(32, true) => x,
        (ExtendS, _) if b.range(x).is_non_negative() => b.apply(ExtendU, &[x]),
        (Wrap, Some((ExtendS | ExtendU, [z]))) | (Reinterpret, Some((Reinterpret, [z]))) => z,
        (FNeg, Some((FNeg, [z]))) => z,
        (ExtendU, Some((Wrap, [z]))) if Range::narrow(ty, 32, false).includes(b.range(z)) => z,
        (ExtendS, Some((Wrap, [z]))) if Range::narrow(ty, 32, true).includes(b.range(z)) => z,
        (Wrap, _) => return narrow(b, x),
        _ => return None,
    })
}

/// `wrap(p + q)` => `wrap(p) + wrap(q)`, where that costs no operation. Code that keeps its pointers in
/// 64 bits then has addresses in the usual form.
fn narrow(b: &mut Builder, x: Value) -> Option<Value> {
    let (family, [p, q]) = b.parts(x)?;
    let free =
        |value| b.function.int(value).is_some() || matches!(b.parts(value), Some((ExtendS | ExtendU, [_])));
    let pays = match family {
        Add if b.function.int(q).is_some() => b.is_used_once(x) || free(p),
        Add | Sub | Mul | And | Or | Xor => b.is_used_once(x) && (free(p) || free(q)),
        Shl => b.is_used_once(x) && b.function.int(q).is_some_and(|count| (0..32).contains(&count)),
        _ => false,
    };
    if !pays {
        return None;
    }
    let args = [p, q].map(|arg| b.apply(Wrap, &[arg]));
    Some(b.apply(family, &args))
}
