//! Machine IR: x86 instructions over virtual registers, in SSA form.
//!
//! It has the blocks and edges of the function that it was selected from, so that function's analyses
//! apply. The allocator goes by each operand's [`Role`], and the emitter by its [`Field`].
//!
//! The flags are not a value. Nothing that changes them may stand between a comparison and the instructions
//! that read it, which `x64::check_flags` verifies. Of the allocator's moves, only those of constants do.

mod inst;
mod place;

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap};

pub use self::inst::{Callee, Field, Inst, Kind, Operand};
pub use self::place::{Location, Role, SpillSlot, VReg, VRegData};
use super::machine::asm::{Class, DataOffset};
use crate::analysis::EdgeId;
use crate::ir::Block;

/// The most instructions, with its label and exit, in a returning block that is cheap to have twice.
const MAX_SHORT_RETURN: usize = 6;

/// One way in which a call's exception is caught.
#[derive(Clone, Copy, Debug)]
pub struct CatchClause {
    /// Where the data points at its tag, unless it catches everything.
    pub tag: Option<DataOffset>,
    /// Which of the block's edges it takes.
    pub edge: u32,
}

/// A block parameter and the value that one edge gives it.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub param: VReg,
    pub arg: VReg,
}

/// The result of a two-address instruction, and the operand that it starts as.
#[derive(Clone, Copy)]
pub struct Tie {
    pub result: VReg,
    pub start: VReg,
}

#[derive(Default)]
pub struct Mir {
    pub vregs: PrimaryMap<VReg, VRegData>,
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    /// Where each block starts in `insts`, and then where the last one ends.
    pub block_starts: Vec<u32>,
    pub transfers: Vec<Transfer>,
    /// For each edge, its indices in `transfers`.
    pub edge_transfers: Vec<Range<u32>>,
    pub constants: Vec<u128>,
    /// For each switch, which of its block's edges each index selects.
    pub jump_tables: Vec<Box<[u32]>>,
    /// The clauses of each call that has any.
    pub catches: Vec<Box<[CatchClause]>>,
    /// The room that calls need for stack arguments and results.
    pub outgoing_bytes: u32,
    /// The bytes of this function's own stack arguments.
    pub popped: u32,
    /// If not, the low half of each XMM register is all that matters.
    pub has_vectors: bool,
    /// Whether the stack has a limit to compare with, in place of a guard.
    pub checks_stack: bool,
}

impl Mir {
    /// The indices of the block's instructions.
    pub fn block(&self, block: Block) -> Range<usize> {
        self.block_starts[block.index()] as usize..self.block_starts[block.index() + 1] as usize
    }

    /// As `block`, without the label.
    pub fn after_label(&self, block: Block) -> Range<usize> {
        let Range { start, end } = self.block(block);
        start + 1..end
    }

    pub fn has_class(&self, class: Class) -> bool {
        self.vregs.values().any(|vreg| vreg.class() == class)
    }

    pub fn operand_indices(&self, inst: usize) -> Range<usize> {
        let Range { start, end } = self.insts[inst].operands;
        start as usize..end as usize
    }

    pub fn operands(&self, inst: usize) -> &[Operand] {
        &self.operands[self.operand_indices(inst)]
    }

    pub fn tie(&self, inst: usize) -> Option<Tie> {
        let operands = self.operands(inst);
        let start = operands.iter().find(|operand| operand.field == Field::Tied)?;
        let result = operands.iter().find(|operand| operand.role == Role::Def)?;
        Some(Tie { result: result.vreg, start: start.vreg })
    }

    /// The operand that the emitter may exchange with the tied one.
    pub fn commuting_operand(&self, inst: usize) -> Option<VReg> {
        match self.insts[inst].kind {
            Kind::Op { opcode, .. } if opcode.swapped().is_some() => {
                Some(self.operands(inst).iter().find(|operand| operand.field == Field::Rm)?.vreg)
            }
            _ => None,
        }
    }

    pub fn transfers(&self, edge: EdgeId) -> &[Transfer] {
        let Range { start, end } = self.edge_transfers[edge.index()];
        &self.transfers[start as usize..end as usize]
    }

    pub fn calls(&self, block: Block) -> bool {
        self.insts[self.block(block)].iter().any(|inst| matches!(inst.kind, Kind::Call { .. }))
    }

    pub fn returns(&self, block: Block) -> bool {
        matches!(self.terminator(block), Kind::Return | Kind::TailCall { .. })
    }

    /// Whether the block returns after so little work that it is cheap to have twice.
    pub fn only_returns(&self, block: Block) -> bool {
        self.returns(block) && self.block(block).len() <= MAX_SHORT_RETURN && !self.calls(block)
    }

    pub fn terminator(&self, block: Block) -> Kind {
        self.insts[self.block(block).end - 1].kind
    }
}
