//! Calls, and a function's own entry and return.

use std::mem::offset_of;

use smallvec::SmallVec;

use super::Selector;
use super::draft::{fixed_def, fixed_use, op};
use crate::codegen::data::{Glue, Record, Subtypes, routine_of};
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Class, Mem, Reg, RegSet};
use crate::codegen::machine::convention::{
    ALLOCATABLE, BULK_CLOBBERS, CALL_TARGET, CALLER_SAVED, Convention, Place,
};
use crate::codegen::mir::{Callee, Kind, Location, Operand, VReg};
use crate::ir::{Block, Op, TableId, TypeId, Value};
use crate::runtime::abi::{FuncRef, Helper, Memory, Trap};

type Operands = SmallVec<[Operand; 8]>;

fn location(place: Place, on_stack: fn(u32) -> Location) -> Location {
    match place {
        Place::Reg(reg) => Location::Reg(reg),
        Place::Stack(offset) => on_stack(offset),
    }
}

fn helper_args(args: &[VReg]) -> impl Iterator<Item = Operand> {
    args.iter()
        .enumerate()
        .map(|(position, &arg)| fixed_use(arg, Location::Reg(Convention::helper_param(position))))
}

impl Selector<'_> {
    pub(super) fn entry(&mut self) {
        let mut params = Operands::new();
        for (&param, &place) in self.function.params(Block::ENTRY).iter().zip(&self.convention.params) {
            if let Some(vreg) = self.demanded[param] {
                params.push(fixed_def(vreg, location(place, Location::Incoming)));
            }
        }
        self.push_clobbering(Kind::Label, CALLER_SAVED, params);
        for (memory, base) in std::mem::take(&mut self.bases) {
            let field = self.record(self.layout.memories[memory]).plus(offset_of!(Memory, base));
            let loaded = op(MOV.wide()).rm(field).gpr(self);
            self.aliases.merge_into(base, loaded);
        }
    }

    pub(super) fn leave(&mut self, results: &[Value]) {
        let mut operands = Operands::new();
        for (&result, place) in results.iter().zip(self.convention.results.clone()) {
            operands.push(fixed_use(self.moved(result), location(place, Location::Incoming)));
        }
        self.push_clobbering(Kind::Return, CALLER_SAVED, operands);
    }

    /// The tail call that ends the present block, if there is one.
    pub(super) fn tail_call(&self) -> Option<Value> {
        let suffix = self.function.final_suffix(self.block)?;
        match self.function.op(suffix) {
            Op::Tail => Some(self.function.args(suffix)[0]),
            _ => None,
        }
    }

    pub(super) fn leave_by(&mut self, call: Value) {
        self.position = self.function.position(call);
        let (callee, Convention { popped, .. }, operands) = self.prepare_call(call);
        self.push_call(Kind::TailCall { callee, popped }, operands);
    }

    /// Adds a call that may change every caller-saved register.
    pub(super) fn push_call(&mut self, kind: Kind, operands: impl IntoIterator<Item = Operand>) {
        self.push_call_changing(CALLER_SAVED, kind, operands);
    }

    fn push_call_changing(
        &mut self,
        changed: RegSet,
        kind: Kind,
        operands: impl IntoIterator<Item = Operand>,
    ) {
        // The unwinder restores no registers.
        let mut clobbers = if std::mem::take(&mut self.call_catches) { ALLOCATABLE } else { changed };
        if self.has_ymm {
            // Any callee may reach a `vzeroupper`, which changes the upper half of every vector register.
            clobbers |= CALLER_SAVED.in_class(Class::Xmm);
        }
        self.push_clobbering(kind, clobbers, operands);
    }

    /// Does the checks of a call, and places its arguments.
    fn prepare_call(&mut self, inst: Value) -> (Callee, Convention, Operands) {
        let (op, args) = (self.function.op(inst), self.function.args(inst));
        let convention = Convention::of(self.module.callee_signature(op).expect("it is a call"));
        self.mir.outgoing_bytes = self.mir.outgoing_bytes.max(convention.stack_bytes);
        let mut operands = Operands::new();
        let callee = match op {
            Op::CallIndirect(table, ty) => {
                let (callee, target) = self.indirect_callee(table, ty, args[args.len() - 1]);
                operands.push(fixed_use(target, Location::Reg(CALL_TARGET)));
                callee
            }
            Op::CallRef(_) => {
                let target = self.non_null(args[args.len() - 1], Trap::NullFunction);
                operands.push(fixed_use(target, Location::Reg(CALL_TARGET)));
                Callee::FuncRef
            }
            Op::Call(func) => Callee::Routine(routine_of(func)),
            _ => unreachable!("{op:?} is no call"),
        };
        for (&arg, &place) in args.iter().zip(&convention.params) {
            operands.push(fixed_use(self.moved(arg), location(place, Location::Outgoing)));
        }
        (callee, convention, operands)
    }

    pub(super) fn call(&mut self, inst: Value) {
        let (callee, convention, mut operands) = self.prepare_call(inst);
        let mut results = std::mem::take(&mut self.results);
        if let Some(sole) = self.demanded[inst] {
            results.push((0, sole));
        }
        results.sort_unstable();
        // Several instructions may ask for one result.
        for twins in results.chunk_by(|(a, _), (b, _)| a == b) {
            let (number, vreg) = twins[0];
            for &(_, twin) in &twins[1..] {
                self.aliases.merge_into(twin, vreg);
            }
            operands.push(fixed_def(vreg, location(convention.results[number as usize], Location::Outgoing)));
        }
        let changed = match self.function.op(inst) {
            Op::Call(func) => self.clobbers.of(func) | convention.registers(),
            _ => CALLER_SAVED,
        };
        self.push_call_changing(changed, Kind::Call { callee, popped: convention.popped }, operands);
    }

    /// Checks an indirect call, and returns how to make it and what goes in `CALL_TARGET`.
    fn indirect_callee(&mut self, table: TableId, ty: TypeId, index: Value) -> (Callee, VReg) {
        let index = self.checked_index(table, index, Trap::UndefinedElement);
        if let Some(&array) = self.layout.dispatch_arrays.get(&(table, ty)) {
            return (Callee::Element(array), index);
        }
        let target = op(MOV.wide()).rm(self.element(table, index)).gpr(self);
        self.trap_if_zero(target, Trap::UninitializedElement);
        let number = Mem::at(target, 0).plus(offset_of!(FuncRef, type_number));
        let matches = if let Subtypes::Consecutive(1) = self.layout.type_numbers.subtypes(ty) {
            op(Alu::Cmp.imm()).rm(number).imm(self.layout.type_numbers.of(ty) as i32).run(self);
            Cc::Equal
        } else {
            let number = op(MOV).rm(number).gpr(self);
            self.test_number(number, 0, ty)
        };
        self.trap_if(matches.negated(), Trap::IndirectCallTypeMismatch);
        (Callee::FuncRef, target)
    }

    /// Calls `Helper::Copy` or `Helper::Fill`.
    pub(super) fn call_bulk_helper(&mut self, helper: Helper, args: &[VReg]) {
        let kind = Kind::Call { callee: Callee::Pointer(self.layout.helper(helper)), popped: 0 };
        self.push_call_changing(BULK_CLOBBERS, kind, helper_args(args));
    }

    /// Calls any other helper. The bits above its result's type are unspecified.
    pub(super) fn call_helper(&mut self, helper: Helper, args: &[VReg]) -> VReg {
        self.call_host(Record::Own(self.layout.helper(helper)), args)
    }

    /// As `call_helper`, for the routine whose address is in `record`.
    pub(super) fn call_host(&mut self, record: Record, args: &[VReg]) -> VReg {
        let code = self.word_at(record);
        let result = self.temporary(Class::Gpr);
        let ends = [fixed_use(code, Location::Reg(CALL_TARGET)), fixed_def(result, Location::Reg(Reg::RAX))];
        let kind = Kind::Call { callee: Callee::Routine(self.layout.glue(Glue::CallHost)), popped: 0 };
        self.push_call(kind, helper_args(args).chain(ends));
        result
    }
}
