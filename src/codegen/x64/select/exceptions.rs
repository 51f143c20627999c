//! Throwing and catching. What is thrown passes through the runtime's `Thrown` record.

use std::mem::offset_of;

use super::Selector;
use super::draft::{fixed_use, op};
use crate::codegen::data::Glue;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Class, Mem, Symbol};
use crate::codegen::machine::convention::Convention;
use crate::codegen::mir::{Callee, CatchClause, Kind, Location, VReg};
use crate::ir::{TagId, Type, Value};
use crate::runtime::abi::{Helper, Slot, Thrown, Trap};

fn payload(thrown: VReg, position: usize) -> Mem<VReg> {
    Mem::at(thrown, 0).plus(offset_of!(Thrown, payload) + position * size_of::<Slot>())
}

impl Selector<'_> {
    /// The exit of a block whose last call has handlers.
    pub(super) fn catch(&mut self, caught: Value, cases: &[u32]) {
        let mut clauses = vec![];
        for (clause, &edge) in self.function.clauses(caught).zip(&cases[1..]) {
            clauses.push(CatchClause { tag: clause.tag.map(|tag| self.layout.tag(tag)), edge });
        }
        self.push(Kind::Catch { clauses: self.mir.catches.len() as u32, otherwise: cases[0] }, []);
        self.mir.catches.push(clauses.into());
        self.call_catches = true;
    }

    pub(super) fn throw(&mut self, tag: TagId, values: &[Value]) {
        let thrown = self.thrown();
        for (position, &value) in values.iter().enumerate() {
            let (bits, value) = (self.function.ty(value).bits(), self.low(value));
            self.store_to(payload(thrown, position), value, bits);
        }
        let tag = op(MOV.wide()).rm(Mem::symbol(Symbol::Data(self.layout.tag(tag)))).gpr(self);
        self.store_to(Mem::at(thrown, 0).plus(offset_of!(Thrown, tag)), tag, 64);
        self.store_constant(Mem::at(thrown, 0).plus(offset_of!(Thrown, len)), values.len() as u128, 64);
        let none = self.moved_constant(Class::Gpr, 0);
        self.unwind(thrown, none);
    }

    pub(super) fn rethrow(&mut self, exception: Value) {
        let (thrown, exception) = (self.thrown(), self.reg(exception));
        self.trap_if_zero(exception, Trap::NullException);
        self.unwind(thrown, exception);
    }

    fn unwind(&mut self, thrown: VReg, stored: VReg) {
        let args = [(thrown, 0), (stored, 1)]
            .map(|(arg, position)| fixed_use(arg, Location::Reg(Convention::helper_param(position))));
        self.push_call(
            Kind::Call { callee: Callee::Routine(self.layout.glue(Glue::Throw)), popped: 0 },
            args,
        );
    }

    pub(super) fn payload(&mut self, position: u32, ty: Type) -> VReg {
        let place = payload(self.thrown(), position as usize);
        self.load_from(place, ty, ty.bits(), false)
    }

    pub(super) fn exception(&mut self) -> VReg {
        // The collector looks for references on the stack only.
        self.call_catches = true;
        let thrown = self.thrown();
        let exception = self.call_helper(Helper::Keep, &[thrown]);
        self.trap_if_zero(exception, Trap::TooManyExceptions);
        exception
    }

    fn thrown(&mut self) -> VReg {
        self.word_at(self.layout.exceptions())
    }
}
