//! Sets of integers, as intervals that may wrap around.
//!
//! One form serves signed and unsigned reasoning, and the values that satisfy any comparison with a
//! constant, `!=` included, are exactly one such interval.

use crate::ir::{Const, Family, Op, Type, Value};

/// The integers `start..=start + span`, modulo the size of their type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    start: u64,
    span: u64,
    /// The greatest unsigned integer of the type.
    mask: u64,
}

impl Range {
    /// Every value of `ty`. A float has one other kind of range: a single pattern of bits.
    pub fn full(ty: Type) -> Range {
        let mask = if ty == Type::I32 { u32::MAX.into() } else { u64::MAX };
        Range { start: 0, span: mask, mask }
    }

    /// From `first` upward to `last`, wrapping if need be.
    pub fn between(ty: Type, first: u64, last: u64) -> Range {
        let mask = Range::full(ty).mask;
        Range { start: first & mask, span: last.wrapping_sub(first) & mask, mask }
    }

    pub fn of_constant(constant: Const) -> Range {
        match constant.ty() {
            ty if ty.is_integer() => Range::between(ty, constant.unsigned(), constant.unsigned()),
            ty => Range::full(ty),
        }
    }

    /// The values `x` for which `x family bound` holds, unless there are none.
    pub fn satisfying(family: Family, bound: Const) -> Option<Range> {
        use Family::*;
        let (ty, at) = (bound.ty(), bound.unsigned());
        let mask = Range::full(ty).mask;
        let (least, greatest) =
            if matches!(family, LtS | LeS | GtS | GeS) { (mask / 2 + 1, mask / 2) } else { (0, mask) };
        let (first, last) = match family {
            Eq => (at, at),
            Ne => (at.wrapping_add(1), at.wrapping_sub(1)),
            LeS | LeU => (least, at),
            GeS | GeU => (at, greatest),
            LtS | LtU if at != least => (least, at.wrapping_sub(1)),
            GtS | GtU if at != greatest => (at.wrapping_add(1), greatest),
            _ => return None,
        };
        Some(Range::between(ty, first, last))
    }

    /// What `op` can yield as a `ty`, given what each of `args` can be.
    #[inline]
    pub fn of_operation(op: Op, args: &[Value], ty: Type, range: impl Fn(Value) -> Range) -> Range {
        let known = match op {
            _ if !ty.is_integer() => None,
            Op::Select => Some(range(args[0]).union(range(args[1]))),
            Op::Load(access) => Some(Range::narrow(ty, u32::from(access.bytes) * 8, access.signed)),
            Op::ExtractLane { shape, signed, .. } => Some(Range::narrow(ty, shape.lane_bits(), signed)),
            Op::RefIsNull => Some(Range::between(ty, 0, 1)),
            Op::Prim(prim) if prim.family().is_comparison() => Some(Range::between(ty, 0, 1)),
            Op::Prim(prim) if prim.shape().ty().is_integer() => {
                Range::of_arithmetic(prim.family(), ty, range(args[0]), range(args[args.len() - 1]))
            }
            _ => None,
        };
        known.unwrap_or(Range::full(ty))
    }

    /// The first `count` values of `first`, `first + stride` and so on, unless they go all the way round.
    pub fn of_progression(ty: Type, first: i64, stride: i64, count: u64) -> Option<Range> {
        let span = count.checked_sub(1)?.checked_mul(stride.unsigned_abs())?;
        if span > Range::full(ty).mask {
            return None;
        }
        let lowest = if stride < 0 { (first as u64).wrapping_sub(span) } else { first as u64 };
        Some(Range::between(ty, lowest, lowest.wrapping_add(span)))
    }

    fn of_arithmetic(family: Family, ty: Type, a: Range, b: Range) -> Option<Range> {
        use Family::*;
        let up_to = |last| Range::between(ty, 0, last);
        let count = || b.single().map(|count| count % u64::from(ty.bits()));
        Some(match family {
            Add => a.plus(b),
            Sub => a.plus(b.negated()),
            Mul => a.times(b.single()?)?,
            Shl => a.times(1 << count()?)?,
            And => up_to(a.max().min(b.max())),
            Or | Xor => up_to(u64::MAX.unbounded_shr((a.max() | b.max()).leading_zeros())),
            ShrU if let Some(count) = count() => Range::between(ty, a.min() >> count, a.max() >> count),
            ShrU => up_to(a.max()),
            ShrS => Range::narrow(ty, ty.bits() - count()? as u32, true),
            DivU => up_to(a.max() / b.min().max(1)),
            RemU => up_to(a.max().min(b.max().saturating_sub(1))),
            Clz | Ctz | Popcnt => up_to(ty.bits().into()),
            Extend8S => Range::narrow(ty, 8, true),
            Extend16S => Range::narrow(ty, 16, true),
            Extend32S | ExtendS => Range::narrow(ty, 32, true),
            ExtendU => Range::between(ty, a.min(), a.max()),
            Wrap => a.low_half(),
            _ => return None,
        })
    }

    /// Its integers, wrapped to `i32`.
    pub fn low_half(self) -> Range {
        if self.span < u32::MAX.into() {
            Range::between(Type::I32, self.start, self.last())
        } else {
            Range::full(Type::I32)
        }
    }

    /// The integers of `bits` bits, extended to `ty`.
    pub fn narrow(ty: Type, bits: u32, signed: bool) -> Range {
        let span = u64::MAX >> (64 - bits);
        let first = if signed { !(span / 2) } else { 0 };
        Range::between(ty, first, first.wrapping_add(span))
    }

    fn last(self) -> u64 {
        self.start.wrapping_add(self.span) & self.mask
    }

    /// The first member and the last, which is less if the range wraps.
    pub fn ends(self) -> (u64, u64) {
        (self.start, self.last())
    }

    /// One less than the number of members.
    pub fn span(self) -> u64 {
        self.span
    }

    pub fn is_full(self) -> bool {
        self.span == self.mask
    }

    /// The only member, if there is just one.
    pub fn single(self) -> Option<u64> {
        if self.span == 0 { Some(self.start) } else { None }
    }

    /// The least member, as an unsigned integer.
    pub fn min(self) -> u64 {
        if self.last() < self.start { 0 } else { self.start }
    }

    /// The greatest member, as an unsigned integer.
    pub fn max(self) -> u64 {
        if self.last() < self.start { self.mask } else { self.last() }
    }

    pub fn is_non_negative(self) -> bool {
        self.max() <= self.mask / 2
    }

    /// How far `value` is above the start.
    fn distance(self, value: u64) -> u64 {
        value.wrapping_sub(self.start) & self.mask
    }

    pub fn contains(self, value: u64) -> bool {
        self.distance(value) <= self.span
    }

    pub fn includes(self, other: Range) -> bool {
        self.is_full() || other.span <= self.span && self.distance(other.start) <= self.span - other.span
    }

    pub fn overlaps(self, other: Range) -> bool {
        self.contains(other.start) || other.contains(self.start)
    }

    /// Whether the low `bits` bits of a member of each may be the same.
    pub fn overlaps_in_low(self, bits: u32, other: Range) -> bool {
        let mask = self.mask & !u64::MAX.unbounded_shl(bits);
        let low = |range: Range| Range { start: range.start & mask, span: range.span.min(mask), mask };
        low(self).overlaps(low(other))
    }

    /// How many of `first`, `first + stride` and so on are members before the first that is not. It is not
    /// known if the stride carries them over the gap and back in.
    pub fn members_in_a_row(self, first: u64, stride: i64) -> Option<u64> {
        if !self.contains(first) {
            return Some(0);
        }
        let room = if stride < 0 { self.distance(first) } else { self.span - self.distance(first) };
        let count = room.checked_div(stride.unsigned_abs())?.checked_add(1)?;
        let next = first.wrapping_add(count.wrapping_mul(stride as u64));
        if self.contains(next) { None } else { Some(count) }
    }

    /// Every sum of a member of each.
    pub fn plus(self, other: Range) -> Range {
        let span = self.span.saturating_add(other.span).min(self.mask);
        Range { start: self.start.wrapping_add(other.start) & self.mask, span, ..self }
    }

    pub fn negated(self) -> Range {
        Range { start: self.last().wrapping_neg() & self.mask, ..self }
    }

    fn times(self, factor: u64) -> Option<Range> {
        let span = self.span.checked_mul(factor).filter(|&span| span < self.mask)?;
        Some(Range { start: self.start.wrapping_mul(factor) & self.mask, span, ..self })
    }

    /// The smallest range that includes both.
    pub fn union(self, other: Range) -> Range {
        let cover = |a: Range, b: Range| Range {
            span: a.span.max(a.distance(b.start).saturating_add(b.span)).min(a.mask),
            ..a
        };
        std::cmp::min_by_key(cover(self, other), cover(other, self), |range| range.span)
    }

    /// A range that includes every member of both.
    pub fn intersection(self, other: Range) -> Range {
        let from = |a: Range, b: Range| Range { span: b.span.min(a.span - a.distance(b.start)), ..b };
        match (self.contains(other.start), other.contains(self.start)) {
            (true, false) => from(self, other),
            (false, true) => from(other, self),
            _ => std::cmp::min_by_key(self, other, |range| range.span),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Prim, Shape, evaluate};

    /// Every range whose ends are near zero or near the change of sign, with some of its members.
    fn samples(ty: Type) -> Vec<(Range, Vec<Const>)> {
        let sign = 1u64 << (ty.bits() - 1);
        let points = [0, 1, 3, 31, 255, sign - 1, sign, sign + 1, u64::MAX - 1, u64::MAX];
        let points = points.map(|point| Const::new(ty, point.into()));
        let ranges =
            points.iter().flat_map(|a| points.map(|b| Range::between(ty, a.unsigned(), b.unsigned())));
        let members = |range: Range| points.into_iter().filter(|p| range.contains(p.unsigned())).collect();
        ranges.map(|range| (range, members(range))).collect()
    }

    #[test]
    fn set_operations_keep_their_members() {
        let samples = samples(Type::I32);
        for ((a, in_a), (b, in_b)) in samples.iter().flat_map(|a| samples.iter().map(move |b| (a, b))) {
            assert!(a.union(*b).includes(*a) && a.union(*b).includes(*b), "{a:?} {b:?}");
            let common: Vec<_> = in_a.iter().filter(|member| in_b.contains(member)).collect();
            assert_eq!(a.overlaps(*b), !common.is_empty(), "{a:?} {b:?}");
            assert!(common.iter().all(|member| a.intersection(*b).contains(member.unsigned())));
            let share_a_byte = in_a.iter().any(|x| in_b.iter().any(|y| x.bits() as u8 == y.bits() as u8));
            assert!(!share_a_byte || a.overlaps_in_low(8, *b), "{a:?} {b:?}");
            assert!(!a.includes(*b) || common.len() == in_b.len(), "{a:?} {b:?}");
        }
    }

    #[test]
    fn arithmetic_agrees_with_the_evaluator() {
        use Family::*;
        for shape in [Shape::I32, Shape::I64] {
            let samples = samples(shape.ty());
            for family in [Add, Sub, Mul, Shl, And, Or, Xor, ShrU, ShrS, DivU, RemU] {
                let prim = Prim::find(family, shape).unwrap();
                for ((a, in_a), (b, in_b)) in samples.iter().flat_map(|a| samples.iter().map(move |b| (a, b)))
                {
                    let Some(range) = Range::of_arithmetic(family, shape.ty(), *a, *b) else { continue };
                    let pairs = in_a.iter().flat_map(|&x| in_b.iter().map(move |&y| [x, y]));
                    let mut results = pairs.filter_map(|args| evaluate(prim, &args));
                    assert!(results.all(|result| range.contains(result.unsigned())), "{prim:?} {a:?} {b:?}");
                }
            }
        }
    }

    #[test]
    fn members_in_a_row_agree_with_counting() {
        let mut counted = 0;
        for start in [0, 7, 128, 250] {
            for span in [0, 9, 200, 254] {
                let range = Range { start, span, mask: 255 };
                for (first, stride) in (0..256).flat_map(|first| [1, 3, 4, 100, -1, -6].map(|by| (first, by)))
                {
                    let Some(count) = range.members_in_a_row(first, stride) else { continue };
                    let values = (0..=256).map(|trip: i64| first.wrapping_add_signed(trip * stride));
                    assert_eq!(values.take_while(|&value| range.contains(value)).count() as u64, count);
                    counted += usize::from(count > 0);
                }
            }
        }
        assert!(counted > 5000, "{counted}");
    }

    #[test]
    fn a_progression_holds_its_values_unless_it_goes_round() {
        let range =
            |first, stride, count| Range::of_progression(Type::I32, first, stride, count).map(Range::ends);
        assert_eq!(range(0, 4, 10), Some((0, 36)));
        assert_eq!(range(3, -2, 3), Some((u32::MAX.into(), 3)));
        assert_eq!(range(0, 1 << 30, 4), Some((0, 3 << 30)));
        assert_eq!(range(0, 1 << 30, 5), None);
        assert_eq!(range(0, i64::MIN, u64::MAX), None);
    }

    #[test]
    fn comparisons_are_exact() {
        use Family::*;
        let (_, points) = samples(Type::I64).into_iter().find(|(range, _)| range.is_full()).unwrap();
        for family in [Eq, Ne, LtS, LtU, LeS, LeU, GtS, GtU, GeS, GeU] {
            for (&x, &bound) in points.iter().flat_map(|x| points.iter().map(move |bound| (x, bound))) {
                let holds =
                    evaluate(Prim::find(family, Shape::I64).unwrap(), &[x, bound]).unwrap().bits() == 1;
                let range = Range::satisfying(family, bound);
                assert_eq!(range.is_some_and(|range| range.contains(x.unsigned())), holds);
            }
        }
    }
}
