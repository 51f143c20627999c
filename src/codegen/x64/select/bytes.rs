//! Byte swaps. WebAssembly has no operator for one, so compilers spell it in shifts, masks and `or`s, each
//! in its own way. Following where every byte comes from recognizes them all.

use super::Selector;
use super::draft::op;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::mir::VReg;
use crate::ir::{Family, Value};

/// Enough for a 64-bit swap whose eight terms are joined in one chain.
const MAX_DEPTH: u32 = 10;
/// The `positions` of a 64-bit value itself, and of that value with its bytes swapped.
const IN_ORDER: u64 = 0x0807_0605_0403_0201;
const SWAPPED: u64 = IN_ORDER.swap_bytes();

/// A value as bytes of one other.
#[derive(Clone, Copy)]
struct Bytes {
    source: Value,
    /// In each byte, one more than the position that it has in the source, or zero if it is zero.
    positions: u64,
}

impl Selector<'_> {
    /// `inst`, an `or`, as a byte swap, if it is one.
    pub(super) fn byte_swap(&mut self, inst: Value, size: Size) -> Option<VReg> {
        let Bytes { source, positions } = self.rearranged(inst, size.bits(), MAX_DEPTH)?;
        if positions != SWAPPED >> (64 - size.bits()) {
            return None;
        }
        Some(op(BSWAP.sized(size)).tied(self.low(source)).gpr(self))
    }

    /// An operand as bytes of another value if we may look into it, and otherwise as its own bytes.
    fn bytes_of_operand(&self, value: Value, bits: u32, depth: u32) -> Bytes {
        if depth > 0
            && self.as_private_prim(value).is_some()
            && let Some(bytes) = self.rearranged(value, bits, depth - 1)
        {
            return bytes;
        }
        Bytes { source: value, positions: IN_ORDER & u64::MAX >> (64 - bits) }
    }

    fn rearranged(&self, value: Value, bits: u32, depth: u32) -> Option<Bytes> {
        let all = u64::MAX >> (64 - bits);
        let operand = |value| self.bytes_of_operand(value, bits, depth);
        let (family, &[a, b]) = self.function.as_prim(value)? else { return None };
        if family == Family::Or {
            let (a, b) = (operand(a), operand(b));
            let are_apart =
                a.positions.to_le_bytes().iter().zip(b.positions.to_le_bytes()).all(|(&a, b)| a.min(b) == 0);
            if a.source != b.source || !are_apart {
                return None;
            }
            return Some(Bytes { positions: a.positions | b.positions, ..a });
        }
        let constant = self.function.constant(b)?.unsigned();
        let count = constant as u32 % bits;
        let moved: fn(u64, u32, u32) -> u64 = match family {
            Family::And if constant.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 0xff)) => {
                let a = operand(a);
                return Some(Bytes { positions: a.positions & constant, ..a });
            }
            _ if count == 0 || !count.is_multiple_of(8) => return None,
            Family::Shl => |x, count, _| x << count,
            Family::ShrU => |x, count, _| x >> count,
            Family::Rotl => |x, count, bits| x << count | x >> (bits - count),
            Family::Rotr => |x, count, bits| x >> count | x << (bits - count),
            _ => return None,
        };
        let a = operand(a);
        Some(Bytes { positions: moved(a.positions, count, bits) & all, ..a })
    }
}
