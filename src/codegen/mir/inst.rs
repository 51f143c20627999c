//! Machine instructions, and how their operands are encoded.

use std::ops::Range;

use super::place::{Role, VReg};
use crate::codegen::machine::asm::opcodes::Alu;
use crate::codegen::machine::asm::{Cc, DataOffset, Mem, Opcode, RegSet, RoutineId, Size};
use crate::ir::Position;
use crate::runtime::abi::Trap;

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
    Routine(RoutineId),
    /// The `FuncRef` that `CALL_TARGET` points at.
    FuncRef,
    /// Element `CALL_TARGET` of this array of code addresses.
    Element(DataOffset),
    /// The code whose address is here.
    Pointer(DataOffset),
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
    /// Loads an entry of `Mir::constants`. It may change the flags.
    Constant(u32),
    /// Extends `rax` into `rdx` and divides the two by its `Rm` operand.
    Divide {
        size: Size,
        signed: bool,
    },
    /// Applies `alu` and its `Reg` operand to the memory at its `Base`, atomically, and leaves the old value in
    /// `rax`. It is a loop round `cmpxchg`, which changes `CALL_SCRATCH` too.
    AtomicUpdate {
        alu: Alu,
        size: Size,
    },
    TrapIf(Cc, Trap),
    /// If `cc` holds, calls a routine that keeps every register, and takes its result in the `Reg` operand. If that
    /// is a definition, the argument is the `Rm` operand or else `constant`. If not, it is the argument too.
    SlowPathIf {
        cc: Cc,
        routine: RoutineId,
        constant: u32,
    },
    /// Loads 32 bits from its `Base`, unless `cc` holds. Then its result is its `Tied` operand.
    LoadUnless {
        cc: Cc,
        offset: i32,
    },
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
    /// Follows a call. It takes edge `otherwise` if that returned, and if not, the edge of one of the
    /// `clauses` in `Mir::catches`.
    Catch {
        clauses: u32,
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
    /// Indices in `Mir::operands`.
    pub operands: Range<u32>,
    /// That of the IR instruction that it was selected for. If it does the work of a load as well, it has the
    /// load's position, since the load is what may trap.
    pub position: Position,
}
