//! Putting wide arithmetic back together from the halves that the IR computes separately.
//!
//! The wide instruction takes the place of the low half, so the operands of the high half must be defined
//! by then. Where they are not, or passes have changed the pattern, plain operators stay. Linear.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::{SmallVec, smallvec};

use crate::ir::*;

/// A wide instruction, and what it replaces.
#[derive(Clone)]
struct Fusion {
    wide: Wide,
    args: SmallVec<[Value; 4]>,
    low: Option<Value>,
    high: Value,
    /// The instructions that only `high` needed.
    parts: SmallVec<[Value; 3]>,
}

/// A copy of `function` with wide instructions, if it can have any. It has no `MulHigh` left.
pub fn fuse(function: &Function) -> Option<Function> {
    let uses = function.use_counts();
    let mut fusions: SecondaryMap<Value, Option<Box<Fusion>>> = SecondaryMap::new();
    let mut replaced = SecondaryMap::with_default(false);
    for insts in function.blocks.values().map(|data| &data.insts) {
        for &high in insts {
            let is_free = |inst: Value| insts.binary_search(&inst).is_ok() && !replaced[inst];
            let is_private = |inst: Value| uses[inst.index()] == 1 && is_free(inst);
            let found = product(function, high, is_free).or_else(|| sum(function, high, is_free, is_private));
            let Some(fusion) = found else { continue };
            fusion.parts.iter().chain(&fusion.low).chain([&high]).for_each(|&inst| replaced[inst] = true);
            let place = fusion.low.unwrap_or(high);
            fusions[place] = Some(Box::new(fusion));
        }
    }
    fusions.values().flatten().next()?;

    let (mut function, mut substitution) = (function.clone(), Substitution::default());
    for block in function.blocks.keys() {
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            if let Some(Fusion { wide, args, low, high, .. }) = fusions[inst].as_deref() {
                let mut args = args.clone();
                if let (Wide::Add | Wide::Sub, 3) = (wide, args.len()) {
                    args.push(function.add_const(Const::zero(Type::I64)));
                }
                let pair = function.append(block, Op::Wide(*wide), &args, None);
                for (position, half) in (0..).zip([*low, Some(*high)]) {
                    let Some(half) = half else { continue };
                    let result = function.append(block, Op::Result(position), &[pair], Some(Type::I64));
                    substitution.replace(half, result);
                }
            } else if !replaced[inst] {
                function.blocks[block].insts.push(inst);
            }
        }
    }
    function.compact(substitution);
    Some(function)
}

fn operands<const N: usize>(function: &Function, inst: Value, prim: Prim) -> Option<[Value; N]> {
    function.args(inst).try_into().ok().filter(|_| function.op(inst) == Op::Prim(prim))
}

/// The value that is numbered just before `inst`.
fn before(inst: Value) -> Value {
    Value::new(inst.index().saturating_sub(1))
}

/// `a * b, mul_high a, b` => `mul_wide a, b`
fn product(function: &Function, high: Value, is_free: impl Fn(Value) -> bool) -> Option<Fusion> {
    let (Op::MulHigh { signed }, &[a, b]) = (function.op(high), function.args(high)) else { return None };
    let low = Some(before(high))
        .filter(|&low| is_free(low) && operands(function, low, Prim::I64Mul) == Some([a, b]));
    let wide = if signed { Wide::MulS } else { Wide::MulU };
    Some(Fusion { wide, args: smallvec![a, b], low, high, parts: smallvec![] })
}

/// `low = a + b, c + d + (low <u a)` => `add128 a, c, b, d`, and likewise for subtraction. A missing `d` is
/// left out of the operands.
fn sum(
    function: &Function,
    high: Value,
    is_free: impl Fn(Value) -> bool,
    is_private: impl Fn(Value) -> bool,
) -> Option<Fusion> {
    let Op::Prim(prim @ (Prim::I64Add | Prim::I64Sub)) = function.op(high) else { return None };
    let [rest, carry] = operands(function, high, prim)?;
    let [test] = operands(function, carry, Prim::I64ExtendI32U).filter(|_| is_private(carry))?;
    let compared = operands(function, test, Prim::I64LtU).filter(|_| is_private(test))?;
    let (wide, low) = if prim == Prim::I64Add { (Wide::Add, compared[0]) } else { (Wide::Sub, before(test)) };
    let [a, b] = operands(function, low, prim).filter(|_| is_free(low))?;
    let carries = if wide == Wide::Add { compared[1] == a || compared[1] == b } else { compared == [a, b] };

    let (mut args, mut parts): (SmallVec<[Value; 4]>, SmallVec<[Value; 3]>) =
        (smallvec![a, rest, b], smallvec![carry, test]);
    if let Some([c, d]) = operands(function, rest, prim).filter(|_| is_private(rest)) {
        args = smallvec![a, c, b, d];
        parts.push(rest);
    }
    // A half of an earlier fusion is only ever defined sooner than it was.
    let is_defined = |&arg: &Value| arg < low || function.constant(arg).is_some();
    (carries && args.iter().all(is_defined)).then_some(Fusion { wide, args, low: Some(low), high, parts })
}
