//! The routines that join generated code to the host and to other instances.

use std::mem::offset_of;

use super::emit::{frame, moves, stack_check};
use crate::codegen::data::{DataLayout, Glue, Record};
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Assembler, Code, DataOffset, Mem, Reg, Rm, RoutineId, Symbol};
use crate::codegen::machine::convention::{
    CALL_SCRATCH, CALL_TARGET, COPY_SCRATCH, Convention, Place, WORD, class_of,
};
use crate::ir::{ImportIndex, Signature, Type};
use crate::runtime::abi::{Control, FrameStep, FuncRef, HOST_STACK, HostFunc, Slot, ThreadHeader, Trap};

const SLOT: usize = size_of::<Slot>();
/// What System V asks of the stack pointer at a call.
const HOST_ALIGNMENT: i64 = 16;

pub(super) fn assembled(write: impl FnOnce(&mut Assembler)) -> Code {
    let mut asm = Assembler::default();
    write(&mut asm);
    asm.finish()
}

/// The host's SSE code runs slowly on some processors while the upper halves of the registers are in use.
/// Our own code is all AVX, and does not mind.
fn leave_avx(asm: &mut Assembler) {
    asm.bare(VZEROUPPER, 0);
}

/// Puts the address of a record that is not imported in `to`.
pub(super) fn load_address(asm: &mut Assembler, layout: &DataLayout, to: Reg, record: Record) {
    if let Record::PerInstance(offset) = record {
        asm.op(MOV.wide(), to, layout.place(Record::in_thread_header(offset_of!(ThreadHeader, this))));
        asm.op(LEA.wide(), to, Mem::at(to, offset.as_u32() as i32));
    } else {
        asm.op(LEA.wide(), to, layout.place(record));
    }
}

/// Calls the System V function at `CALL_TARGET`, on a stack that is aligned and has room.
///
/// An interrupt cannot stop that function, so a hosted instance looks for one once it has returned.
pub fn call_host(layout: &DataLayout) -> Code {
    assembled(|asm| {
        if !layout.is_hosted() {
            asm.op(TEST, Reg::RAX, Mem::at(Reg::RSP, -(HOST_STACK as i32)));
        }
        asm.op_rm(PUSH, Reg::RBP);
        asm.set_depth(WORD);
        asm.op(MOV.wide(), Reg::RBP, Reg::RSP);
        asm.set_depth(FrameStep::FRAME_POINTER);
        asm.op_imm(Alu::And.imm().wide(), Reg::RSP, -HOST_ALIGNMENT);
        leave_avx(asm);
        asm.op_rm(CALL_INDIRECT, CALL_TARGET);
        asm.op(MOV.wide(), Reg::RSP, Reg::RBP);
        asm.op_rm(POP, Reg::RBP);
        asm.set_depth(0);
        if !layout.is_hosted() {
            return asm.ret(0);
        }
        let interrupted = asm.label();
        asm.op_imm(Alu::Cmp.imm(), Mem::control(offset_of!(Control, state)), 0);
        asm.jump(Some(Cc::Less), interrupted);
        asm.ret(0);
        asm.bind(interrupted);
        asm.trap(Trap::Host);
    })
}

/// Takes the first two arguments of `Helper::Throw`, whose address is at `slot`, and enters the handler.
pub fn throw(slot: DataOffset, call_host: RoutineId) -> Code {
    assembled(|asm| {
        let uncaught = asm.label();
        asm.op(MOV.wide(), Convention::helper_param(2), Reg::RSP);
        asm.op(MOV.wide(), CALL_TARGET, Mem::symbol(Symbol::Data(slot)));
        asm.enter(CALL, call_host);
        asm.op(TEST.wide(), Reg::RAX, Reg::RAX);
        asm.jump(Some(Cc::Equal), uncaught);
        asm.op(MOV.wide(), Reg::RSP, Reg::RDX);
        asm.op_rm(JMP_INDIRECT, Reg::RAX);
        asm.bind(uncaught);
        asm.trap(Trap::UncaughtException);
    })
}

/// Stands in a dispatch array where a call must trap.
pub fn trap(trap: Trap) -> Code {
    assembled(|asm| asm.trap(trap))
}

/// An imported function of another instance, whose `FuncRef`'s address is at `slot` in the data.
pub fn wasm_import(slot: DataOffset) -> Code {
    assembled(|asm| {
        asm.op(MOV.wide(), CALL_TARGET, Mem::symbol(Symbol::Data(slot)));
        asm.op_rm(JMP_INDIRECT, Mem::at(CALL_TARGET, 0).plus(offset_of!(FuncRef, code)));
    })
}

/// An imported function of the host.
pub fn host_import(signature: &Signature, layout: &DataLayout, import: ImportIndex) -> Code {
    let convention = Convention::of(signature);
    // One slot more leaves room to align the others.
    let bytes = (signature.params.len().max(signature.results.len()) + 1) * SLOT;
    let incoming = Mem::at(Reg::RSP, WORD as i32).plus(bytes);
    let find_values = |asm: &mut Assembler| {
        asm.op(LEA.wide(), CALL_SCRATCH, Mem::at(Reg::RSP, SLOT as i32 - 1));
        asm.op_imm(Alu::And.imm().wide(), CALL_SCRATCH, -(SLOT as i64));
    };
    assembled(|asm| {
        frame::reserve(asm, bytes as u32);
        find_values(asm);
        to_slots(asm, &signature.params, &convention.params, incoming, CALL_SCRATCH);
        let [host, values] = [0, 1].map(Convention::helper_param);
        match layout.binding(import) {
            Some(binding) => load_address(asm, layout, host, binding),
            None => asm.op(MOV.wide(), host, Mem::symbol(Symbol::Data(layout.import(import)))),
        }
        asm.op(MOV.wide(), values, CALL_SCRATCH);
        asm.op(MOV.wide(), CALL_TARGET, Mem::at(host, 0).plus(offset_of!(HostFunc, call)));
        asm.enter(CALL, layout.glue(Glue::CallHost));

        let failed = asm.label();
        asm.op(TEST.sized(Size::B8), Reg::RAX, Reg::RAX);
        asm.jump(Some(Cc::Equal), failed);
        find_values(asm);
        from_slots(asm, &signature.results, &convention.results, incoming, CALL_SCRATCH);
        frame::release(asm, bytes as u32, 0);
        asm.ret(convention.popped);
        asm.bind(failed);
        asm.set_depth(bytes as u32);
        asm.trap(Trap::Host);
    })
}

/// The `Entry` for functions of one signature.
pub fn entry(signature: &Signature, layout: &DataLayout) -> Code {
    let convention = Convention::of(signature);
    let (values, outgoing) = (Reg::RBX, Mem::at(Reg::RSP, 0));
    assembled(|asm| {
        // An export that is an import could otherwise recurse through the host with no check.
        let exhausted = asm.label();
        if layout.is_hosted() {
            stack_check::check(asm, convention.stack_bytes, exhausted);
        }
        asm.op_rm(PUSH, values);
        asm.set_depth(WORD);
        frame::reserve(asm, convention.stack_bytes);
        asm.op(MOV.wide(), values, Convention::helper_param(0));
        asm.op(MOV.wide(), CALL_TARGET, Convention::helper_param(1));
        from_slots(asm, &signature.params, &convention.params, outgoing, values);
        asm.op_rm(CALL_INDIRECT, CALL_TARGET);
        asm.set_depth(asm.depth() - convention.popped);
        frame::reserve(asm, convention.popped);
        to_slots(asm, &signature.results, &convention.results, outgoing, values);
        frame::release(asm, convention.stack_bytes, WORD);
        asm.op_rm(POP, values);
        leave_avx(asm);
        asm.set_epilogue_depth(0);
        asm.ret(0);
        if layout.is_hosted() {
            asm.bind(exhausted);
            asm.set_depth(0);
            asm.trap(Trap::StackExhausted);
        }
    })
}

/// For each value its type, its place given the start of the stack arguments, and its slot.
fn pairs(types: &[Type], places: &[Place], stack: Mem, slots: Reg) -> impl Iterator<Item = (Type, Rm, Rm)> {
    types.iter().zip(places).enumerate().map(move |(position, (&ty, &place))| {
        let place = match place {
            Place::Reg(reg) => reg.into(),
            Place::Stack(offset) => stack.plus(offset as usize).into(),
        };
        (ty, place, Mem::at(slots, 0).plus(position * SLOT).into())
    })
}

fn to_slots(asm: &mut Assembler, types: &[Type], places: &[Place], stack: Mem, slots: Reg) {
    for (ty, place, slot) in pairs(types, places, stack, slots) {
        moves::copy(asm, class_of(ty).bytes() * 8, place, slot);
    }
}

fn from_slots(asm: &mut Assembler, types: &[Type], places: &[Place], stack: Mem, slots: Reg) {
    for (ty, place, mut slot) in pairs(types, places, stack, slots) {
        if ty == Type::I32 {
            // The rest of its slot may hold anything, and must be zero in its place.
            asm.op(VMOVD_TO_XMM, COPY_SCRATCH, slot);
            slot = COPY_SCRATCH.into();
        }
        moves::copy(asm, class_of(ty).bytes() * 8, slot, place);
    }
}
