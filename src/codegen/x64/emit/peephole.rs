//! Savings that show only once registers are known.

use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Fields, Mem, Reg, Rm};
use crate::codegen::mir::Kind;

/// The zero flag is as `opcode` left it, when it computed `result`.
#[derive(Clone, Copy)]
pub struct ZeroFlag {
    pub opcode: Opcode,
    pub result: Reg,
}

impl ZeroFlag {
    /// `sub r, x; test r, r; je` => `sub r, x; je`
    ///
    /// The other flags may differ from a test's, so the instruction that comes `next` must read only this one.
    pub fn makes_redundant(self, opcode: Opcode, fields: &Fields, next: Kind) -> bool {
        let size = self.opcode.result_size();
        let is = |alu: Alu| self.opcode == alu.to_reg().sized(size) || self.opcode == alu.imm().sized(size);
        matches!(next, Kind::Branch(Cc::Equal | Cc::NotEqual))
            && fields.reg == Some(self.result)
            && fields.rm == Some(Rm::Reg(self.result))
            && opcode == TEST.sized(size)
            && [Alu::Add, Alu::Sub, Alu::And, Alu::Or, Alu::Xor].into_iter().any(is)
    }
}

/// `mov r, a; add r, b` => `lea r, [a + b]`
///
/// What a two-address instruction computes from `start`, if `lea` can compute that into another register.
/// None of these opcodes is a comparison, so nothing reads the flags that `lea` fails to set.
pub fn as_sum(opcode: Opcode, start: Rm, fields: &Fields) -> Option<Mem> {
    let (Rm::Reg(start), Some(Rm::Reg(other))) = (start, fields.rm) else { return None };
    let is = |base: Opcode| opcode == base.sized(opcode.result_size());
    if is(Alu::Add.to_reg()) {
        Some(Mem::indexed(start, other, 0))
    } else if is(Alu::Add.imm()) {
        Some(Mem::at(start, fields.imm as i32))
    } else if is(Alu::Sub.imm()) {
        Some(Mem::at(start, (fields.imm as i32).checked_neg()?))
    } else if is(SHL_IMM) && fields.imm == 1 {
        Some(Mem::indexed(start, start, 0))
    } else {
        None
    }
}
