//! Machine IR: x86 instructions over virtual registers, in SSA form.
//!
//! It has the blocks and edges of the function that it was selected from, so that function's analyses
//! apply. The allocator sees only each operand's [`Role`], and the emitter only its [`Field`]. Moves that
//! the allocator adds leave the flags alone, except moves of constants, which never follow a comparison.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use super::machine::asm::{Cc, Class, Mem, Opcode, Reg, RegSet, Size};
use crate::analysis::EdgeId;
use crate::analysis::{Cfg, Frequencies, Loops};
use crate::ir::{Block, Function};
use crate::runtime::abi::Trap;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VReg(u32);
entity_impl!(VReg, "r");

#[derive(Clone, Copy, Debug)]
pub struct VRegData {
    pub class: Class,
    /// The position in [`Mir::constants`] of its value, if it is a constant. Such a register has no
    /// definition, and appears only as a fixed use or on an edge.
    pub constant: Option<u32>,
}

/// Where a value is. Stack offsets are in bytes from the start of their area.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    Reg(Reg),
    Spill(u32),
    /// Among the stack arguments and results of a call that this function makes.
    Outgoing(u32),
    /// Among this function's own stack arguments and results.
    Incoming(u32),
    /// Nowhere: it is this entry of [`Mir::constants`].
    Constant(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Read from a register or, if `spillable`, from a slot. A `late` use shares its register with no
    /// definition or clobber.
    Use { spillable: bool, late: bool },
    /// Written to a register.
    Def,
    /// Read from a given place. A register must be among the instruction's clobbers.
    FixedUse(Location),
    /// Written to a given place. A register must be among the instruction's clobbers.
    FixedDef(Location),
}

/// The part of an instruction that names an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Reg,
    Vvvv,
    Rm,
    Base,
    Index,
    /// The top half of the immediate.
    Imm,
    /// None: it is first copied to the definition's register, which the instruction changes in place.
    Tied,
    /// None.
    Implicit,
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub vreg: VReg,
    pub role: Role,
    pub field: Field,
}

#[derive(Clone, Copy, Debug)]
pub enum Callee {
    Routine(u32),
    /// The `FuncRef` that `CALL_TARGET` points at.
    FuncRef,
    /// Element `CALL_TARGET` of the array of code addresses at this offset in the data.
    Element(u32),
    /// The code whose address is at this offset in the data.
    Slot(u32),
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// Starts each block. The entry's defines the function's parameters.
    Label,
    /// One machine instruction. The registers of `mem` are among the operands.
    Op {
        opcode: Opcode,
        mem: Option<Mem<()>>,
        imm: i32,
    },
    /// Loads an entry of [`Mir::constants`]. It may change the flags.
    Constant(u32),
    /// Extends `rax` into `rdx` and divides the two by its `Rm` operand.
    Divide {
        size: Size,
        signed: bool,
    },
    TrapIf(Cc, Trap),
    Call {
        callee: Callee,
        popped: u32,
    },

    // Each block ends in one of the following.
    Jump,
    /// Takes edge 0 if the condition holds.
    Branch(Cc),
    /// Takes the last of the table's edges if `default_if` holds, and otherwise jumps through entry
    /// `Index` of the table, whose address is `Base`.
    Switch {
        table: u32,
        default_if: Option<Cc>,
    },
    /// Follows a call. It takes edge `otherwise` if that returned, and one of these [`Mir::catches`] if not.
    Catch {
        handlers: u32,
        otherwise: u32,
    },
    /// Its stack arguments are placed as an ordinary call's.
    TailCall {
        callee: Callee,
        popped: u32,
    },
    Return,
    Trap(Trap),
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub kind: Kind,
    /// The registers whose contents do not survive it.
    pub clobbers: RegSet,
    /// Positions in [`Mir::operands`].
    pub operands: Range<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct Handler {
    /// Where the data points at its tag, unless it catches everything.
    pub tag: Option<u32>,
    /// The position of the edge that it takes.
    pub edge: u32,
}

/// A block parameter and the value that one edge gives it.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub param: VReg,
    pub arg: VReg,
}

/// The shape of a function's control flow, which its IR and its machine IR share.
pub struct Flow {
    pub cfg: Cfg,
    pub loops: Loops,
    pub frequencies: Frequencies,
}

impl Flow {
    pub fn of(function: &Function) -> Flow {
        let cfg = Cfg::new(function);
        let loops = Loops::new(&cfg);
        Flow { frequencies: Frequencies::new(function, &cfg, &loops), cfg, loops }
    }
}

#[derive(Default)]
pub struct Mir {
    pub vregs: PrimaryMap<VReg, VRegData>,
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    /// Where each block starts in `insts`, and then where the last one ends.
    pub block_starts: Vec<u32>,
    pub transfers: Vec<Transfer>,
    /// For each edge, its positions in `transfers`.
    pub edge_transfers: Vec<Range<u32>>,
    pub constants: Vec<u128>,
    /// For each switch, the edge position that each index selects.
    pub jump_tables: Vec<Box<[u32]>>,
    /// The handlers of each call that has any.
    pub catches: Vec<Box<[Handler]>>,
    /// The room that calls need for stack arguments and results.
    pub outgoing_bytes: u32,
    /// The bytes of this function's own stack arguments.
    pub popped: u32,
    /// If not, the low half of each XMM register is all that matters.
    pub has_vectors: bool,
}

impl Mir {
    /// The positions of the block's instructions.
    pub fn block(&self, block: Block) -> Range<usize> {
        self.block_starts[block.index()] as usize..self.block_starts[block.index() + 1] as usize
    }

    pub fn operand_positions(&self, inst: usize) -> Range<usize> {
        let Range { start, end } = self.insts[inst].operands;
        start as usize..end as usize
    }

    pub fn operands(&self, inst: usize) -> &[Operand] {
        &self.operands[self.operand_positions(inst)]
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
        self.returns(block) && self.block(block).len() <= 6 && !self.calls(block)
    }

    pub fn terminator(&self, block: Block) -> Kind {
        self.insts[self.block(block).end - 1].kind
    }
}
