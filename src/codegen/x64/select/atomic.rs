//! Atomic accesses. Each is a check of alignment and then, in a program without threads, plain accesses.
//!
//! With threads they are sequentially consistent, by the usual mapping to x86. A load is plain, and whatever
//! writes is locked, which keeps a later load from passing it:
//!
//! | Action | Instruction |
//! |---|---|
//! | store, exchange | `xchg` |
//! | add, subtract | `lock xadd` |
//! | and, or, xor | a loop round `lock cmpxchg` |
//! | any of those five, if the old value is unused | `lock add` and its kin |
//! | compare and exchange | `lock cmpxchg` |
//! | fence | `lock or` of zero into the thread's own data, which is quicker than `mfence` |
//!
//! An access may be both unaligned and out of bounds, and the specification does not say which trap it gets.
//! We follow wasmtime: alignment comes first, except that a wait or a notify is out of bounds if adding its
//! offset overflows the type of its address.

use std::mem::offset_of;

use super::draft::{fixed_def, fixed_use, op, tied};
use super::{Selector, integer, size_of_type};
use crate::codegen::data::Record;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Class, Mem, Reg, RegSet};
use crate::codegen::machine::convention::CALL_SCRATCH;
use crate::codegen::mir::{Field, Kind, Location, Operand, Role, VReg};
use crate::ir::{Access, Action, Family, Type, Value};
use crate::runtime::abi::{Helper, ThreadHeader, Trap};

impl Selector<'_> {
    pub(super) fn atomic(&mut self, inst: Value, action: Action, access: Access) -> Option<VReg> {
        let (args, bits) = (self.function.args(inst), u32::from(access.bytes) * 8);
        if let Action::Wait | Action::Notify = action {
            self.check_offset_fits(args[0], access.offset);
        }
        self.check_alignment(args[0], access);
        let place = self.unwrapped_address(access.memory, args[0], access.offset);
        match action {
            Action::Load => Some(self.load_from(place, Type::I64, bits, false)),
            Action::Wait => Some(self.wait(access, place, args[1], args[2])),
            Action::Notify => Some(self.notify(place, args[1])),
            _ if self.layout.has_threads() => self.locked_write(inst, action, place, Size::of_bits(bits)),
            _ => self.plain_write(args, action, place, bits),
        }
    }

    pub(super) fn fence(&mut self) {
        if self.layout.has_threads() {
            let word = self.record(Record::in_thread_header(offset_of!(ThreadHeader, fence)));
            op(Alu::Or.imm().locked()).rm(word).run(self);
        }
    }

    fn plain_write(&mut self, args: &[Value], action: Action, place: Mem<VReg>, bits: u32) -> Option<VReg> {
        if action == Action::Store {
            let value = self.low(args[1]);
            self.store_to(place, value, bits);
            return None;
        }
        let old = self.load_from(place, Type::I64, bits, false);
        let new = match action {
            Action::Modify(family) => tied(alu(family).to_reg().wide(), old, self.low(args[1])).gpr(self),
            Action::CompareExchange => {
                let (expected, replacement) = (self.low(args[1]), self.low(args[2]));
                op(Alu::Cmp.to_reg().sized(Size::of_bits(bits))).reg(old).rm(expected).run(self);
                tied(CMOV.when(Cc::Equal).wide(), old, replacement).gpr(self)
            }
            _ => self.low(args[1]),
        };
        self.store_to(place, new, bits);
        Some(old)
    }

    fn locked_write(&mut self, inst: Value, action: Action, place: Mem<VReg>, size: Size) -> Option<VReg> {
        let args = self.function.args(inst);
        let is_used = self.demanded[inst].is_some();
        let operand = self.low(args[args.len() - 1]);
        let old = match action {
            Action::Modify(family) if !is_used => {
                op(alu(family).to_rm().sized(size).locked()).reg(operand).rm(place).run(self);
                return None;
            }
            Action::Modify(Family::Add) => tied(XADD.sized(size).locked(), operand, place).gpr(self),
            Action::Modify(Family::Sub) => {
                let negated = op(NEG.wide()).tied(operand).gpr(self);
                tied(XADD.sized(size).locked(), negated, place).gpr(self)
            }
            Action::Modify(family) => {
                let update = Kind::AtomicUpdate { alu: alu(family), size };
                self.swap_through_rax(update, place, None, operand, RegSet::of(&[Reg::RAX, CALL_SCRATCH]))
            }
            Action::CompareExchange => {
                let (opcode, expected) = (CMPXCHG.sized(size).locked(), self.low(args[1]));
                let swap = Kind::Op { opcode, mem: Some(Mem::absolute(0)), imm: 0 };
                self.swap_through_rax(swap, place, Some(expected), operand, Reg::RAX.into())
            }
            _ => tied(XCHG.sized(size), operand, place).gpr(self),
        };
        if !is_used {
            return None;
        }
        // A narrow instruction leaves the rest of the register as it was, and a `cmpxchg` that succeeds all of it.
        Some(if size == Size::B64 { old } else { op(extension(size, Size::B64, false)).rm(old).gpr(self) })
    }

    /// Adds an instruction that writes `place` from `operand`, and leaves the old value in `rax`.
    fn swap_through_rax(
        &mut self,
        kind: Kind,
        place: Mem<VReg>,
        expected: Option<VReg>,
        operand: VReg,
        clobbers: RegSet,
    ) -> VReg {
        let address = op(LEA.wide()).rm(place).gpr(self);
        let old = self.temporary(Class::Gpr);
        let (rax, role) = (Location::Reg(Reg::RAX), Role::Use { spillable: false, late: true });
        let mut operands = Vec::from_iter(expected.map(|expected| fixed_use(expected, rax)));
        operands.push(Operand { vreg: address, role, field: Field::Base });
        operands.push(Operand { vreg: operand, role, field: Field::Reg });
        operands.push(fixed_def(old, rax));
        self.push_clobbering(kind, clobbers, operands);
        old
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

    /// The load faults if `place` is out of bounds, so the runtime never does.
    fn wait(&mut self, access: Access, place: Mem<VReg>, expected: Value, timeout: Value) -> VReg {
        let found = self.load_from(place, Type::I64, u32::from(access.bytes) * 8, false);
        if !self.module.memories[access.memory].shared {
            let zero = self.constant(Class::Gpr, 0);
            self.trap_if_zero(zero, Trap::UnsharedWait);
            return zero;
        }
        let (expected, timeout) = (self.moved(expected), self.moved(timeout));
        let outcome = if self.layout.has_threads() {
            let address = op(LEA.wide()).rm(place).gpr(self);
            let args = [address, expected, timeout, self.moved_constant(Class::Gpr, access.bytes.into())];
            self.call_host(Record::in_thread_header(offset_of!(ThreadHeader, wait)), &args)
        } else {
            self.call_helper(Helper::Wait, &[found, expected, timeout])
        };
        op(TEST.wide()).reg(outcome).rm(outcome).run(self);
        self.trap_if(Cc::Sign, Trap::EndlessWait);
        outcome
    }

    /// The load is there only to fault if `place` is out of bounds.
    fn notify(&mut self, place: Mem<VReg>, count: Value) -> VReg {
        self.load_from(place, Type::I32, 32, false);
        if !self.layout.has_threads() {
            return self.constant(Class::Gpr, 0);
        }
        let args = [op(LEA.wide()).rm(place).gpr(self), self.moved(count)];
        self.call_host(Record::in_thread_header(offset_of!(ThreadHeader, notify)), &args)
    }
}

fn alu(family: Family) -> Alu {
    integer::alu(family).expect("each atomic operator has an opcode")
}
