//! Atomic accesses. There is one thread, so each is a check of alignment and then plain accesses.
//!
//! An access may be both unaligned and out of bounds, and the specification does not say which trap it gets.
//! We follow wasmtime: alignment comes first, except that a wait or a notify is out of bounds if adding its
//! offset overflows the type of its address.

use super::draft::{op, tied};
use super::{Selector, integer, size_of_type};
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Class, Mem};
use crate::codegen::mir::VReg;
use crate::ir::{Access, Action, Type, Value};
use crate::runtime::abi::{Helper, Trap};

impl Selector<'_> {
    pub(super) fn atomic(&mut self, inst: Value, action: Action, access: Access) -> Option<VReg> {
        let (args, bits) = (self.function.args(inst), u32::from(access.bytes) * 8);
        if let Action::Wait | Action::Notify = action {
            self.check_offset_fits(args[0], access.offset);
        }
        self.check_alignment(args[0], access);
        let place = self.unwrapped_address(access.memory, args[0], access.offset);
        if action == Action::Store {
            let value = self.low(args[1]);
            self.store_to(place, value, bits);
            return None;
        }

        let old = self.load_from(place, Type::I64, bits, false);
        let new = match action {
            Action::Load | Action::Store => return Some(old),
            Action::Notify => return Some(self.constant(Class::Gpr, 0)),
            Action::Wait => return Some(self.wait(access, old, args[1], args[2])),
            Action::Exchange => self.low(args[1]),
            Action::Modify(family) => {
                let alu = integer::alu(family).expect("these have opcodes");
                tied(alu.to_reg().wide(), old, self.low(args[1])).gpr(self)
            }
            Action::CompareExchange => {
                let (expected, replacement) = (self.low(args[1]), self.low(args[2]));
                op(Alu::Cmp.to_reg().sized(Size::of_bits(bits))).reg(old).rm(expected).run(self);
                tied(CMOV.when(Cc::Equal).wide(), old, replacement).gpr(self)
            }
        };
        self.store_to(place, new, bits);
        Some(old)
    }

    fn check_offset_fits(&mut self, address: Value, offset: u64) {
        let size = size_of_type(self.function.ty(address));
        let last_that_fits = (u64::MAX >> (64 - size.bits())) - offset;
        if self.facts.bound(address) <= last_that_fits {
            return;
        }
        let (address, limit) = (self.reg(address), self.constant(Class::Gpr, last_that_fits.into()));
        op(Alu::Cmp.to_reg().sized(size)).reg(address).rm(limit).run(self);
        self.trap_if(Cc::Above, Trap::MemoryOutOfBounds);
    }

    fn check_alignment(&mut self, address: Value, Access { offset, bytes, .. }: Access) {
        let misalignment = |number: u64| (number % u64::from(bytes)) as i32;
        let known =
            self.function.constant(address).map(|it| misalignment(it.unsigned().wrapping_add(offset)));
        if bytes == 1 || known == Some(0) {
            return;
        }
        let mut address = self.low(address);
        if misalignment(offset) != 0 {
            address = op(LEA).rm(Mem::at(address, misalignment(offset))).gpr(self);
        }
        op(TEST_IMM.sized(Size::B8)).rm(address).imm(i32::from(bytes) - 1).run(self);
        self.trap_if(Cc::NotEqual, Trap::UnalignedAtomic);
    }

    fn wait(&mut self, access: Access, found: VReg, expected: Value, timeout: Value) -> VReg {
        let (outcome, trap) = if self.module.memories[access.memory].shared {
            let args = [found, self.moved(expected), self.moved(timeout)];
            (self.call_helper(Helper::Wait, &args), Trap::EndlessWait)
        } else {
            (self.constant(Class::Gpr, 0), Trap::UnsharedWait)
        };
        self.trap_if_zero(outcome, trap);
        outcome
    }
}
