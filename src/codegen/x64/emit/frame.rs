//! The stack frame, and the blocks that have it.
//!
//! From the stack pointer up: stack arguments for calls, spill slots, saved registers, the return address,
//! and the function's own stack arguments. A path that uses none of these and no callee-saved register,
//! such as an early return, runs without a frame.

use cranelift_entity::EntitySet;
use smallvec::SmallVec;

use crate::analysis::{Cfg, EdgeId};
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Assembler, Mem, Reg, RegSet, Rm};
use crate::codegen::machine::convention::{CALLEE_SAVED, WORD};
use crate::codegen::mir::{Kind, Location, Mir};
use crate::codegen::regalloc::{Allocation, Move};
use crate::ir::Block;
use crate::runtime::abi::STACK_GUARD;
use crate::support::reachable;

/// With more places to set up the frame than this, the entry does it for all of them.
const MAX_PROLOGUES: usize = 8;

pub struct Frame {
    saved: RegSet,
    outgoing_bytes: u32,
    /// The room below the saved registers.
    bytes: u32,
    /// The blocks that use the frame themselves.
    needed: EntitySet<Block>,
    /// The blocks that some path reaches with the frame set up.
    present: EntitySet<Block>,
}

/// What some code asks of the frame.
#[derive(Default)]
struct Needs {
    frame: bool,
    saved: RegSet,
}

impl Needs {
    fn of_moves(moves: &[Move]) -> Needs {
        let mut needs = Needs::default();
        needs.add_moves(moves);
        needs
    }

    fn of_block(mir: &Mir, allocation: &Allocation, block: Block) -> Needs {
        let mut needs = Needs::default();
        for inst in mir.block(block) {
            needs.add_moves(allocation.moves_before(inst));
            for &location in allocation.locations_of(mir, inst) {
                needs.add(location);
            }
            for reg in (mir.insts[inst].clobbers & CALLEE_SAVED).iter() {
                needs.add(Location::Reg(reg));
            }
            // A call's stack results need their room even if nothing reads them.
            needs.frame |= mir.outgoing_bytes > 0 && matches!(mir.insts[inst].kind, Kind::Call { .. });
        }
        needs
    }

    fn add_moves(&mut self, moves: &[Move]) {
        for location in moves.iter().flat_map(|step| step.locations()) {
            self.add(location);
        }
    }

    fn add(&mut self, location: Location) {
        self.frame |= is_in_frame(location);
        self.saved |= location.registers() & CALLEE_SAVED;
    }
}

fn is_in_frame(location: Location) -> bool {
    match location {
        Location::Reg(reg) => CALLEE_SAVED.contains(reg),
        Location::Spill(_) | Location::Outgoing(_) => true,
        Location::Incoming(_) | Location::Constant(_) => false,
    }
}

/// Moves the stack pointer down, without stepping over the guard.
pub fn reserve(asm: &mut Assembler, mut bytes: u32) {
    // Two steps, a function's last and its callee's first, must fit in half of the guard.
    const STEP: u32 = STACK_GUARD / 4;
    while bytes > 0 {
        let step = bytes.min(STEP);
        asm.op_imm(Alu::Sub.imm().wide(), Reg::RSP, step.into());
        asm.set_depth(asm.depth() + step);
        bytes -= step;
        if bytes > 0 {
            asm.op(TEST, Reg::RAX, Mem::at(Reg::RSP, 0));
        }
    }
}

/// Starts an epilogue: moves the stack pointer up, which leaves the return address `depth` bytes above it.
pub fn release(asm: &mut Assembler, bytes: u32, depth: u32) {
    if bytes > 0 {
        asm.op_imm(Alu::Add.imm().wide(), Reg::RSP, bytes.into());
    }
    asm.set_epilogue_depth(depth);
}

impl Frame {
    pub fn new(mir: &Mir, cfg: &Cfg, allocation: &Allocation) -> Frame {
        let mut saved = RegSet::EMPTY;
        let mut needed = EntitySet::with_capacity(cfg.block_count());
        let mut first_with_frame = vec![];
        for block in cfg.blocks() {
            let needs = Needs::of_block(mir, allocation, block);
            saved |= needs.saved;
            if needs.frame {
                needed.insert(block);
                first_with_frame.push(block);
            }
            for edge in cfg.edges(block) {
                let needs = Needs::of_moves(allocation.moves_on_edge(edge));
                saved |= needs.saved;
                if needs.frame {
                    first_with_frame.push(cfg.target(edge));
                }
            }
        }

        let mut frame = Frame {
            saved,
            outgoing_bytes: mir.outgoing_bytes,
            bytes: mir.outgoing_bytes + allocation.spill_bytes,
            needed,
            present: reachable(first_with_frame, |block, successors| successors.extend(cfg.succs(block))),
        };
        if frame.depth() > 0 && !frame.pays_to_defer(mir, cfg, allocation) {
            frame.present.extend(cfg.blocks());
        }
        frame
    }

    /// Whether some path returns without the frame, and the others need few copies of the prologue.
    fn pays_to_defer(&self, mir: &Mir, cfg: &Cfg, allocation: &Allocation) -> bool {
        let mut prologues = 0;
        let mut returns_without_frame = false;
        for block in cfg.blocks().filter(|&block| !self.is_present(block)) {
            for edge in cfg.edges(block) {
                if self.is_set_up_on(mir, cfg, allocation, edge) {
                    prologues += 1;
                } else if mir.returns(cfg.target(edge)) {
                    returns_without_frame = true;
                }
            }
        }
        returns_without_frame && prologues <= MAX_PROLOGUES
    }

    /// Whether the block runs with the frame. A short block that returns may have frameless copies as well.
    pub fn is_present(&self, block: Block) -> bool {
        self.present.contains(block)
    }

    /// Whether an edge from a block without the frame must set the frame up. An edge to a short block that
    /// only returns need not: it can have a frameless copy of that block.
    pub fn is_set_up_on(&self, mir: &Mir, cfg: &Cfg, allocation: &Allocation, edge: EdgeId) -> bool {
        let target = cfg.target(edge);
        let is_needed = self.needed.contains(target) || Needs::of_moves(allocation.moves_on_edge(edge)).frame;
        self.is_present(target) && (is_needed || !mir.only_returns(target))
    }

    /// How far the return address is above the stack pointer.
    pub fn depth(&self) -> u32 {
        self.bytes + WORD * self.saved.iter().count() as u32
    }

    /// Where `location` is, when the return address is `depth` bytes above the stack pointer.
    pub fn place(&self, location: Location, depth: u32) -> Rm {
        let offset = match location {
            Location::Reg(reg) => return reg.into(),
            Location::Outgoing(offset) => offset,
            Location::Spill(slot) => self.outgoing_bytes + slot.offset,
            Location::Incoming(offset) => depth + WORD + offset,
            Location::Constant(_) => unreachable!("a constant has no place"),
        };
        Mem::at(Reg::RSP, offset as i32).into()
    }

    pub fn set_up(&self, asm: &mut Assembler) {
        for reg in self.saved.iter() {
            asm.op_rm(PUSH, reg);
            asm.set_depth(asm.depth() + WORD);
        }
        reserve(asm, self.bytes);
    }

    /// Takes the frame down, if it is there.
    pub fn take_down(&self, asm: &mut Assembler) {
        if asm.depth() > 0 {
            let mut depth = self.depth() - self.bytes;
            release(asm, self.bytes, depth);
            for reg in self.saved_from_the_bottom() {
                asm.op_rm(POP, reg);
                depth -= WORD;
                asm.set_epilogue_depth(depth);
            }
        }
    }

    /// Restores the saved registers, if the frame is there, and leaves the stack pointer alone.
    pub fn restore_registers(&self, asm: &mut Assembler) {
        for (reg, offset) in
            self.saved_from_the_bottom().zip((self.bytes..asm.depth()).step_by(WORD as usize))
        {
            asm.op(MOV.wide(), reg, Mem::at(Reg::RSP, offset as i32));
        }
    }

    fn saved_from_the_bottom(&self) -> impl Iterator<Item = Reg> {
        self.saved.iter().collect::<SmallVec<[Reg; 6]>>().into_iter().rev()
    }
}
