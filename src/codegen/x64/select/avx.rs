//! The operators that AVX2 has and WebAssembly lacks.
//!
//! AVX2's 256-bit instructions treat each half as their 128-bit forms do. So an operator on each half is
//! selected by the rules for `v128`, while `Selector::is_ymm` widens each opcode, temporary and constant.

use super::Selector;
use super::draft::{avx, op};
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Class, Mem, Symbol};
use crate::codegen::mir::{Field, VReg};
use crate::ir::{Avx, Type, Value};

impl Selector<'_> {
    pub(super) fn avx_operator(&mut self, operator: Avx, args: &[Value]) -> VReg {
        match operator {
            Avx::EachHalf(prim) => self.vector(prim, args),
            Avx::ShuffleEachHalf => self.shuffle(args),
            Avx::PickBytes(_) => {
                let picks = self.function.constant(args[1]).expect("the picks are constant").bits();
                self.pick_bytes(args[0], picks.to_le_bytes())
            }
            Avx::MultiplyLowHalves { signed, .. } => {
                avx(if signed { VPMULDQ } else { VPMULUDQ }, self.reg(args[0]), self.source(args[1]))
                    .xmm(self)
            }
            Avx::Join => self.join(args[0], args[1]),
            // A copy, since the half must not be moved or spilled as 256 bits where 128 are expected.
            Avx::LowHalf => op(VMOVUPS).rm(self.reg(args[0])).xmm(self),
            Avx::HighHalf => {
                op(VEXTRACTI128).reg(self.reg(args[0])).imm(1).defining(self, Class::Xmm, Field::Rm)
            }
            Avx::Extend { from_bits, to_bits, signed, ty } => {
                let read_bits = Type::from(ty).bits() / u32::from(to_bits / from_bits);
                op(lane_extension(from_bits, to_bits, signed))
                    .rm(self.source_of_width(args[0], read_bits))
                    .xmm(self)
            }
            Avx::Promote => op(VCVTPS2PD).rm(self.source_of_width(args[0], 128)).xmm(self),
            Avx::ConvertToF64 => op(VCVTDQ2PD).rm(self.source_of_width(args[0], 128)).xmm(self),
            Avx::Demote => op(VCVTPS2PD.float(64, true).ymm()).rm(self.source(args[0])).xmm(self),
            Avx::Truncate(prim) => self.truncate_unchecked(prim, args[0]),
            Avx::TruncateLanes(_) => op(VCVTTPS2DQ).rm(self.source(args[0])).xmm(self),
            Avx::Blend(_) => {
                let mask = self.reg(args[2]);
                avx(VPBLENDVB, self.reg(args[1]), self.source(args[0])).mask(mask).xmm(self)
            }
        }
    }

    fn join(&mut self, low: Value, high: Value) -> VReg {
        if low == high && self.function.constant(low).is_some() {
            return self.reg(low);
        }
        avx(VINSERTI128, self.reg(low), self.source_of_width(high, 128)).imm(1).xmm(self)
    }

    /// Loads a constant into both halves of a register.
    pub(super) fn constant_in_each_half(&mut self, bits: u128) -> VReg {
        let place = Mem::symbol(Symbol::Constant(self.constant_number(bits)));
        op(VBROADCASTI128).rm(place).xmm(self)
    }
}

fn lane_extension(from_bits: u8, to_bits: u8, signed: bool) -> Opcode {
    let (with_sign, with_zeros) = match (from_bits, to_bits) {
        (8, 16) => (VPMOVSXBW, VPMOVZXBW),
        (8, 32) => (VPMOVSXBD, VPMOVZXBD),
        (8, 64) => (VPMOVSXBQ, VPMOVZXBQ),
        (16, 32) => (VPMOVSXWD, VPMOVZXWD),
        (16, 64) => (VPMOVSXWQ, VPMOVZXWQ),
        (32, 64) => (VPMOVSXDQ, VPMOVZXDQ),
        _ => unreachable!("lanes of {from_bits} bits do not extend to {to_bits}"),
    };
    if signed { with_sign } else { with_zeros }
}
