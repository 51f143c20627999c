//! Calls: ordinary ones, tail calls, and the code where an exception lands.

use std::mem::offset_of;

use super::block_order::PieceId;
use super::{Emitter, frame, moves};
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Label, Mem, POINTER_SHIFT, Reg, Symbol};
use crate::codegen::machine::convention::{CALL_SCRATCH, CALL_TARGET, WORD};
use crate::codegen::mir::{Callee, CatchClause, Kind};
use crate::runtime::abi::FuncRef;

/// A call with catch clauses, whose landings come after the function's other code.
pub struct CatchingCall {
    piece: PieceId,
    /// The exit that follows the call.
    inst: usize,
    /// The call's return address.
    site: Label,
    depth: u32,
    popped: u32,
}

impl Emitter<'_> {
    pub(super) fn call(&mut self, piece: PieceId, inst: usize, callee: Callee, popped: u32) {
        self.transfer(callee, CALL, CALL_INDIRECT);
        self.asm.set_depth(self.asm.depth() - popped);
        if let Kind::Catch { .. } = self.mir.insts[inst + 1].kind {
            let site = self.asm.label();
            self.asm.bind(site);
            self.catching_calls.push(CatchingCall {
                piece,
                inst: inst + 1,
                site,
                depth: self.asm.depth(),
                popped,
            });
        }
        frame::reserve(&mut self.asm, popped);
    }

    /// Leaves the stack as if this function's caller had called `callee`, which pops `popped` bytes.
    pub(super) fn tail_call(&mut self, callee: Callee, popped: u32) {
        let depth = self.asm.depth();
        if popped == 0 && self.mir.popped == 0 {
            self.frame.take_down(&mut self.asm);
        } else {
            // The arguments end where ours do, so stack results stay where the caller expects them.
            let stack = |offset: u32| Mem::at(Reg::RSP, offset as i32);
            let return_address = depth + self.mir.popped - popped;
            self.frame.restore_registers(&mut self.asm);
            self.asm.op(MOV.wide(), CALL_SCRATCH, stack(depth));
            for offset in (0..popped).step_by(WORD as usize).rev() {
                moves::copy(
                    &mut self.asm,
                    64,
                    stack(offset).into(),
                    stack(return_address + WORD + offset).into(),
                );
            }
            self.asm.op(MOV_STORE.wide(), CALL_SCRATCH, stack(return_address));
            frame::release(&mut self.asm, return_address, 0);
        }
        self.transfer(callee, JMP, JMP_INDIRECT);
    }

    fn transfer(&mut self, callee: Callee, direct: Opcode, indirect: Opcode) {
        let pointer = match callee {
            Callee::Routine(routine) => return self.asm.enter(direct, routine),
            Callee::FuncRef => Mem::at(CALL_TARGET, 0).plus(offset_of!(FuncRef, code)),
            Callee::Pointer(offset) => Mem::symbol(Symbol::Data(offset)),
            Callee::Element(array) => {
                self.asm.op(LEA.wide(), CALL_SCRATCH, Mem::symbol(Symbol::Data(array)));
                Mem::indexed(CALL_SCRATCH, CALL_TARGET, POINTER_SHIFT)
            }
        };
        self.asm.op_rm(indirect, pointer);
    }

    /// An exception arrives as a return would. Each landing repeats what follows the call, up to the exit.
    pub(super) fn landings(&mut self) {
        for CatchingCall { piece, inst, site, depth, popped } in std::mem::take(&mut self.catching_calls) {
            let Kind::Catch { clauses, .. } = self.mir.insts[inst].kind else {
                unreachable!("only a call that a catch follows is noted")
            };
            let moves = self.allocation.moves_before(inst);
            for &CatchClause { tag, edge } in &self.mir.catches[clauses as usize] {
                let mut landing = self.successor_label(piece, edge);
                if popped > 0 || !moves.is_empty() {
                    let target = std::mem::replace(&mut landing, self.asm.label());
                    self.asm.bind(landing);
                    self.asm.set_depth(depth);
                    self.set_position(self.mir.insts[inst].position);
                    frame::reserve(&mut self.asm, popped);
                    self.moves(moves);
                    self.asm.jump(None, target);
                }
                self.asm.add_handler(site, landing, tag);
            }
        }
    }
}
