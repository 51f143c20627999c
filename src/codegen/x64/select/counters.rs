//! The counts of a training executable. `runtime/profile.rs` says what the counters mean.

use super::Selector;
use super::draft::{op, tied};
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Class, Mem};
use crate::ir::Value;
use crate::runtime::profile::{BUCKET_MULTIPLIER, BUCKET_SHIFT};

const COUNTER: usize = size_of::<u64>();

impl Selector<'_> {
    pub(super) fn count(&mut self, counter: u32, amount: Value) {
        let place = self.record(self.layout.counter(counter));
        match self.imm(amount) {
            Some(amount) => op(Alu::Add.imm().wide()).rm(place).imm(amount).run(self),
            None => op(Alu::Add.to_rm().wide()).rm(place).reg(self.reg(amount)).run(self),
        }
    }

    /// One vote, as `runtime::profile::vote` casts it. It has no branch, since the values may follow no pattern.
    pub(super) fn sample(&mut self, counter: u32, operand: Value) {
        let (sample, value) = (self.pointer(self.layout.counter(counter)), self.reg(operand));
        op(Alu::Add.imm().wide()).rm(Mem::at(sample, 0)).imm(1).run(self);

        let hash = op(IMUL_IMM).rm(value).imm(BUCKET_MULTIPLIER.cast_signed()).gpr(self);
        let bucket = self.shift_by(SHR_IMM, Size::B32, hash, BUCKET_SHIFT);
        let offset = self.shift_by(SHL_IMM, Size::B32, bucket, (2 * COUNTER).ilog2());
        let leader_place = Mem::indexed(sample, offset, 0).plus(COUNTER);
        let lead_place = leader_place.plus(COUNTER);

        // A bucket without a lead goes to the new value.
        let (against, one) = (self.constant(Class::Gpr, u64::MAX.into()), self.constant(Class::Gpr, 1));
        let leader = op(MOV.wide()).rm(leader_place).gpr(self);
        op(Alu::Cmp.imm().wide()).rm(lead_place).run(self);
        let leader = tied(CMOV.when(Cc::Equal).wide(), leader, value).gpr(self);
        self.store_to(leader_place, leader, 64);

        op(Alu::Cmp.to_reg().wide()).reg(leader).rm(value).run(self);
        let change = tied(CMOV.when(Cc::Equal).wide(), against, one).gpr(self);
        op(Alu::Add.to_rm().wide()).rm(lead_place).reg(change).run(self);
    }
}
