//! Conditions: getting a truth into the flags, and from there into a value or a choice.
//!
//! Loading a constant may change the flags, so whoever uses a condition gets its other operands first.

use super::draft::{Source, avx, op, tied};
use super::float::predicate;
use super::{Selector, size_of_type};
use crate::codegen::machine::asm::Class;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::convention::class_of;
use crate::codegen::mir::VReg;
use crate::ir::{Exit, Family, Gc, Op, Prim, Type, Value};

fn integer_cc(family: Family) -> Cc {
    match family {
        Family::Eq => Cc::Equal,
        Family::Ne => Cc::NotEqual,
        Family::LtS => Cc::Less,
        Family::LtU => Cc::Below,
        Family::GtS => Cc::Greater,
        Family::GtU => Cc::Above,
        Family::LeS => Cc::LessOrEqual,
        Family::LeU => Cc::BelowOrEqual,
        Family::GeS => Cc::GreaterOrEqual,
        Family::GeU => Cc::AboveOrEqual,
        _ => unreachable!("{family:?} does not compare integers"),
    }
}

impl Selector<'_> {
    /// Sets the flags, and returns the condition that holds if `value` is not zero.
    pub(super) fn condition(&mut self, mut value: Value) -> Cc {
        let mut negated = false;
        while self.is_near(value) {
            match self.function.as_prim(value) {
                Some((family @ (Family::Eq | Family::Ne), &[inner, zero]))
                    if self.function.int(zero) == Some(0) =>
                {
                    value = inner;
                    negated ^= family == Family::Eq;
                }
                Some((Family::ExtendU, &[inner])) => value = inner,
                _ => break,
            }
        }
        let cc = if self.is_near(value)
            && let Some(cc) = self.test(value)
        {
            cc
        } else {
            self.nonzero(value)
        };
        if negated { cc.negated() } else { cc }
    }

    /// A variable that the block's branch has found to equal `constant` when it takes its edge number `edge`.
    /// As an argument it may be in place already, where the constant would need a move.
    pub(super) fn tested_to_be(&self, constant: Value, edge: usize) -> Option<Value> {
        const IF_TRUE: usize = 0;
        const IF_FALSE: usize = 1;
        let wanted = self.function.int(constant)?;
        if self.function.blocks[self.block].exit != Exit::Branch {
            return None;
        }
        let condition = self.function.operands(self.block)[0];
        let (variable, tested, equal_on) = match self.function.as_prim(condition) {
            Some((Family::Eq, &[a, b])) => (a, self.function.int(b)?, IF_TRUE),
            Some((Family::Ne, &[a, b])) => (a, self.function.int(b)?, IF_FALSE),
            _ => (condition, 0, IF_FALSE),
        };
        let is_variable = self.function.op(variable) == Op::Param
            && self.function.ty(variable) == self.function.ty(constant);
        if is_variable && tested == wanted && equal_on == edge { Some(variable) } else { None }
    }

    /// The value, 0 or 1, of a test.
    pub(super) fn boolean(&mut self, inst: Value) -> VReg {
        let zero = self.constant(Class::Gpr, 0);
        let cc = self.condition(inst);
        op(SET.when(cc)).tied(zero).gpr(self)
    }

    /// Does the work of `value`, if it is a test.
    fn test(&mut self, value: Value) -> Option<Cc> {
        let args = self.function.args(value);
        let prim = match self.function.op(value) {
            Op::RefIsNull => return Some(self.nonzero(args[0]).negated()),
            Op::Gc(Gc::RefEq) => return Some(self.compare(Family::Eq, args[0], args[1])),
            Op::Gc(Gc::Test(cast)) => {
                let reference = self.reg(args[0]);
                return Some(self.test_type(reference, cast.from(), cast.to()));
            }
            Op::Prim(prim) => prim,
            _ => return None,
        };
        Some(match prim.family() {
            Family::AnyTrue => self.any_bit(args[0], None),
            Family::AllTrue => self.any_bit(args[0], Some(prim)).negated(),
            family if family.is_integer_comparison() => self.compare(family, args[0], args[1]),
            family if family.is_comparison() => self.compare_floats(prim, args[0], args[1]),
            _ => return None,
        })
    }

    fn nonzero(&mut self, value: Value) -> Cc {
        let size = size_of_type(self.function.ty(value));
        if let Some((Family::And, &[a, b])) = self.as_private_prim(value) {
            if self.test_one_bit(size, a, b) {
                return Cc::Below;
            }
            self.test_bits(size, a, b);
        } else if let Some(bits) = self.absorbable_bits(value) {
            op(Alu::Cmp.imm().sized(Size::of_bits(bits))).rm(self.absorb(value)).run(self);
        } else {
            let value = self.low(value);
            op(TEST.sized(size)).reg(value).rm(value).run(self);
        }
        Cc::NotEqual
    }

    /// Copies one bit to the carry flag, if `a & b` is just that bit and `test` could not name it. The word stays out
    /// of memory, where `bt` would take the count as an offset in bits.
    fn test_one_bit(&mut self, size: Size, a: Value, b: Value) -> bool {
        if let Some(mask) = self.function.constant(b).map(|mask| mask.unsigned())
            && mask.is_power_of_two()
            && self.imm(b).is_none()
        {
            op(BT_IMM.sized(size)).rm(Source::OnlyReg(self.low(a))).imm(mask.ilog2() as i32).run(self);
            return true;
        }
        let Some((word, count)) = self.as_variable_bit(a, b).or_else(|| self.as_variable_bit(b, a)) else {
            return false;
        };
        let (word, count) = (self.low(word), self.shift_count(count, size.bits()));
        op(BT.sized(size)).rm(Source::OnlyReg(word)).reg(count).run(self);
        true
    }

    /// `x` and `n`, if `shifted & other` is `(x >> n) & 1` or `(1 << n) & x`.
    fn as_variable_bit(&self, shifted: Value, other: Value) -> Option<(Value, Value)> {
        let is_one = |value| self.function.int(value) == Some(1);
        match self.as_private_prim(shifted)? {
            (_, &[_, count]) if self.function.constant(count).is_some() => None,
            (Family::ShrU | Family::ShrS, &[word, count]) if is_one(other) => Some((word, count)),
            (Family::Shl, &[one, count]) if is_one(one) => Some((other, count)),
            _ => None,
        }
    }

    fn test_bits(&mut self, size: Size, a: Value, b: Value) {
        let Some(mask) = self.imm(b) else {
            return op(TEST.sized(size)).reg(self.low(a)).rm(self.source(b)).run(self);
        };
        let size = match self.absorbable_bits(a) {
            Some(bits) if bits == size.bits() => size,
            _ if u8::try_from(mask).is_ok() => Size::B8,
            _ => size,
        };
        op(TEST_IMM.sized(size)).rm(self.source_of_width(a, size.bits())).imm(mask).run(self);
    }

    fn compare(&mut self, family: Family, a: Value, b: Value) -> Cc {
        let size = size_of_type(self.function.ty(a));
        // A constant goes second, and failing that the wider load.
        let rank = |value| (self.function.int(value).is_some(), self.absorbable_bits(value));
        let swapped = family.swapped().expect("comparisons swap");
        let (family, a, b) = if rank(a) > rank(b) { (swapped, b, a) } else { (family, a, b) };
        if let Some(imm) = self.imm(b) {
            self.compare_with_immediate(family, size, a, imm);
        } else if let (Some(a), Some(b)) = (self.low_byte(a), self.low_byte(b)) {
            op(Alu::Cmp.to_reg().sized(Size::B8)).reg(self.low(a)).rm(self.source_of_width(b, 8)).run(self);
            return integer_cc(family.unsigned());
        } else {
            op(Alu::Cmp.to_reg().sized(size)).reg(self.low(a)).rm(self.source(b)).run(self);
        }
        integer_cc(family)
    }

    fn compare_with_immediate(&mut self, family: Family, size: Size, a: Value, imm: i32) {
        if let Some(bits) = self.absorbable_bits(a)
            && self.compares_alike(family, a, bits, imm)
        {
            op(Alu::Cmp.imm().sized(Size::of_bits(bits))).rm(self.absorb(a)).imm(imm).run(self);
        } else if imm == 0 {
            let a = self.low(a);
            op(TEST.sized(size)).reg(a).rm(a).run(self);
        } else {
            op(Alu::Cmp.imm().sized(size)).rm(self.low(a)).imm(imm).run(self);
        }
    }

    /// A value whose low byte, zero-extended, is `value`.
    fn low_byte(&self, value: Value) -> Option<Value> {
        match self.as_private_prim(value) {
            Some((Family::And, &[inner, mask])) if self.function.int(mask) == Some(0xff) => Some(inner),
            _ if self.facts.bound(value) <= 0xff => Some(value),
            _ => None,
        }
    }

    /// Whether the `bits` bits that `load` reads compare with `imm` as they do once extended.
    fn compares_alike(&self, family: Family, load: Value, bits: u32, imm: i32) -> bool {
        if bits == self.function.ty(load).bits() {
            true
        } else if self.is_signed_load(load) {
            matches!(imm >> (bits - 1), 0 | -1)
        } else {
            i64::from(imm) >> bits == 0 && family.unsigned() == family
        }
    }

    fn compare_floats(&mut self, prim: Prim, a: Value, b: Value) -> Cc {
        // "Above" is false for a NaN, as an ordered comparison must be. No one flag says "equal and ordered".
        let (cc, a, b) = match prim.family() {
            Family::FGt => (Cc::Above, a, b),
            Family::FGe => (Cc::AboveOrEqual, a, b),
            Family::FLt => (Cc::Above, b, a),
            Family::FLe => (Cc::AboveOrEqual, b, a),
            Family::FEq if a == b => (Cc::Ordered, a, a),
            Family::FNe if a == b => (Cc::Unordered, a, a),
            _ => {
                let mask = op(VMOVD_FROM_XMM).reg(self.float_mask(prim, a, b)).gpr(self);
                op(TEST).reg(mask).rm(mask).run(self);
                return Cc::NotEqual;
            }
        };
        op(VUCOMIS.float(prim.shape().lane_bits(), true)).reg(self.reg(a)).rm(self.source(b)).run(self);
        cc
    }

    /// All ones in each lane where the comparison holds.
    pub(super) fn float_mask(&mut self, prim: Prim, a: Value, b: Value) -> VReg {
        let opcode = VCMPPS.float(prim.shape().lane_bits(), prim.shape().lanes() > 1);
        avx(opcode, self.reg(a), self.source(b)).imm(predicate(prim.family())).xmm(self)
    }

    /// Tests `vector` for a set bit or, given an operator, for a zero lane of its shape.
    fn any_bit(&mut self, vector: Value, zero_lane: Option<Prim>) -> Cc {
        let bits = match zero_lane {
            Some(prim) => {
                let opcode = super::vector::equality(prim.shape());
                avx(opcode, self.constant(Class::Xmm, 0), self.source(vector)).xmm(self)
            }
            None => self.reg(vector),
        };
        op(VPTEST).reg(bits).rm(bits).run(self);
        Cc::NotEqual
    }

    /// `select`
    pub(super) fn choose(&mut self, args: &[Value]) -> VReg {
        let &[yes, no, condition] = args else { unreachable!("select has three operands") };
        let ty = self.function.ty(yes);
        if class_of(ty) == Class::Xmm {
            return self.blend(ty, yes, no, condition);
        }
        // A constant makes the better start, since its register is free to be overwritten.
        let swap = self.function.constant(yes).is_some() || self.absorbable_bits(no) == Some(ty.bits());
        let (start, other) = if swap { (yes, no) } else { (no, yes) };
        let (start, other) = (self.low(start), self.source(other));
        let cc = self.condition(condition);
        tied(CMOV.when(if swap { cc.negated() } else { cc }).sized(size_of_type(ty)), start, other).gpr(self)
    }

    fn blend(&mut self, ty: Type, yes: Value, no: Value, condition: Value) -> VReg {
        let comparison = match (self.function.op(condition), self.function.args(condition)) {
            (Op::Prim(prim), &[a, b]) if prim.shape().ty() == ty && self.is_near(condition) => {
                Some((prim, a, b))
            }
            _ => None,
        };
        let mask = match comparison {
            // `yes < no ? yes : no` is just what the processor's minimum computes, NaNs and zeros included.
            Some((prim, a, b))
                if matches!(prim.family(), Family::FLt | Family::FGt)
                    && ([a, b] == [yes, no] || [b, a] == [yes, no]) =>
            {
                let opcode = if (prim.family() == Family::FLt) == (a == yes) { VMINPS } else { VMAXPS };
                return avx(opcode.float(ty.bits(), false), self.reg(yes), self.reg(no)).xmm(self);
            }
            Some((prim, a, b)) => self.float_mask(prim, a, b),
            None => {
                let zero = self.constant(Class::Gpr, 0);
                let cc = self.condition(condition);
                let ones = op(NEG).tied(op(SET.when(cc)).tied(zero).gpr(self)).gpr(self);
                op(VPBROADCASTD).rm(op(VMOVD_TO_XMM).rm(ones).xmm(self)).xmm(self)
            }
        };
        // A choice of zero is a mask, and a choice between all ones and zero is the mask itself.
        let bits = |value| self.function.constant(value).map(|constant| constant.bits());
        match (bits(yes), bits(no)) {
            (Some(ones), Some(0)) if ones.count_ones() == ty.bits() => return mask,
            (_, Some(0)) => return avx(VPAND, mask, self.whole(yes)).xmm(self),
            (Some(0), _) => return avx(VPANDN, mask, self.whole(no)).xmm(self),
            _ => {}
        }
        avx(VBLENDVPS, self.reg(no), Source::OnlyReg(self.reg(yes))).mask(mask).xmm(self)
    }
}
