//! `memory.copy` and `memory.fill`, which must write nothing unless their whole range is in bounds.
//!
//! A short, known length becomes plain accesses: all loads first, and then the stores from the highest
//! down, so that the only one that can fault comes first. Any other is checked and handed to a helper.

use smallvec::SmallVec;

use super::Selector;
use super::draft::op;
use super::float::repeated;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Class, Mem};
use crate::codegen::mir::VReg;
use crate::ir::{MemoryId, Type, Value};
use crate::runtime::abi::{Helper, Trap};

const MAX_INLINE_BYTES: i64 = 128;

/// Accesses of one width that cover a range, and may overlap.
struct Pieces {
    bits: u32,
    /// Highest first.
    offsets: SmallVec<[u64; 8]>,
}

impl Selector<'_> {
    pub(super) fn copy(&mut self, to: MemoryId, from: MemoryId, args: &[Value]) {
        let &[destination, source, len] = args else { unreachable!("memory.copy has three operands") };
        let Some(Pieces { bits, offsets }) = self.pieces(len) else {
            let (destination, source) =
                (self.checked_range(to, destination, len), self.checked_range(from, source, len));
            let len = self.moved(len);
            return self.call_bulk_helper(Helper::Copy, &[destination, source, len]);
        };
        let ty = if bits == 128 { Type::V128 } else { Type::I64 };
        let load = |&offset: &u64| {
            let place = self.address(from, source, offset);
            self.load_from(place, ty, bits, false)
        };
        let values: SmallVec<[VReg; 8]> = offsets.iter().map(load).collect();
        for (offset, value) in offsets.into_iter().zip(values) {
            let place = self.address(to, destination, offset);
            self.store_to(place, value, bits);
        }
    }

    pub(super) fn fill(&mut self, memory: MemoryId, args: &[Value]) {
        let &[destination, byte, len] = args else { unreachable!("memory.fill has three operands") };
        let Some((Pieces { bits, offsets }, byte)) = self.pieces(len).zip(self.function.int(byte)) else {
            let args = [self.checked_range(memory, destination, len), self.moved(byte), self.moved(len)];
            return self.call_bulk_helper(Helper::Fill, &args);
        };
        let pattern = repeated(8, byte as u64 & 0xff) >> (128 - bits);
        let pattern = self.constant(if bits == 128 { Class::Xmm } else { Class::Gpr }, pattern);
        for offset in offsets {
            let place = self.address(memory, destination, offset);
            self.store_to(place, pattern, bits);
        }
    }

    fn pieces(&mut self, len: Value) -> Option<Pieces> {
        let len = self.function.int(len).filter(|len| (1..=MAX_INLINE_BYTES).contains(len))? as u64;
        let bytes = 1 << len.ilog2().min(4);
        self.mir.has_vectors |= bytes == 16;
        let offsets = (0..len.div_ceil(bytes)).rev().map(|piece| (piece * bytes).min(len - bytes)).collect();
        Some(Pieces { bits: bytes as u32 * 8, offsets })
    }

    /// A pointer to `start`, once `len` bytes from there are known to lie within `memory`.
    fn checked_range(&mut self, memory: MemoryId, start: Value, len: Value) -> VReg {
        let end = op(LEA.wide()).rm(Mem::indexed(self.reg(start), self.reg(len), 0)).gpr(self);
        if self.facts.bound(start).checked_add(self.facts.bound(len)).is_none() {
            op(Alu::Cmp.to_reg().wide()).reg(end).rm(self.reg(start)).run(self);
            self.trap_if(Cc::Below, Trap::MemoryOutOfBounds);
        }
        op(Alu::Cmp.to_reg().wide()).reg(end).rm(self.memory_len(memory)).run(self);
        self.trap_if(Cc::Above, Trap::MemoryOutOfBounds);
        self.pointer_into(memory, start)
    }
}
