//! Copying values between registers, the stack and constants.

use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Assembler, Class, Fields, Mem, Reg, Rm};
use crate::codegen::machine::convention::COPY_SCRATCH;

/// Copies 64 bits or, between XMM registers and memory, 128 or 256.
pub fn copy(asm: &mut Assembler, bits: u32, from: Rm, to: Rm) {
    let is_xmm = |reg: Reg| reg.class() == Class::Xmm;
    let whole = |opcode: Opcode| if bits == 256 { opcode.ymm() } else { opcode };
    match (from, to) {
        (Rm::Mem(_), Rm::Mem(_)) => {
            copy(asm, bits, from, COPY_SCRATCH.into());
            copy(asm, bits, COPY_SCRATCH.into(), to);
        }
        (Rm::Reg(from), Rm::Reg(to)) if is_xmm(from) && is_xmm(to) => asm.op(whole(VMOVAPS), to, from),
        (Rm::Reg(from), _) if is_xmm(from) => {
            asm.op(if bits > 64 { whole(VMOVUPS_STORE) } else { VMOVD_FROM_XMM.wide() }, from, to)
        }
        (_, Rm::Reg(to)) if is_xmm(to) => {
            asm.op(if bits > 64 { whole(VMOVUPS) } else { VMOVD_TO_XMM.wide() }, to, from)
        }
        (_, Rm::Reg(to)) => asm.op(MOV.wide(), to, from),
        (Rm::Reg(from), _) => asm.op(MOV_STORE.wide(), from, to),
    }
}

/// Sets a register, or `bits` bits of memory, to `value`. It may change the flags.
pub fn constant(asm: &mut Assembler, bits: u32, value: u128, to: Rm) {
    let is_short = bits == 64 && i32::try_from(value as i64).is_ok();
    match to {
        Rm::Reg(reg) if reg.class() == Class::Xmm => {
            let from_itself = Fields { reg: Some(reg), vvvv: Some(reg), rm: Some(to), imm: 0 };
            match value {
                0 => asm.inst(VXORPS, &from_itself),
                u128::MAX => asm.inst(VPCMPEQD, &from_itself),
                _ => {
                    let place = Mem::symbol(asm.constant(value));
                    asm.op(VMOVUPS, reg, place);
                }
            }
        }
        Rm::Reg(reg) if value == 0 => asm.op(Alu::Xor.to_reg(), reg, reg),
        Rm::Reg(_) if value <= u32::MAX.into() => asm.op_imm(MOV_IMM32, to, value as i64),
        _ if is_short => asm.op_imm(MOV_IMM.wide(), to, value as i64),
        Rm::Reg(_) => asm.op_imm(MOV_IMM64, to, value as i64),
        Rm::Mem(_) => {
            constant(asm, bits, value, COPY_SCRATCH.into());
            copy(asm, bits, COPY_SCRATCH.into(), to);
        }
    }
}
