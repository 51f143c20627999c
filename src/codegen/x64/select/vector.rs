//! Vector arithmetic and conversions, in AVX2's 128-bit forms. `avx` widens them.

use super::Selector;
use super::draft::{Source, avx, op};
use super::float::{floats, predicate, repeated, rounding};
use crate::codegen::machine::asm::Class;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::mir::{Field, VReg};
use crate::ir::{Family, Prim, Shape, Value};

/// The entry for `shape` of a list that starts with the one for bytes.
pub fn by_lane<T: Copy>(shape: Shape, entries: &[T]) -> T {
    entries[Size::of_bits(shape.lane_bits()) as usize]
}

pub fn equality(shape: Shape) -> Opcode {
    by_lane(shape, &[VPCMPEQB, VPCMPEQW, VPCMPEQD, VPCMPEQQ])
}

fn lanes(bits: u32, lane: u64) -> Source {
    Source::Constant(repeated(bits, lane))
}

/// The one instruction that does the work of an operator on two integer vectors, if there is one.
fn direct(family: Family, shape: Shape) -> Option<Opcode> {
    use Family::*;
    Some(match (family, shape) {
        (Add, _) => by_lane(shape, &[VPADDB, VPADDW, VPADDD, VPADDQ]),
        (Sub, _) => by_lane(shape, &[VPSUBB, VPSUBW, VPSUBD, VPSUBQ]),
        (AddSatS, _) => by_lane(shape, &[VPADDSB, VPADDSW]),
        (AddSatU, _) => by_lane(shape, &[VPADDUSB, VPADDUSW]),
        (SubSatS, _) => by_lane(shape, &[VPSUBSB, VPSUBSW]),
        (SubSatU, _) => by_lane(shape, &[VPSUBUSB, VPSUBUSW]),
        (MinS, _) => by_lane(shape, &[VPMINSB, VPMINSW, VPMINSD]),
        (MinU, _) => by_lane(shape, &[VPMINUB, VPMINUW, VPMINUD]),
        (MaxS, _) => by_lane(shape, &[VPMAXSB, VPMAXSW, VPMAXSD]),
        (MaxU, _) => by_lane(shape, &[VPMAXUB, VPMAXUW, VPMAXUD]),
        (AvgrU, _) => by_lane(shape, &[VPAVGB, VPAVGW]),
        (Eq, _) => equality(shape),
        (GtS, _) => by_lane(shape, &[VPCMPGTB, VPCMPGTW, VPCMPGTD, VPCMPGTQ]),
        (Mul, Shape::I16x8) => VPMULLW,
        (Mul, Shape::I32x4) => VPMULLD,
        (NarrowS, Shape::I16x8) => VPACKSSWB,
        (NarrowU, Shape::I16x8) => VPACKUSWB,
        (NarrowS, _) => VPACKSSDW,
        (NarrowU, _) => VPACKUSDW,
        (DotS, _) => VPMADDWD,
        (And, _) => VPAND,
        (Or, _) => VPOR,
        (Xor, _) => VPXOR,
        _ => return None,
    })
}

/// How far to shift: already reduced to less than the lanes' width.
#[derive(Clone, Copy)]
enum Count {
    Known(u32),
    InVector(VReg),
}

impl Selector<'_> {
    pub(super) fn vector(&mut self, prim: Prim, args: &[Value]) -> VReg {
        use Family::*;
        let (family, shape) = (prim.family(), prim.shape());
        let (a, b) = (args[0], args[args.len() - 1]);
        if let Some(opcode) = direct(family, shape) {
            let bits = self.function.ty(a).bits();
            let is_in_memory =
                |value| self.function.constant(value).is_some() || self.absorbable_bits(value) == Some(bits);
            let (a, b) = if family.swapped() == Some(family) && is_in_memory(a) { (b, a) } else { (a, b) };
            return avx(opcode, self.reg(a), self.source(b)).xmm(self);
        }
        match family {
            Splat => self.splat(prim.result(), a),
            Swizzle => {
                // Saturation gives each index from 16 up its top bit, which selects zero.
                let indices = avx(VPADDUSB, self.reg(b), lanes(8, 0x70)).xmm(self);
                avx(VPSHUFB, self.reg(a), indices).xmm(self)
            }
            Not => avx(VPXOR, self.reg(a), Source::Constant(u128::MAX)).xmm(self),
            AndNot => avx(VPANDN, self.reg(b), self.source(a)).xmm(self),
            Bitselect => {
                let mask = self.reg(args[2]);
                let chosen = avx(VPAND, mask, self.source(a)).xmm(self);
                avx(VPOR, chosen, avx(VPANDN, mask, self.source(args[1])).xmm(self)).xmm(self)
            }
            Ne | LtS | LeS | GeS | LtU | LeU | GtU | GeU => {
                let (a, b) = (self.reg(a), self.reg(b));
                self.compare_lanes(family, shape, a, b)
            }
            Neg => {
                let a = self.reg(a);
                self.negate(shape, a)
            }
            Abs if shape == Shape::I64x2 => {
                let a = self.reg(a);
                avx(VBLENDVPD, a, self.negate(shape, a)).mask(a).xmm(self)
            }
            Abs => op(by_lane(shape, &[VPABSB, VPABSW, VPABSD])).rm(self.source(a)).xmm(self),
            Mul => self.multiply_quads(a, b),
            Q15MulrSatS => {
                // Only -1 times -1 overflows, and nothing else gives the least value.
                let product = avx(VPMULHRSW, self.reg(a), self.source(b)).xmm(self);
                avx(VPXOR, product, avx(VPCMPEQW, product, lanes(16, 0x8000)).xmm(self)).xmm(self)
            }
            Popcnt => self.count_bits(a),
            Shl | ShrS | ShrU => self.shift_lanes(family, shape, a, b),
            Bitmask => self.bitmask(shape, a),
            ExtendLowS | ExtendLowU | ExtendHighS | ExtendHighU => self.widen(
                shape,
                a,
                matches!(family, ExtendLowS | ExtendHighS),
                matches!(family, ExtendHighS | ExtendHighU),
            ),
            ExtMulLowS | ExtMulLowU | ExtMulHighS | ExtMulHighU => {
                let (signed, high) =
                    (matches!(family, ExtMulLowS | ExtMulHighS), matches!(family, ExtMulHighS | ExtMulHighU));
                let opcode = by_lane(shape, &[VPMULLW, VPMULLD, if signed { VPMULDQ } else { VPMULUDQ }]);
                avx(opcode, self.widen(shape, a, signed, high), self.widen(shape, b, signed, high)).xmm(self)
            }
            ExtAddPairwiseS | ExtAddPairwiseU => self.add_pairs(shape, a, family == ExtAddPairwiseS),
            ConvertS | ConvertU => self.convert_lanes(prim.result(), a, family == ConvertS),
            TruncSatS | TruncSatU => self.saturate_lanes(shape, a, family == TruncSatS),
            _ => self.float(prim, args),
        }
    }

    fn lanewise(&mut self, family: Family, shape: Shape, a: VReg, b: VReg) -> VReg {
        avx(direct(family, shape).expect("the processor has this operator"), a, b).xmm(self)
    }

    fn negate(&mut self, shape: Shape, a: VReg) -> VReg {
        let zero = self.constant(Class::Xmm, 0);
        self.lanewise(Family::Sub, shape, zero, a)
    }

    fn compare_lanes(&mut self, family: Family, shape: Shape, a: VReg, b: VReg) -> VReg {
        match family {
            Family::Eq | Family::GtS => self.lanewise(family, shape, a, b),
            Family::LtS => self.lanewise(Family::GtS, shape, b, a),
            Family::LeU | Family::GeU => {
                let extreme = self.lanewise(
                    if family == Family::LeU { Family::MinU } else { Family::MaxU },
                    shape,
                    a,
                    b,
                );
                self.lanewise(Family::Eq, shape, a, extreme)
            }
            _ => {
                let opposite = self.compare_lanes(family.negated().expect("comparisons negate"), shape, a, b);
                avx(VPXOR, opposite, Source::Constant(u128::MAX)).xmm(self)
            }
        }
    }

    /// Long multiplication in 32-bit digits.
    fn multiply_quads(&mut self, a: Value, b: Value) -> VReg {
        let (a, b, digit) = (self.reg(a), self.reg(b), Count::Known(32));
        let [first, second] = [(a, b), (b, a)]
            .map(|(high, low)| avx(VPMULUDQ, self.shifted(Family::ShrU, 64, high, digit), low).xmm(self));
        let cross = avx(VPADDQ, first, second).xmm(self);
        avx(VPADDQ, self.shifted(Family::Shl, 64, cross, digit), avx(VPMULUDQ, a, b).xmm(self)).xmm(self)
    }

    /// Looks up each half of each byte in a table.
    fn count_bits(&mut self, a: Value) -> VReg {
        let table = u128::from_le_bytes(std::array::from_fn(|nibble| nibble.count_ones() as u8));
        let (a, table) = (self.reg(a), self.constant(Class::Xmm, table));
        let halves = [a, self.shifted(Family::ShrU, 16, a, Count::Known(4))];
        let [low, high] =
            halves.map(|half| avx(VPSHUFB, table, avx(VPAND, half, lanes(8, 0xf)).xmm(self)).xmm(self));
        avx(VPADDB, low, high).xmm(self)
    }

    /// One of the processor's own shifts.
    fn shifted(&mut self, family: Family, bits: u32, a: VReg, count: Count) -> VReg {
        let (by_vector, by_constant) = match (family, bits) {
            (Family::Shl, 16) => (VPSLLW, VPSLLW_IMM),
            (Family::Shl, 32) => (VPSLLD, VPSLLD_IMM),
            (Family::Shl, _) => (VPSLLQ, VPSLLQ_IMM),
            (Family::ShrU, 16) => (VPSRLW, VPSRLW_IMM),
            (Family::ShrU, 32) => (VPSRLD, VPSRLD_IMM),
            (Family::ShrU, _) => (VPSRLQ, VPSRLQ_IMM),
            (_, 16) => (VPSRAW, VPSRAW_IMM),
            _ => (VPSRAD, VPSRAD_IMM),
        };
        match count {
            Count::Known(count) => op(by_constant).rm(Source::OnlyReg(a)).imm(count as i32).defining(
                self,
                Class::Xmm,
                Field::Vvvv,
            ),
            Count::InVector(count) => avx(by_vector, a, count).xmm(self),
        }
    }

    fn shift_lanes(&mut self, family: Family, shape: Shape, a: Value, count: Value) -> VReg {
        let (a, bits) = (self.reg(a), shape.lane_bits());
        let count = match self.function.int(count) {
            Some(count) => Count::Known(count as u32 % bits),
            None => {
                let reduced = op(Alu::And.imm()).tied(self.low(count)).imm(bits as i32 - 1).gpr(self);
                Count::InVector(op(VMOVD_TO_XMM).rm(reduced).xmm(self))
            }
        };
        if family == Family::ShrS && matches!(bits, 8 | 64) {
            // Shift in zeros, then extend from where the sign went: (x ^ sign) - sign.
            let signs = self.constant(Class::Xmm, repeated(bits, 1 << (bits - 1)));
            let signs = self.shifted(Family::ShrU, bits.max(16), signs, count);
            let flipped = avx(VPXOR, self.shift_logically(Family::ShrU, bits, a, count), signs).xmm(self);
            return self.lanewise(Family::Sub, shape, flipped, signs);
        }
        self.shift_logically(family, bits, a, count)
    }

    /// Bytes are shifted in pairs, and the bits that crossed over are cleared.
    fn shift_logically(&mut self, family: Family, bits: u32, a: VReg, count: Count) -> VReg {
        let shifted = self.shifted(family, bits.max(16), a, count);
        let kept = match count {
            _ if bits > 8 => return shifted,
            Count::Known(count) => {
                lanes(8, if family == Family::Shl { 0xff << count & 0xff } else { 0xff >> count })
            }
            Count::InVector(_) => {
                let byte = self.constant(Class::Xmm, 0xff);
                op(VPBROADCASTB).rm(self.shifted(family, 16, byte, count)).xmm(self).into()
            }
        };
        avx(VPAND, shifted, kept).xmm(self)
    }

    fn bitmask(&mut self, shape: Shape, a: Value) -> VReg {
        let mut a = self.reg(a);
        if shape == Shape::I16x8 {
            a = avx(VPACKSSWB, a, self.constant(Class::Xmm, 0)).xmm(self);
        }
        let opcode = by_lane(shape, &[VPMOVMSKB, VPMOVMSKB, VMOVMSKPS, VMOVMSKPS.float(64, true)]);
        op(opcode).rm(Source::OnlyReg(a)).gpr(self)
    }

    /// Extends the lanes of one half of `a`.
    fn widen(&mut self, shape: Shape, a: Value, signed: bool, high: bool) -> VReg {
        let half = if high {
            let a = self.reg(a);
            avx(VPUNPCKHQDQ, a, a).xmm(self).into()
        } else {
            self.source_of_width(a, 64)
        };
        let opcodes =
            if signed { [VPMOVSXBW, VPMOVSXWD, VPMOVSXDQ] } else { [VPMOVZXBW, VPMOVZXWD, VPMOVZXDQ] };
        op(by_lane(shape, &opcodes)).rm(half).xmm(self)
    }

    fn add_pairs(&mut self, shape: Shape, a: Value, signed: bool) -> VReg {
        let a = self.reg(a);
        match (shape, signed) {
            // This multiplies unsigned bytes on the left by signed ones on the right.
            (Shape::I8x16, true) => avx(VPMADDUBSW, self.constant(Class::Xmm, repeated(8, 1)), a).xmm(self),
            (Shape::I8x16, false) => avx(VPMADDUBSW, a, lanes(8, 1)).xmm(self),
            (_, true) => avx(VPMADDWD, a, lanes(16, 1)).xmm(self),
            (_, false) => {
                let (high, low) = self.halves(a);
                avx(VPADDD, high, low).xmm(self)
            }
        }
    }

    /// The high and the low 16 bits of each 32-bit lane.
    fn halves(&mut self, a: VReg) -> (VReg, VReg) {
        (self.shifted(Family::ShrU, 32, a, Count::Known(16)), avx(VPAND, a, lanes(32, 0xffff)).xmm(self))
    }

    fn convert_lanes(&mut self, to: Shape, a: Value, signed: bool) -> VReg {
        let a = self.reg(a);
        match (to, signed) {
            (Shape::F32x4, true) => op(VCVTDQ2PS).rm(a).xmm(self),
            (_, true) => op(VCVTDQ2PD).rm(a).xmm(self),
            // Each half converts and scales exactly, so only the sum rounds.
            (Shape::F32x4, false) => {
                let (high, low) = self.halves(a);
                let high = avx(VMULPS, op(VCVTDQ2PS).rm(high).xmm(self), floats(32, 65536.0)).xmm(self);
                avx(VADDPS, high, op(VCVTDQ2PS).rm(low).xmm(self)).xmm(self)
            }
            // The integer becomes the low bits of 2^52's significand.
            (_, false) => {
                let biased = avx(VUNPCKLPS, a, lanes(32, 2f64.powi(52).to_bits() >> 32)).xmm(self);
                avx(VSUBPS.float(64, true), biased, floats(64, 2f64.powi(52))).xmm(self)
            }
        }
    }

    pub(super) fn saturate_lanes(&mut self, from: Shape, a: Value, signed: bool) -> VReg {
        let (a, bits) = (self.reg(a), from.lane_bits());
        let form = |opcode: Opcode| opcode.float(bits, true);
        // NaNs become zero, and so does what is negative if the result is unsigned.
        let x = if signed {
            avx(VANDPS, a, avx(form(VCMPPS), a, a).imm(predicate(Family::FEq)).xmm(self)).xmm(self)
        } else {
            avx(form(VMAXPS), a, Source::Constant(0)).xmm(self)
        };
        let limit = 2f64.powi(if signed { 31 } else { 32 });
        if from == Shape::F64x2 {
            let x = avx(form(VMINPS), x, floats(64, limit - 1.0)).xmm(self);
            if signed {
                return op(VCVTTPD2DQ).rm(x).xmm(self);
            }
            let whole = op(VROUNDPD).rm(x).imm(rounding(Family::FTrunc)).xmm(self);
            let biased = avx(form(VADDPS), whole, floats(64, 2f64.powi(52))).xmm(self);
            return avx(VSHUFPS, biased, Source::Constant(0)).imm(0b10_00_10_00).xmm(self);
        }

        // From 2^31 up, the processor's result is just the top bit.
        let direct = op(VCVTTPS2DQ).rm(x).xmm(self);
        let too_great = avx(VCMPPS, x, floats(32, limit)).imm(predicate(Family::FGe)).xmm(self);
        if signed {
            return avx(VPXOR, direct, too_great).xmm(self);
        }
        let rest = op(VCVTTPS2DQ).rm(avx(VSUBPS, x, floats(32, limit / 2.0)).xmm(self)).xmm(self);
        let rest = avx(VPAND, rest, self.shifted(Family::ShrS, 32, direct, Count::Known(31))).xmm(self);
        avx(VPOR, avx(VPOR, direct, rest).xmm(self), too_great).xmm(self)
    }
}
