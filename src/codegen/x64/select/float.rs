//! Floating-point arithmetic, scalar and packed alike, and scalar conversions. Nothing branches.
//!
//! Operands are never exchanged, so which NaN comes out does not depend on how a function was optimized.

use super::draft::{Source, avx, op, tied};
use super::{Selector, size_of_type};
use crate::codegen::machine::asm::Class;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::mir::VReg;
use crate::ir::{Avx, Family, Op, Prim, Shape, Type, Value, truncation_bounds};
use crate::runtime::abi::Trap;

/// The immediate of `vcmpps` that holds when either operand is a NaN.
const UNORDERED: i32 = 3;

/// The immediate of `vcmpps` for a comparison.
pub fn predicate(family: Family) -> i32 {
    match family {
        Family::FEq => 0,
        Family::FLt => 1,
        Family::FLe => 2,
        Family::FNe => 4,
        Family::FGe => 13,
        Family::FGt => 14,
        _ => unreachable!("{family:?} does not compare floats"),
    }
}

/// The immediate of `vroundps` for a way of rounding.
pub fn rounding(family: Family) -> i32 {
    match family {
        Family::FNearest => 0,
        Family::FFloor => 1,
        Family::FCeil => 2,
        _ => 3,
    }
}

/// The bits of a vector with `lane` in each of its lanes of `bits` bits.
pub fn repeated(bits: u32, lane: u64) -> u128 {
    u128::from(lane) * (u128::MAX / (u128::MAX >> (128 - bits)))
}

/// `number` in each float lane of `bits` bits.
pub fn floats(bits: u32, number: f64) -> Source {
    Source::Constant(repeated(
        bits,
        if bits == 32 { (number as f32).to_bits().into() } else { number.to_bits() },
    ))
}

impl Selector<'_> {
    pub(super) fn float(&mut self, prim: Prim, args: &[Value]) -> VReg {
        use Family::*;
        let (family, shape) = (prim.family(), prim.shape());
        let (bits, packed) = (shape.lane_bits(), shape.lanes() > 1);
        let (a, b) = (args[0], args[args.len() - 1]);
        let sign = repeated(bits, 1 << (bits - 1));
        let mut binary =
            |opcode: Opcode, a, b| avx(opcode.float(bits, packed), self.reg(a), self.source(b)).xmm(self);
        match family {
            FAdd => binary(VADDPS, a, b),
            FSub => binary(VSUBPS, a, b),
            FMul => binary(VMULPS, a, b),
            FDiv => binary(VDIVPS, a, b),
            PMin => binary(VMINPS, b, a),
            PMax => binary(VMAXPS, b, a),
            FMin | FMax => self.extremum(family, shape, a, b),
            FAbs => avx(VANDPS, self.reg(a), Source::Constant(!sign)).xmm(self),
            FNeg => avx(VXORPS, self.reg(a), Source::Constant(sign)).xmm(self),
            FCopysign => {
                let magnitude = avx(VANDPS, self.reg(a), Source::Constant(!sign)).xmm(self);
                let sign = avx(VANDPS, self.reg(b), Source::Constant(sign)).xmm(self);
                avx(VORPS, magnitude, sign).xmm(self)
            }
            FCeil | FFloor | FTrunc | FNearest => {
                let opcode = if bits == 32 { VROUNDPS } else { VROUNDPD };
                op(opcode).rm(Source::OnlyReg(self.reg(a))).imm(rounding(family)).xmm(self)
            }
            FSqrt | Demote | Promote => {
                let (opcode, a) =
                    (if family == FSqrt { VSQRTPS } else { VCVTPS2PD }.float(bits, packed), self.reg(a));
                // A scalar form copies upper lanes from somewhere. From the operand, it waits for nothing else.
                if packed { op(opcode).rm(a) } else { avx(opcode, a, a) }.xmm(self)
            }
            Reinterpret if shape.ty().is_integer() => {
                op(VMOVD_TO_XMM.sized(Size::of_bits(bits))).rm(self.source(a)).xmm(self)
            }
            Reinterpret => op(VMOVD_FROM_XMM.sized(Size::of_bits(bits))).reg(self.reg(a)).gpr(self),
            ConvertS | ConvertU => self.convert(family == ConvertS, a, prim.result().lane_bits()),
            TruncS | TruncU => self.truncate(family == TruncS, a, prim.result().ty()),
            TruncSatS | TruncSatU => self.saturate(family == TruncSatS, a, prim.result().ty()),
            _ => self.float_mask(prim, a, b),
        }
    }

    /// The processor's minimum and maximum give the second operand for two zeros or a NaN. Combining both
    /// orders settles the zeros, and a sum supplies the NaN.
    fn extremum(&mut self, family: Family, shape: Shape, a: Value, b: Value) -> VReg {
        let form = |opcode: Opcode| opcode.float(shape.lane_bits(), shape.lanes() > 1);
        let (pick, combine) = if family == Family::FMin { (VMINPS, VORPS) } else { (VMAXPS, VANDPS) };
        for (variable, bound) in [(a, b), (b, a)] {
            if let Some(zero) = self.zero_that_settles(family, shape, bound) {
                let picked = avx(form(pick), self.reg(bound), self.source(variable)).xmm(self);
                return avx(form(VADDPS), picked, floats(shape.lane_bits(), zero)).xmm(self);
            }
        }
        let (a, b) = (self.reg(a), self.reg(b));
        let ordered =
            avx(combine, avx(form(pick), a, b).xmm(self), avx(form(pick), b, a).xmm(self)).xmm(self);
        let nan = avx(form(VADDPS), a, b).xmm(self);
        let unordered = avx(form(VCMPPS), a, b).imm(UNORDERED).xmm(self);
        avx(VBLENDVPS, ordered, nan).mask(unordered).xmm(self)
    }

    /// Against a constant `bound` that is a number, the processor's own instruction is nearly right. Adding the zero
    /// that this returns does the rest: it quiets a NaN, and makes `max(-0, +0)` positive.
    fn zero_that_settles(&self, family: Family, shape: Shape, mut bound: Value) -> Option<f64> {
        if let (Op::Avx(Avx::Join), &[low, high]) = (self.function.op(bound), self.function.args(bound))
            && low == high
        {
            bound = low;
        }
        let (all, bits) = (self.function.constant(bound)?.bits(), shape.lane_bits());
        let lane = all as u64 & u64::MAX >> (64 - bits);
        let number = if bits == 32 { f32::from_bits(lane as u32).into() } else { f64::from_bits(lane) };
        if number.is_nan() || shape.lanes() > 1 && all != repeated(bits, lane) {
            return None;
        }
        match (family, number == 0.0, number.is_sign_positive()) {
            (Family::FMax, true, true) => Some(0.0),
            (Family::FMin, true, false) => None,
            _ => Some(-0.0),
        }
    }

    fn convert(&mut self, signed: bool, integer: Value, bits: u32) -> VReg {
        let (opcode, size) = (VCVTSI2SS.float(bits, false), size_of_type(self.function.ty(integer)));
        let zero = self.constant(Class::Xmm, 0);
        if signed {
            return avx(opcode.sized(size), zero, self.source(integer)).xmm(self);
        }
        let n = self.reg(integer);
        if self.facts.bound(integer) >> 63 == 0 {
            return avx(opcode.wide(), zero, n).xmm(self);
        }
        // From 2^63 up, convert half of it and double that. The lost bit stays set for rounding's sake.
        let odd = self.with_constant(Alu::And, Size::B32, n, 1);
        let half = tied(Alu::Or.to_reg().wide(), self.shift_by(SHR_IMM, size, n, 1), odd).gpr(self);
        op(TEST.wide()).reg(n).rm(n).run(self);
        let converted =
            avx(opcode.wide(), zero, tied(CMOV.when(Cc::NoSign).wide(), half, n).gpr(self)).xmm(self);
        let doubled = avx(VADDPS.float(bits, false), converted, converted).xmm(self);
        avx(VBLENDVPD, converted, doubled).mask(op(VMOVD_TO_XMM.wide()).rm(n).xmm(self)).xmm(self)
    }

    fn truncate(&mut self, signed: bool, float: Value, to: Type) -> VReg {
        let (from, x) = (self.function.ty(float), self.reg(float));
        let (low, high) = truncation_bounds(from, to.bits(), signed);
        let compare = VUCOMIS.float(from.bits(), true);
        op(compare).reg(x).rm(floats(from.bits(), low)).run(self);
        self.trap_if(Cc::Unordered, Trap::InvalidConversion);
        self.trap_if(Cc::BelowOrEqual, Trap::IntegerOverflow);
        op(compare).reg(x).rm(floats(from.bits(), high)).run(self);
        self.trap_if(Cc::AboveOrEqual, Trap::IntegerOverflow);
        self.truncate_in_range(signed, x, from.bits(), to)
    }

    pub(super) fn truncate_unchecked(&mut self, prim: Prim, float: Value) -> VReg {
        let (signed, x, to) = (prim.family() == Family::TruncS, self.reg(float), prim.result().ty());
        let truncated = self.truncate_in_range(signed, x, prim.shape().lane_bits(), to);
        // An `i32` must be zero-extended, and this one was converted with 64 bits.
        if !signed && to == Type::I32 { op(MOV).rm(truncated).gpr(self) } else { truncated }
    }

    fn saturate(&mut self, signed: bool, float: Value, to: Type) -> VReg {
        let (from, size, mut x) = (self.function.ty(float), size_of_type(to), self.reg(float));
        if !signed {
            x = avx(VMAXPS.float(from.bits(), false), x, Source::Constant(0)).xmm(self);
        }
        // Below its range, the processor's signed result is the least integer already.
        let truncated = self.truncate_in_range(signed, x, from.bits(), to);
        let greatest = self.integer_constant(size, if signed { i64::MAX >> (64 - to.bits()) } else { -1 });
        let for_nan = if signed { Some(self.integer_constant(size, 0)) } else { None };
        let (_, high) = truncation_bounds(from, to.bits(), signed);
        op(VUCOMIS.float(from.bits(), true)).reg(x).rm(floats(from.bits(), high)).run(self);
        let clamped = tied(CMOV.when(Cc::AboveOrEqual).sized(size), truncated, greatest).gpr(self);
        match for_nan {
            Some(zero) => tied(CMOV.when(Cc::Unordered).sized(size), clamped, zero).gpr(self),
            None => clamped,
        }
    }

    fn truncate_in_range(&mut self, signed: bool, x: VReg, bits: u32, to: Type) -> VReg {
        let opcode = VCVTTSS2SI.float(bits, false).sized(if signed { size_of_type(to) } else { Size::B64 });
        let direct = op(opcode).rm(x).gpr(self);
        if signed || to == Type::I32 {
            return direct;
        }
        // From 2^63 up, `direct` is just the top bit, and the others come from what exceeds it.
        let excess = avx(VSUBPS.float(bits, false), x, floats(bits, 2f64.powi(63))).xmm(self);
        let rest = op(opcode).rm(excess).gpr(self);
        let rest =
            tied(Alu::And.to_reg().wide(), rest, self.shift_by(SAR_IMM, Size::B64, direct, 63)).gpr(self);
        tied(Alu::Or.to_reg().wide(), rest, direct).gpr(self)
    }
}
