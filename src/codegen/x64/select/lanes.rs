//! Moving lanes: between scalars and vectors, and within vectors.

use super::Selector;
use super::draft::{Draft, Source, avx, op};
use super::vector::by_lane;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::mir::VReg;
use crate::ir::{Avx, Shape, Value};

/// For each byte of a result, which of the 32 bytes of two vectors it is.
type Picks = [u8; 16];

/// The same picks in units of `bytes` bytes, if they move such units whole.
fn in_units(picks: &Picks, bytes: u8) -> Option<Vec<u8>> {
    let mut units = vec![];
    for unit in picks.chunks(bytes.into()) {
        let is_consecutive = unit.iter().zip(unit[0]..).all(|(&pick, next)| pick == next);
        if !unit[0].is_multiple_of(bytes) || !is_consecutive {
            return None;
        }
        units.push(unit[0] / bytes);
    }
    Some(units)
}

/// An immediate with a field of `bits` bits for each of `fields`.
fn packed(fields: impl DoubleEndedIterator<Item = u8>, bits: u32) -> i32 {
    fields.rev().fold(0, |imm, field| imm << bits | i32::from(field) & ((1 << bits) - 1))
}

fn byte_shuffle(vector: VReg, picks: Picks) -> Draft {
    avx(VPSHUFB, vector, Source::Constant(u128::from_le_bytes(picks)))
}

/// The one instruction that makes `picks` from `a` and `b`, if there is one.
fn two_source_shuffle(picks: &Picks, a: VReg, b: VReg) -> Option<Draft> {
    let interleavings = [
        (1, [VPUNPCKLBW, VPUNPCKHBW]),
        (2, [VPUNPCKLWD, VPUNPCKHWD]),
        (4, [VPUNPCKLDQ, VPUNPCKHDQ]),
        (8, [VPUNPCKLQDQ, VPUNPCKHQDQ]),
    ];
    for (bytes, opcodes) in interleavings {
        let Some(units) = in_units(picks, bytes) else { break };
        let count = 16 / bytes;
        for (opcode, first) in opcodes.into_iter().zip([0, count / 2]) {
            if units.iter().zip(0..).all(|(&unit, i)| unit == first + i / 2 + i % 2 * count) {
                return Some(avx(opcode, a, b));
            }
        }
    }
    if picks.iter().zip(picks[0]..).all(|(&pick, next)| pick == next) {
        return Some(avx(VPALIGNR, b, a).imm(picks[0].into()));
    }
    let words = in_units(picks, 2)?;
    if words.iter().zip(0..).all(|(&word, i)| word % 8 == i) {
        return Some(avx(VPBLENDW, a, b).imm(packed(words.iter().map(|word| word / 8), 1)));
    }
    let doubles = in_units(picks, 4).filter(|doubles| matches!(doubles[..], [0..4, 0..4, 4..8, 4..8]))?;
    Some(avx(VSHUFPS, a, b).imm(packed(doubles.into_iter(), 2)))
}

impl Selector<'_> {
    pub(super) fn splat(&mut self, shape: Shape, scalar: Value) -> VReg {
        let (bits, opcode) =
            (shape.lane_bits(), by_lane(shape, &[VPBROADCASTB, VPBROADCASTW, VPBROADCASTD, VPBROADCASTQ]));
        let source = match self.source_of_width(scalar, bits) {
            Source::Reg(integer) if shape.lane_type().is_integer() => {
                op(VMOVD_TO_XMM.sized(Size::of_bits(bits.max(32)))).rm(integer).xmm(self).into()
            }
            source => source,
        };
        op(opcode).rm(source).xmm(self)
    }

    pub(super) fn extract_lane(&mut self, shape: Shape, lane: u8, signed: bool, vector: Value) -> VReg {
        let (vector, size) = (self.reg(vector), Size::of_bits(shape.lane_bits()));
        match (shape, lane) {
            (Shape::F32x4 | Shape::F64x2, 0) => vector,
            (Shape::F32x4, _) => op(VPSHUFD).rm(vector).imm(lane.into()).xmm(self),
            (Shape::F64x2, _) => avx(VPUNPCKHQDQ, vector, vector).xmm(self),
            (Shape::I32x4 | Shape::I64x2, 0) => op(VMOVD_FROM_XMM.sized(size)).reg(vector).gpr(self),
            _ => {
                let opcode = by_lane(shape, &[VPEXTRB, VPEXTRW, VPEXTRD, VPEXTRD.wide()]);
                let scalar = op(opcode).reg(vector).imm(lane.into()).gpr(self);
                if signed { op(extension(size, Size::B32, true)).rm(scalar).gpr(self) } else { scalar }
            }
        }
    }

    pub(super) fn replace_lane(&mut self, shape: Shape, lane: u8, args: &[Value]) -> VReg {
        let (opcode, imm) = match (shape, lane) {
            (Shape::F32x4, _) => (VINSERTPS, lane << 4),
            (Shape::F64x2, 0) => {
                return avx(VBLENDPS, self.reg(args[0]), self.reg(args[1])).imm(0b0011).xmm(self);
            }
            (Shape::F64x2, _) => (VMOVLHPS, 0),
            _ => (by_lane(shape, &[VPINSRB, VPINSRW, VPINSRD, VPINSRD.wide()]), lane),
        };
        avx(opcode, self.reg(args[0]), self.source_of_width(args[1], shape.lane_bits()))
            .imm(imm.into())
            .xmm(self)
    }

    pub(super) fn shuffle(&mut self, args: &[Value]) -> VReg {
        let mut picks = self.function.constant(args[2]).expect("the lanes are constant").bits().to_le_bytes();
        if args[0] == args[1] {
            picks = picks.map(|pick| pick % 16);
        }
        let from = |side: u8| picks.map(|pick| if pick / 16 == side { pick % 16 } else { Avx::PICK_ZERO });
        let contributes = |side: u8| {
            let is_zero =
                self.function.constant(args[usize::from(side)]).is_some_and(|vector| vector.bits() == 0);
            !is_zero && picks.iter().any(|pick| pick / 16 == side)
        };
        if !(contributes(0) && contributes(1)) {
            let side = u8::from(contributes(1));
            return self.pick_bytes(args[usize::from(side)], from(side));
        }

        let (a, b) = (self.reg(args[0]), self.reg(args[1]));
        let direct = two_source_shuffle(&picks, a, b)
            .or_else(|| two_source_shuffle(&picks.map(|pick| pick ^ 16), b, a));
        let draft = direct.unwrap_or_else(|| {
            let [a, b] = [(a, 0), (b, 1)].map(|(vector, side)| byte_shuffle(vector, from(side)).xmm(self));
            avx(VPOR, a, b)
        });
        draft.xmm(self)
    }

    pub(super) fn pick_bytes(&mut self, vector: Value, picks: Picks) -> VReg {
        let vector = self.reg(vector);
        match in_units(&picks, 4) {
            Some(doubles) => op(VPSHUFD).rm(vector).imm(packed(doubles.into_iter(), 2)).xmm(self),
            None => byte_shuffle(vector, picks).xmm(self),
        }
    }
}
