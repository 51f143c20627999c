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

fn slot(thrown: VReg, index: usize) -> Mem<VReg> {
    Mem::at(thrown, 0).plus(offset_of!(Thrown, payload) + index * size_of::<Slot>())
}

/// The positions of a payload's values, in the order of their slots.
fn slot_order(payload: &[Type]) -> impl Iterator<Item = usize> {
    let those = move |traced: bool| {
        (0..payload.len()).filter(move |&position| payload[position].is_traced() == traced)
    };
    those(true).chain(those(false))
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
        let payload = self.module.payload(tag);
        for (index, position) in slot_order(payload).enumerate() {
            let value = self.low(values[position]);
            self.store_to(slot(thrown, index), value, payload[position].bits());
        }
        let tag = op(MOV.wide()).rm(Mem::symbol(Symbol::Data(self.layout.tag(tag)))).gpr(self);
        self.store_to(Mem::at(thrown, 0).plus(offset_of!(Thrown, tag)), tag, 64);
        // One store sets `len` and `traced`, which are adjacent.
        let traced = payload.iter().filter(|ty| ty.is_traced()).count();
        let counts = (traced << u32::BITS | payload.len()) as u128;
        self.store_constant(Mem::at(thrown, 0).plus(offset_of!(Thrown, len)), counts, 64);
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

    pub(super) fn payload(&mut self, tag: TagId, position: u32, ty: Type) -> VReg {
        let index =
            slot_order(self.module.payload(tag)).take_while(|&other| other != position as usize).count();
        let place = slot(self.thrown(), index);
        self.load_from(place, ty, ty.bits(), false)
    }

    pub(super) fn exception(&mut self) -> VReg {
        // The collector looks for references on the stack only.
        self.call_catches = true;
        let thrown = self.thrown();
        let exception = self.call_helper(Helper::Keep, &[thrown]);
        self.trap_if_zero(exception, Trap::HeapExhausted);
        exception
    }

    fn thrown(&mut self) -> VReg {
        self.word_at(self.layout.execution())
    }
}
