//! Our calling convention.
//!
//! It extends System V's: the same registers are preserved, and the first arguments are in the same
//! ones. But the stack need not be aligned, a callee pops its stack arguments, and there may be many
//! results. Those that do not fit in registers go in the caller's frame, above the stack arguments.
//! An `i32` is always zero-extended to its register or slot.

use smallvec::SmallVec;

use super::asm::{Class, Reg, RegSet};
use crate::ir::{Signature, Type};

const GPR_PARAMS: [Reg; 7] = [Reg::RDI, Reg::RSI, Reg::RDX, Reg::RCX, Reg::R8, Reg::R9, Reg::R10];
const GPR_RESULTS: [Reg; 6] = [Reg::RAX, Reg::RDX, Reg::RCX, Reg::RSI, Reg::RDI, Reg::R8];
/// How many XMM registers carry arguments, and as many carry results.
const XMM_VALUES: u8 = 8;
/// How many of `GPR_PARAMS` are System V's, which helpers take their arguments in.
const SYSTEM_V_PARAMS: usize = 6;
/// The room that a return address or a saved register takes.
pub const WORD: u32 = Class::Gpr.bytes();

/// Holds what an indirect call goes through.
pub const CALL_TARGET: Reg = Reg::RAX;
/// Free for a call sequence to use once the arguments are in place.
pub const CALL_SCRATCH: Reg = Reg::R11;
/// Never allocated: holds a value while a cycle of moves is broken.
pub const CYCLE_SCRATCH: Reg = Reg::xmm(14);
/// Never allocated: carries a value from one stack slot to another.
pub const COPY_SCRATCH: Reg = Reg::xmm(15);

pub const CALLEE_SAVED: RegSet = RegSet::of(&[Reg::RBX, Reg::RBP, Reg::R12, Reg::R13, Reg::R14, Reg::R15]);
pub const CALLER_SAVED: RegSet =
    RegSet::of(&GPR_PARAMS).union(RegSet::of(&[CALL_TARGET, CALL_SCRATCH])).union(RegSet::xmms(14));
pub const ALLOCATABLE: RegSet = CALLER_SAVED.union(CALLEE_SAVED);
/// What `Helper::Copy` and `Helper::Fill` change.
pub const BULK_CLOBBERS: RegSet =
    RegSet::of(&[Reg::RAX, Reg::RCX, Reg::RDX, Reg::RSI, Reg::RDI]).union(RegSet::xmms(8));

pub fn class_of(ty: Type) -> Class {
    match ty {
        Type::I32
        | Type::I64
        | Type::FuncRef
        | Type::ExternRef
        | Type::ExnRef
        | Type::AnyRef
        | Type::Narrow(_) => Class::Gpr,
        Type::F32 | Type::F64 | Type::V128 | Type::V256 => Class::Xmm,
    }
}

/// Where an argument or result is passed.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Reg(Reg),
    /// This many bytes above the return address's slot.
    Stack(u32),
}

pub struct Convention {
    pub params: SmallVec<[Place; 8]>,
    pub results: SmallVec<[Place; 2]>,
    /// The bytes of stack arguments.
    pub popped: u32,
    /// The bytes of stack arguments and stack results.
    pub stack_bytes: u32,
}

impl Convention {
    pub fn of(signature: &Signature) -> Convention {
        let mut stack_bytes = 0;
        let params = places(&signature.params, &GPR_PARAMS, &mut stack_bytes).collect();
        let popped = stack_bytes;
        let results = places(&signature.results, &GPR_RESULTS, &mut stack_bytes).collect();
        Convention { params, results, popped, stack_bytes }
    }

    /// The registers that hold arguments or results.
    pub fn registers(&self) -> RegSet {
        let mut registers = RegSet::EMPTY;
        for place in self.params.iter().chain(&self.results) {
            if let Place::Reg(reg) = *place {
                registers |= reg;
            }
        }
        registers
    }

    /// The places of the arguments of a C function that takes only scalars, and the bytes of those on the stack.
    pub fn system_v(types: &[Type]) -> (Vec<Place>, u32) {
        let mut places: Vec<_> = places(types, &GPR_PARAMS[..SYSTEM_V_PARAMS], &mut 0).collect();
        // There, even a float takes only a word.
        let mut stack_bytes = 0;
        for place in &mut places {
            if let Place::Stack(offset) = place {
                *offset = stack_bytes;
                stack_bytes += WORD;
            }
        }
        (places, stack_bytes)
    }

    /// The register of a helper's argument.
    pub fn helper_param(position: usize) -> Reg {
        GPR_PARAMS[..SYSTEM_V_PARAMS][position]
    }
}

fn places(types: &[Type], gprs: &[Reg], stack_bytes: &mut u32) -> impl Iterator<Item = Place> {
    let (mut gprs, mut xmms) = (gprs.iter().copied(), (0..XMM_VALUES).map(Reg::xmm));
    types.iter().map(move |&ty| {
        let class = class_of(ty);
        if let Some(reg) = if class == Class::Gpr { gprs.next() } else { xmms.next() } {
            return Place::Reg(reg);
        }
        let offset = *stack_bytes;
        *stack_bytes += class.bytes();
        Place::Stack(offset)
    })
}
