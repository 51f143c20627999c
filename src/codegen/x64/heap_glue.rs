//! The routines that the [slow paths](super::emit) of allocation and of the write barrier call.
//!
//! Each takes one word on the stack, and changes nothing else but the flags.

use super::emit::frame;
use super::glue::load_address;
use crate::codegen::data::{DataLayout, Glue, Record};
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Assembler, Class, Code, Mem, Reg, RegSet, Width};
use crate::codegen::machine::convention::{ALLOCATABLE, CALL_TARGET, Convention, WORD};
use crate::runtime::abi::{Helper, Trap};
use crate::runtime::execution::Execution;
use crate::runtime::object::flags;

fn argument(asm: &Assembler) -> Mem {
    Mem::at(Reg::RSP, (asm.depth() + WORD) as i32)
}

fn push(asm: &mut Assembler, regs: RegSet) {
    for reg in regs.iter() {
        asm.op_rm(PUSH, reg);
        asm.set_depth(asm.depth() + WORD);
    }
}

fn pop(asm: &mut Assembler, regs: RegSet) {
    let regs: Vec<Reg> = regs.iter().collect();
    for &reg in regs.iter().rev() {
        asm.op_rm(POP, reg);
        asm.set_depth(asm.depth() - WORD);
    }
}

/// Replaces a size by the address of that many bytes of a new span. Saving the registers also shows them to the
/// collector.
pub fn refill(layout: &DataLayout, span: Record) -> Code {
    let (gprs, vectors) = (ALLOCATABLE.in_class(Class::Gpr), ALLOCATABLE.in_class(Class::Xmm));
    let slot = |reg: Reg| Mem::at(Reg::RSP, (u32::from(reg.number()) * Width::Ymm.bytes()) as i32);
    let vector_bytes = vectors.iter().count() as u32 * Width::Ymm.bytes();
    let mut asm = Assembler::default();
    push(&mut asm, gprs);
    let gpr_bytes = asm.depth();
    frame::reserve(&mut asm, vector_bytes);
    for reg in vectors.iter() {
        asm.op(VMOVUPS_STORE.ymm(), reg, slot(reg));
    }

    let size = argument(&asm);
    asm.op(MOV.wide(), Convention::helper_param(0), layout.place(layout.execution()));
    load_address(&mut asm, layout, Convention::helper_param(1), span);
    asm.op(MOV.wide(), Convention::helper_param(2), size);
    asm.op(MOV.wide(), CALL_TARGET, layout.place(Record::Own(layout.helper(Helper::Refill))));
    asm.enter(CALL, layout.glue(Glue::CallHost));
    let full = asm.label();
    asm.op(TEST.wide(), Reg::RAX, Reg::RAX);
    asm.jump(Some(Cc::Equal), full);
    asm.op(MOV_STORE.wide(), Reg::RAX, size);

    for reg in vectors.iter() {
        asm.op(VMOVUPS.ymm(), reg, slot(reg));
    }
    asm.op_imm(Alu::Add.imm().wide(), Reg::RSP, vector_bytes.into());
    asm.set_depth(gpr_bytes);
    pop(&mut asm, gprs);
    asm.ret(0);

    asm.bind(full);
    asm.set_depth(gpr_bytes + vector_bytes);
    asm.trap(Trap::HeapExhausted);
    asm.finish()
}

/// Adds an old object to the remembered set, and stops watching it.
pub fn remember(layout: &DataLayout) -> Code {
    let (object, list) = (Reg::RAX, Reg::RCX);
    let mut asm = Assembler::default();
    push(&mut asm, RegSet::of(&[object, list]));
    asm.op(MOV.wide(), object, argument(&asm));
    asm.op_imm(Alu::And.imm(), Mem::at(object, 0), !i64::from(flags::WATCHED));
    asm.op(MOV.wide(), list, layout.place(layout.execution()));
    let end = Mem::at(list, 0).plus(Execution::REMEMBERED_END);
    asm.op_imm(Alu::Add.imm().wide(), end, WORD.into());
    asm.op(MOV.wide(), list, end);
    asm.op(MOV_STORE.wide(), object, Mem::at(list, -(WORD as i32)));
    pop(&mut asm, RegSet::of(&[object, list]));
    asm.ret(0);
    asm.finish()
}
