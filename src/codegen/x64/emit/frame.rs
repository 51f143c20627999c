//! The stack frame, and the blocks that have it.
//!
//! From the stack pointer up: stack arguments for calls, spill slots, saved registers, the return address,
//! and the function's own stack arguments. A path that uses none of these and no callee-saved register,
//! such as an early return, runs without a frame.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::analysis::Cfg;
use crate::analysis::EdgeId;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Assembler, Mem, Reg, RegSet, Rm};
use crate::codegen::machine::convention::CALLEE_SAVED;
use crate::codegen::mir::{Kind, Location, Mir};
use crate::codegen::regalloc::{Allocation, Move};
use crate::ir::Block;
use crate::runtime::abi::STACK_GUARD;

/// With more places to set up the frame than this, the entry does it for all of them.
const MAX_PROLOGUES: usize = 8;

pub struct Frame {
    saved: RegSet,
    outgoing_bytes: u32,
    /// The room below the saved registers.
    bytes: u32,
    /// Whether each block uses the frame itself.
    needed: Vec<bool>,
    /// Whether some path has set up the frame by the time it reaches each block.
    present: Vec<bool>,
}

fn move_locations(moves: &[Move]) -> impl Iterator<Item = Location> {
    moves.iter().flat_map(|&step| match step {
        Move::Copy { from, to, .. } => [from, to],
        Move::Swap(a, b) => [a, b].map(Location::Reg),
    })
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

pub fn release(asm: &mut Assembler, bytes: u32) {
    if bytes > 0 {
        asm.op_imm(Alu::Add.imm().wide(), Reg::RSP, bytes.into());
    }
}

impl Frame {
    pub fn new(mir: &Mir, cfg: &Cfg, allocation: &Allocation) -> Frame {
        let mut saved = RegSet::EMPTY;
        let mut uses_frame = |any: bool, location| {
            saved |=
                if let Location::Reg(reg) = location { CALLEE_SAVED & reg.into() } else { RegSet::EMPTY };
            any | is_in_frame(location)
        };
        let (mut needed, mut stack) = (vec![false; cfg.block_count()], vec![]);
        for block in cfg.blocks() {
            for inst in mir.block(block) {
                let operands = allocation.locations[mir.operand_positions(inst)].iter().copied();
                let operands =
                    operands.chain((mir.insts[inst].clobbers & CALLEE_SAVED).iter().map(Location::Reg));
                // A call's stack results need their room even if nothing reads them.
                let calls = mir.outgoing_bytes > 0 && matches!(mir.insts[inst].kind, Kind::Call { .. });
                needed[block.index()] |= operands
                    .chain(move_locations(allocation.moves_before(inst)))
                    .fold(calls, &mut uses_frame);
            }
            let edges = cfg
                .edges(block)
                .filter(|&edge| move_locations(allocation.moves_on_edge(edge)).fold(false, &mut uses_frame));
            stack.extend(edges.map(|edge| cfg.target(edge)).chain(needed[block.index()].then_some(block)));
        }

        let mut present = vec![false; cfg.block_count()];
        while let Some(block) = stack.pop() {
            if !std::mem::replace(&mut present[block.index()], true) {
                stack.extend(cfg.succs(block));
            }
        }
        let (outgoing_bytes, bytes) = (mir.outgoing_bytes, mir.outgoing_bytes + allocation.spill_bytes);
        let mut frame = Frame { saved, outgoing_bytes, bytes, needed, present };
        if frame.depth() > 0 && !frame.pays_to_defer(mir, cfg, allocation) {
            frame.present.fill(true);
        }
        frame
    }

    fn pays_to_defer(&self, mir: &Mir, cfg: &Cfg, allocation: &Allocation) -> bool {
        let bare_edges =
            || cfg.blocks().filter(|&block| !self.is_present(block)).flat_map(|block| cfg.edges(block));
        let sets_up = |&edge: &EdgeId| self.is_present_after(mir, cfg, allocation, edge);
        let returns = |edge| !sets_up(&edge) && mir.returns(cfg.target(edge));
        bare_edges().any(returns) && bare_edges().filter(sets_up).count() <= MAX_PROLOGUES
    }

    /// Whether the block runs with the frame, apart from a copy that `is_present_after` may ask for.
    pub fn is_present(&self, block: Block) -> bool {
        self.present[block.index()]
    }

    /// Whether an edge from a block without the frame sets it up. One to a short block that only returns
    /// need not: it can have a copy of its own.
    pub fn is_present_after(&self, mir: &Mir, cfg: &Cfg, allocation: &Allocation, edge: EdgeId) -> bool {
        let target = cfg.target(edge);
        let is_needed =
            self.needed[target.index()] || move_locations(allocation.moves_on_edge(edge)).any(is_in_frame);
        self.is_present(target) && (is_needed || !mir.only_returns(target))
    }

    /// How far the return address is above the stack pointer.
    pub fn depth(&self) -> u32 {
        self.bytes + 8 * self.saved.iter().count() as u32
    }

    /// Where `location` is, when the return address is `depth` bytes above the stack pointer.
    pub fn place(&self, location: Location, depth: u32) -> Rm {
        let offset = match location {
            Location::Reg(reg) => return reg.into(),
            Location::Outgoing(offset) => offset,
            Location::Spill(offset) => self.outgoing_bytes + offset,
            Location::Incoming(offset) => depth + 8 + offset,
            Location::Constant(_) => unreachable!("a constant has no place"),
        };
        Mem::at(Reg::RSP, offset as i32).into()
    }

    pub fn set_up(&self, asm: &mut Assembler) {
        for reg in self.saved.iter() {
            asm.op_rm(PUSH, reg);
            asm.set_depth(asm.depth() + 8);
        }
        reserve(asm, self.bytes);
    }

    /// Takes the frame down, if it is there. Nothing here can fault, so it records no depths.
    pub fn take_down(&self, asm: &mut Assembler) {
        if asm.depth() > 0 {
            release(asm, self.bytes);
            self.saved_from_the_bottom().for_each(|reg| asm.op_rm(POP, reg));
        }
    }

    /// Restores the saved registers, if the frame is there, and leaves the stack pointer alone.
    pub fn restore_registers(&self, asm: &mut Assembler) {
        for (reg, offset) in self.saved_from_the_bottom().zip((self.bytes..asm.depth()).step_by(8)) {
            asm.op(MOV.wide(), reg, Mem::at(Reg::RSP, offset as i32));
        }
    }

    fn saved_from_the_bottom(&self) -> impl Iterator<Item = Reg> {
        self.saved.iter().collect::<SmallVec<[Reg; 6]>>().into_iter().rev()
    }
}
