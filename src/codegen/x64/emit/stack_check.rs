//! The check for room on the stack, in the code of hosted instances.
//!
//! A fault in a guard could be handled only on a signal stack, which the host's threads may lack. So a function
//! that calls another compares the stack pointer with a limit. Below the limit is room for the frames that check
//! nothing, for the host's functions, and for signal handlers.

use std::mem::offset_of;

use super::Emitter;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Assembler, Label, Mem, Reg};
use crate::codegen::machine::convention::WORD;
use crate::codegen::mir::{Callee, Kind};
use crate::runtime::abi::{Control, MAX_UNCHECKED_FRAME, Trap};

/// Goes to `exhausted` unless there is room for a frame of `bytes`. It changes only the flags.
pub fn check(asm: &mut Assembler, bytes: u32, exhausted: Label) {
    let limit = Mem::control(offset_of!(Control, stack_limit));
    if bytes <= MAX_UNCHECKED_FRAME {
        asm.op(Alu::Cmp.to_reg().wide(), Reg::RSP, limit);
    } else {
        asm.op_rm(PUSH, Reg::RAX);
        asm.set_depth(WORD);
        asm.op(LEA.wide(), Reg::RAX, Mem::at(Reg::RSP, -(bytes as i32)));
        asm.op(Alu::Cmp.to_reg().wide(), Reg::RAX, limit);
        asm.op_rm(POP, Reg::RAX);
        asm.set_depth(0);
    }
    asm.jump(Some(Cc::Below), exhausted);
}

impl Emitter<'_> {
    /// Comes first in a function.
    pub(super) fn check_stack(&mut self) {
        let can_recurse = |kind| match kind {
            // It is a helper for bulk memory, and uses no stack.
            Kind::Call { callee: Callee::Pointer(_), .. } => false,
            Kind::Call { .. } => true,
            _ => false,
        };
        let bytes = self.frame.depth();
        if bytes > MAX_UNCHECKED_FRAME || self.mir.insts.iter().any(|inst| can_recurse(inst.kind)) {
            let exhausted = self.trap_label(Trap::StackExhausted, self.entry_position());
            check(&mut self.asm, bytes, exhausted);
        }
    }
}
