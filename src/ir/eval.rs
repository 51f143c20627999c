//! The one evaluator of constants.
//!
//! It declines where an operator would trap, and where arithmetic yields a NaN: which NaN is left to
//! the processor, so that a program's results do not depend on what was folded. For the same reason it
//! declines where a relaxed operator allows more than one result.

use super::{Const, Family, Gc, Op, Prim, Shape, Type};

/// The value of `op` on `args`, if that depends on nothing else.
pub fn fold(op: Op, args: &[Const]) -> Option<Const> {
    match op {
        Op::Prim(prim) => evaluate(prim, args),
        Op::Select => Some(if args[2].bits() != 0 { args[0] } else { args[1] }),
        Op::MulHigh { signed } => {
            let extend = |arg: Const| if signed { arg.signed() as u128 } else { arg.bits() };
            Some(Const::new(Type::I64, extend(args[0]).wrapping_mul(extend(args[1])) >> 64))
        }
        Op::ExtractLane { shape, lane, signed } => Some(extract_lane(args[0], shape, lane, signed)),
        Op::ReplaceLane { shape, lane } => Some(replace_lane(args[0], shape, lane, args[1])),
        Op::Shuffle => Some(shuffle(args[0], args[1], args[2])),
        Op::RefIsNull => Some(Const::int(Type::I32, (args[0].bits() == 0).into())),
        Op::Gc(Gc::RefEq) => Some(Const::int(Type::I32, (args[0] == args[1]).into())),
        Op::Gc(Gc::RefI31) => Some(Const::i31(args[0].unsigned() as u32)),
        Op::Gc(Gc::I31Get { signed: true, .. }) => Some(Const::int(Type::I32, args[0].as_i31()?.into())),
        Op::Gc(Gc::I31Get { signed: false, .. }) => {
            Some(Const::int(Type::I32, (args[0].as_i31()? & i32::MAX).into()))
        }
        Op::Gc(Gc::AnyFromExtern) => Some(Const::new(Type::AnyRef, args[0].bits())),
        Op::Gc(Gc::ExternFromAny) => Some(Const::new(Type::ExternRef, args[0].bits())),
        _ => None,
    }
}

/// The value of `prim` on `args`.
pub fn evaluate(prim: Prim, args: &[Const]) -> Option<Const> {
    use Family::*;
    let (family, from, to) = (prim.family(), prim.shape(), prim.result());
    let lane = |arg: usize, index: u32| Lane::of(args[arg], prim.args()[arg], index);
    let (half, lanes) = (from.lanes() / 2, 0..from.lanes());
    let product =
        |index, signed| lane(0, index).extended(signed).wrapping_mul(lane(1, index).extended(signed));

    let result_lane = |i: u32| -> Option<u64> {
        Some(match family {
            Splat => lane(0, 0).bits,
            Swizzle if lane(1, i).bits < 16 => lane(0, lane(1, i).bits as u32).bits,
            Swizzle => 0,
            AnyTrue => u64::from(args[0].bits() != 0),
            AllTrue => u64::from(lanes.clone().all(|i| lane(0, i).bits != 0)),
            Bitmask => lanes.clone().map(|i| u64::from(lane(0, i).signed() < 0) << i).sum(),
            Bitselect => lane(0, i).bits & lane(2, i).bits | lane(1, i).bits & !lane(2, i).bits,
            NarrowS | NarrowU => {
                let source = lane((i / from.lanes()) as usize, i % from.lanes());
                saturate(source.signed().into(), to.lane_bits(), family == NarrowS)
            }
            ExtendLowS | ExtendLowU => lane(0, i).extended(family == ExtendLowS),
            ExtendHighS | ExtendHighU => lane(0, half + i).extended(family == ExtendHighS),
            ExtMulLowS | ExtMulLowU => product(i, family == ExtMulLowS),
            ExtMulHighS | ExtMulHighU => product(half + i, family == ExtMulHighS),
            ExtAddPairwiseS | ExtAddPairwiseU => {
                let signed = family == ExtAddPairwiseS;
                lane(0, 2 * i).extended(signed).wrapping_add(lane(0, 2 * i + 1).extended(signed))
            }
            DotS => product(2 * i, true).wrapping_add(product(2 * i + 1, true)),
            _ if i >= from.lanes() => 0,
            _ if family.is_relaxed() => relaxed(family, i, lane)?,
            _ => {
                let last = args.len() - 1;
                let (a, b) = (lane(0, i), lane(last, i % prim.args()[last].lanes()));
                match compare(family, a, b) {
                    Some(holds) if to.ty() == Type::V128 => u64::from(holds).wrapping_neg(),
                    Some(holds) => u64::from(holds),
                    None if from.lane_type().is_integer() => on_integers(family, a, b, to.lane_bits())?,
                    None => on_floats(family, a, b, to.lane_bits())?,
                }
            }
        })
    };
    let mut result = Const::zero(to.ty());
    for i in 0..to.lanes() {
        result = with_lane(result, to, i, result_lane(i)?);
    }
    Some(result)
}

/// Lane `i` of the result of a relaxed operator, if every engine must agree on it.
fn relaxed(family: Family, i: u32, lane: impl Fn(usize, u32) -> Lane) -> Option<u64> {
    use Family::*;
    let a = lane(0, i);
    let dot = |count: u32| -> Option<u64> {
        let mut sum = 0;
        for j in i * count..(i + 1) * count {
            // Engines differ on whether the second factor is signed.
            if lane(1, j).signed() < 0 {
                return None;
            }
            sum += lane(0, j).signed() * lane(1, j).signed();
        }
        Some(sum as u64)
    };
    match family {
        RelaxedSwizzle => match lane(1, i).bits {
            index @ ..16 => Some(lane(0, index as u32).bits),
            128.. => Some(0),
            _ => None,
        },
        RelaxedTruncS => on_floats(TruncS, a, a, 32),
        RelaxedTruncU => on_floats(TruncU, a, a, 32),
        RelaxedMadd | RelaxedNmadd => {
            let x = if family == RelaxedMadd { a.float() } else { -a.float() };
            let (y, z) = (lane(1, i).float(), lane(2, i).float());
            let (fused, unfused) = if a.width == 32 {
                let [x, y, z] = [x, y, z].map(|number| number as f32);
                (x.mul_add(y, z).to_bits().into(), (x * y + z).to_bits().into())
            } else {
                (x.mul_add(y, z).to_bits(), (x * y + z).to_bits())
            };
            let is_nan = Lane { bits: fused, ..a }.float().is_nan();
            if fused == unfused && !is_nan { Some(fused) } else { None }
        }
        RelaxedLaneselect => match lane(2, i).signed() {
            -1 => Some(a.bits),
            0 => Some(lane(1, i).bits),
            _ => None,
        },
        RelaxedMin | RelaxedMax if a.float() == lane(1, i).float() && a.bits != lane(1, i).bits => None,
        RelaxedMin => on_floats(FMin, a, lane(1, i), a.width),
        RelaxedMax => on_floats(FMax, a, lane(1, i), a.width),
        RelaxedQ15MulrS if a.bits == 0x8000 && lane(1, i).bits == 0x8000 => None,
        RelaxedQ15MulrS => on_integers(Q15MulrSatS, a, lane(1, i), a.width),
        RelaxedDot => dot(2),
        RelaxedDotAdd => Some(dot(4)?.wrapping_add(lane(2, i).bits)),
        _ => unreachable!("{family:?} is not relaxed"),
    }
}

fn extract_lane(vector: Const, shape: Shape, lane: u8, signed: bool) -> Const {
    Const::new(shape.lane_type(), Lane::of(vector, shape, lane.into()).extended(signed).into())
}

fn replace_lane(vector: Const, shape: Shape, lane: u8, scalar: Const) -> Const {
    with_lane(vector, shape, lane.into(), scalar.unsigned())
}

fn shuffle(a: Const, b: Const, lanes: Const) -> Const {
    let bytes = [a.bits().to_le_bytes(), b.bits().to_le_bytes()];
    let picked = lanes.bits().to_le_bytes().map(|lane| bytes.as_flattened()[usize::from(lane)]);
    Const::new(Type::V128, u128::from_le_bytes(picked))
}

/// The floats that truncate to an integer of `bits` bits are those strictly between these two, each of
/// which is exact in `float`.
pub fn truncation_bounds(float: Type, bits: u32, signed: bool) -> (f64, f64) {
    if !signed {
        return (-1.0, 2f64.powi(bits as i32));
    }
    let limit = 2f64.powi(bits as i32 - 1);
    let below =
        if float == Type::F32 { f64::from((-limit as f32).next_down()) } else { (-limit).next_down() };
    (below.min(-limit - 1.0), limit)
}

fn with_lane(value: Const, shape: Shape, index: u32, bits: u64) -> Const {
    let shift = index * shape.lane_bits();
    let mask = u128::from(u64::MAX >> (64 - shape.lane_bits())) << shift;
    Const::new(value.ty(), value.bits() & !mask | u128::from(bits) << shift & mask)
}

/// One lane's bits, zero-extended.
#[derive(Clone, Copy)]
struct Lane {
    bits: u64,
    width: u32,
}

impl Lane {
    fn of(value: Const, shape: Shape, index: u32) -> Lane {
        let width = shape.lane_bits();
        Lane { bits: (value.bits() >> (index * width)) as u64 & u64::MAX >> (64 - width), width }
    }

    fn signed(self) -> i64 {
        (self.bits << (64 - self.width)) as i64 >> (64 - self.width)
    }

    fn extended(self, signed: bool) -> u64 {
        if signed { self.signed() as u64 } else { self.bits }
    }

    fn float(self) -> f64 {
        if self.width == 32 { f32::from_bits(self.bits as u32).into() } else { f64::from_bits(self.bits) }
    }
}

fn compare(family: Family, a: Lane, b: Lane) -> Option<bool> {
    use Family::*;
    Some(match family {
        Eq => a.bits == b.bits,
        Ne => a.bits != b.bits,
        LtU => a.bits < b.bits,
        LeU => a.bits <= b.bits,
        LtS => a.signed() < b.signed(),
        LeS => a.signed() <= b.signed(),
        FEq => a.float() == b.float(),
        FNe => a.float() != b.float(),
        FLt => a.float() < b.float(),
        FLe => a.float() <= b.float(),
        GtU | GeU | GtS | GeS | FGt | FGe => return compare(family.swapped()?, b, a),
        _ => return None,
    })
}

fn on_integers(family: Family, a: Lane, b: Lane, result_bits: u32) -> Option<u64> {
    use Family::*;
    let (x, y, width) = (a.bits, b.bits, a.width);
    let (signed_x, signed_y) = (i128::from(a.signed()), i128::from(b.signed()));
    let count = y as u32 % width;
    Some(match family {
        Add => x.wrapping_add(y),
        Sub => x.wrapping_sub(y),
        Mul => x.wrapping_mul(y),
        DivU => x.checked_div(y)?,
        RemU => x.checked_rem(y)?,
        DivS => signed_x.checked_div(signed_y).filter(|&quotient| quotient < 1 << (width - 1))? as u64,
        RemS => signed_x.checked_rem(signed_y)? as u64,
        Abs => a.signed().unsigned_abs(),
        Neg => x.wrapping_neg(),
        MinU => x.min(y),
        MaxU => x.max(y),
        MinS => signed_x.min(signed_y) as u64,
        MaxS => signed_x.max(signed_y) as u64,
        AddSatU => saturate(i128::from(x) + i128::from(y), width, false),
        SubSatU => x.saturating_sub(y),
        AddSatS => saturate(signed_x + signed_y, width, true),
        SubSatS => saturate(signed_x - signed_y, width, true),
        AvgrU => (x + y).div_ceil(2),
        Q15MulrSatS => saturate((signed_x * signed_y + 0x4000) >> 15, width, true),
        And => x & y,
        Or => x | y,
        Xor => x ^ y,
        Not => !x,
        AndNot => x & !y,
        Shl => x << count,
        ShrU => x >> count,
        ShrS => (signed_x >> count) as u64,
        Rotl => x << count | x >> ((width - count) % width),
        Rotr => x >> count | x << ((width - count) % width),
        Clz => (x.leading_zeros() - (64 - width)).into(),
        Ctz => x.trailing_zeros().min(width).into(),
        Popcnt => x.count_ones().into(),
        Extend8S => x as i8 as u64,
        Extend16S => x as i16 as u64,
        Extend32S | ExtendS => x as i32 as u64,
        Wrap | ExtendU | Reinterpret => x,
        ConvertS | ConvertU => {
            let integer = if family == ConvertS { signed_x } else { x.into() };
            if result_bits == 32 { (integer as f32).to_bits().into() } else { (integer as f64).to_bits() }
        }
        _ => unreachable!("{family:?} does not take integer lanes"),
    })
}

fn on_floats(family: Family, a: Lane, b: Lane, result_bits: u32) -> Option<u64> {
    use Family::*;
    let (x, y, sign) = (a.float(), b.float(), 1 << (a.width - 1));
    // For these operators, rounding first to `f64` and then to `f32` is the same as rounding once.
    let number = match family {
        Reinterpret => return Some(a.bits),
        FAbs => return Some(a.bits & !sign),
        FNeg => return Some(a.bits ^ sign),
        FCopysign => return Some(a.bits & !sign | b.bits & sign),
        PMin => return Some(if y < x { b.bits } else { a.bits }),
        PMax => return Some(if x < y { b.bits } else { a.bits }),
        TruncSatS | TruncSatU => return Some(saturate(x as i128, result_bits, family == TruncSatS)),
        TruncS | TruncU => {
            let (low, high) = truncation_bounds(Type::F64, result_bits, family == TruncS);
            return if low < x && x < high { Some(x as i128 as u64) } else { None };
        }
        FMin | FMax if x.is_nan() || y.is_nan() => return None,
        FMin => std::cmp::min_by(x, y, f64::total_cmp),
        FMax => std::cmp::max_by(x, y, f64::total_cmp),
        FAdd => x + y,
        FSub => x - y,
        FMul => x * y,
        FDiv => x / y,
        FSqrt => x.sqrt(),
        FCeil => x.ceil(),
        FFloor => x.floor(),
        FTrunc => x.trunc(),
        FNearest => x.round_ties_even(),
        Demote | Promote => x,
        _ => unreachable!("{family:?} does not take floating-point lanes"),
    };
    if number.is_nan() {
        return None;
    }
    Some(if result_bits == 32 { (number as f32).to_bits().into() } else { number.to_bits() })
}

fn saturate(value: i128, bits: u32, signed: bool) -> u64 {
    let (min, max) = if signed { (-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) };
    value.clamp(min, max) as u64
}
