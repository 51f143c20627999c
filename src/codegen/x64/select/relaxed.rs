//! Relaxed vector operators. Each does what the nearest x86 instruction does, as in other engines.

use super::Selector;
use super::draft::{Source, avx, op};
use super::float::repeated;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::mir::VReg;
use crate::ir::{Family, Prim, Shape, Value};

impl Selector<'_> {
    pub(super) fn relaxed(&mut self, prim: Prim, args: &[Value]) -> VReg {
        use Family::*;
        let (family, shape, bits) = (prim.family(), prim.shape(), prim.shape().lane_bits());
        let mut binary = |opcode, a, b| avx(opcode, self.reg(a), self.source(b)).xmm(self);
        match (family, args) {
            (RelaxedSwizzle, &[a, b]) => binary(VPSHUFB, a, b),
            (RelaxedMin, &[a, b]) => binary(VMINPS.float(bits, true), a, b),
            (RelaxedMax, &[a, b]) => binary(VMAXPS.float(bits, true), a, b),
            (RelaxedQ15MulrS, &[a, b]) => binary(VPMULHRSW, a, b),
            // This multiplies unsigned bytes on the left by signed ones on the right.
            (RelaxedDot, &[a, b]) => binary(VPMADDUBSW, b, a),
            (RelaxedDotAdd, &[a, b, addend]) => {
                let sums =
                    avx(VPMADDWD, binary(VPMADDUBSW, b, a), Source::Constant(repeated(16, 1))).xmm(self);
                avx(VPADDD, sums, self.source(addend)).xmm(self)
            }
            (RelaxedTruncS, &[a]) => {
                op(if bits == 32 { VCVTTPS2DQ } else { VCVTTPD2DQ }).rm(self.source(a)).xmm(self)
            }
            (RelaxedTruncU, &[a]) => self.saturate_lanes(shape, a, false),
            (RelaxedMadd | RelaxedNmadd, &[a, b, addend]) => {
                let single = if family == RelaxedMadd { VFMADD231PS } else { VFNMADD231PS };
                let opcode = if bits == 64 { single.wide() } else { single };
                avx(opcode, self.reg(a), self.source(b)).tied(self.reg(addend)).xmm(self)
            }
            (RelaxedLaneselect, &[yes, no, mask]) => {
                let opcode = match shape {
                    Shape::I8x16 => VPBLENDVB,
                    Shape::I32x4 => VBLENDVPS,
                    Shape::I64x2 => VBLENDVPD,
                    _ => return self.vector(Prim::V128Bitselect, args),
                };
                avx(opcode, self.reg(no), self.source(yes)).mask(self.reg(mask)).xmm(self)
            }
            _ => unreachable!("{family:?} is not relaxed"),
        }
    }
}
