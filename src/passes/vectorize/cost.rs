//! The cost model: roughly how many micro-operations an instruction becomes, on recent x86-64 processors.

use rustc_hash::FxHashSet;

use crate::ir::{Avx, Family, Function, Op, Prim, Shape, Value};

pub fn of_instruction(function: &Function, inst: Value) -> u32 {
    match function.op(inst) {
        Op::Prim(prim) | Op::Avx(Avx::EachHalf(prim)) => of_primitive(prim),
        // An integer has first to cross into a vector register.
        Op::ReplaceLane { shape, .. } if shape.lane_type().is_integer() => 2,
        Op::Avx(Avx::Truncate(_)) => 2,
        Op::Avx(Avx::LowHalf) => 0,
        _ => 1,
    }
}

fn of_primitive(prim: Prim) -> u32 {
    use Family::*;
    let is_vector = prim.shape().lanes() > 1;
    match (prim.family(), prim.shape()) {
        (FDiv | FSqrt | TruncSatS | TruncSatU | FMin | FMax, _) => 5,
        // Nothing that may trap is vectorized, so the divisor is a constant.
        (DivS | DivU, _) => 3,
        (RemS | RemU, _) => 5,
        (Mul, Shape::I64x2) => 8,
        (Mul, Shape::I32x4) => 2,
        (ShrS, Shape::I8x16 | Shape::I64x2) => 4,
        (Shl | ShrU, Shape::I8x16) => 2,
        (Ne | LeS | GeS | LeU | GeU, _) if is_vector => 2,
        (LtU | GtU | Bitselect | ConvertU, _) if is_vector => 3,
        (FCopysign, _) => 3,
        (ConvertS | ConvertU, _) if !is_vector => 2,
        (Splat, shape) if shape.ty().is_integer() => 2,
        (ExtendU | Wrap, _) => 0,
        _ => 1,
    }
}

/// The cost of those of `insts` that compute `needed`, or that are needed themselves.
pub fn of_needed(function: &Function, insts: &[Value], needed: impl IntoIterator<Item = Value>) -> u32 {
    let mut needed: FxHashSet<Value> = needed.into_iter().collect();
    let mut cost = 0;
    for &inst in insts.iter().rev() {
        if !needed.contains(&inst) {
            continue;
        }
        cost += of_instruction(function, inst);
        // An address is computed by the access itself.
        let skipped = usize::from(matches!(function.op(inst), Op::Load(_) | Op::Store(_)));
        needed.extend(&function.args(inst)[skipped..]);
    }
    cost
}
