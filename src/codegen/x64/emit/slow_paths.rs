//! Slow paths: rare calls that keep every register, and so cost the code around them nothing.
//!
//! The routine finds its argument on the stack, and leaves its result in the same place:
//!
//! ```text
//!       jl slow              slow: mov r, 24
//! back: ...                        push r
//!                                  call refill
//!                                  pop r
//!                                  jmp back
//! ```

use super::{Emitter, moves};
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Label, Reg, Rm, RoutineId};
use crate::codegen::machine::convention::WORD;
use crate::ir::Position;

/// What a slow path passes.
#[derive(Clone, Copy)]
pub enum Argument {
    /// What its register holds.
    InPlace,
    Constant(u32),
    From(Rm),
}

pub struct SlowPath {
    routine: RoutineId,
    reg: Reg,
    argument: Argument,
    start: Label,
    back: Label,
    depth: u32,
    position: Position,
}

impl Emitter<'_> {
    pub(super) fn slow_path_if(
        &mut self,
        cc: Cc,
        routine: RoutineId,
        reg: Reg,
        argument: Argument,
        position: Position,
    ) {
        let (start, back) = (self.asm.label(), self.asm.label());
        self.asm.jump(Some(cc), start);
        self.asm.bind(back);
        self.slow_paths.push(SlowPath {
            routine,
            reg,
            argument,
            start,
            back,
            depth: self.asm.depth(),
            position,
        });
    }

    pub(super) fn slow_paths(&mut self) {
        for SlowPath { routine, reg, argument, start, back, depth, position } in
            std::mem::take(&mut self.slow_paths)
        {
            self.asm.bind(start);
            self.asm.set_depth(depth);
            self.set_position(position);
            self.asm.set_site(position);
            match argument {
                Argument::InPlace => {}
                Argument::Constant(constant) => {
                    moves::constant(&mut self.asm, 64, constant.into(), reg.into())
                }
                Argument::From(source) => self.asm.op(MOV.wide(), reg, source),
            }
            self.asm.op_rm(PUSH, reg);
            self.asm.set_depth(depth + WORD);
            self.asm.enter(CALL, routine);
            self.asm.op_rm(POP, reg);
            self.asm.set_depth(depth);
            self.asm.jump(None, back);
        }
    }
}
