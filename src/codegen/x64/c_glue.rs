//! The routines that give an object file's functions the signatures of its header.
//!
//! In C a number is passed as itself, a `v128` by its address, and each result through a pointer. These routines
//! lie outside the image, since they run as the host's code does. Each names at most one function of the runtime,
//! which is its only fixup.

use cranelift_entity::EntityRef;

use super::emit::{frame, moves};
use super::glue::assembled;
use crate::codegen::image::Call;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Assembler, Code, Mem, Reg, Rm, RoutineId};
use crate::codegen::machine::convention::{Convention, Place, WORD};
use crate::ir::{Signature, Type};
use crate::runtime::abi::Slot;

const SLOT: usize = size_of::<Slot>();
const POINTER: Type = Type::I64;

/// Where the arguments of a C function are, after the pointers that it takes first.
struct Arguments {
    params: Vec<Place>,
    results: Vec<Place>,
    stack_bytes: u32,
}

impl Arguments {
    fn of(leading_pointers: usize, signature: &Signature) -> Arguments {
        let mut types = vec![POINTER; leading_pointers];
        types.extend(signature.params.iter().map(|&ty| if ty == Type::V128 { POINTER } else { ty }));
        types.extend(signature.results.iter().map(|_| POINTER));
        let (mut places, stack_bytes) = Convention::system_v(&types);
        let results = places.split_off(leading_pointers + signature.params.len());
        Arguments { params: places.split_off(leading_pointers), results, stack_bytes }
    }
}

fn located(place: Place, stack_arguments: Mem) -> Rm {
    match place {
        Place::Reg(reg) => reg.into(),
        Place::Stack(offset) => stack_arguments.plus(offset as usize).into(),
    }
}

fn in_frame(offset: usize) -> Mem {
    Mem::at(Reg::RSP, 0).plus(offset)
}

/// Makes a frame of at least `bytes`, which leaves the stack aligned for a call. Returns its size.
fn set_up(asm: &mut Assembler, bytes: usize) -> u32 {
    let size = bytes.next_multiple_of(SLOT) as u32 + WORD;
    frame::reserve(asm, size);
    size
}

/// Copies just the bytes of a value, by way of `rdx`.
fn copy_value(asm: &mut Assembler, ty: Type, from: Mem, to: Mem) {
    if ty == Type::V128 {
        moves::copy(asm, ty.bits(), from.into(), to.into());
    } else {
        let size = Size::of_bits(ty.bits());
        asm.op(MOV.sized(size), Reg::RDX, from);
        asm.op(MOV_STORE.sized(size), Reg::RDX, to);
    }
}

/// `int (instance, params..., results...)`, which calls the runtime's `(instance, values, entry, code)`.
pub fn export(signature: &Signature, call: Call) -> Code {
    let arguments = Arguments::of(1, signature);
    let slot_count = signature.params.len().max(signature.results.len());
    let slot = |position: usize| in_frame(position * SLOT);
    let result_pointer = |position: usize| slot(slot_count).plus(position * WORD as usize);
    assembled(|asm| {
        let size = set_up(asm, result_pointer(signature.results.len()).displacement as usize);
        let incoming = in_frame((size + WORD) as usize);
        for (position, (&ty, &place)) in signature.params.iter().zip(&arguments.params).enumerate() {
            if ty == Type::V128 {
                moves::copy(asm, 64, located(place, incoming), Reg::RAX.into());
                moves::copy(asm, 128, Mem::at(Reg::RAX, 0).into(), slot(position).into());
            } else {
                moves::copy(asm, 64, located(place, incoming), slot(position).into());
            }
        }
        for (position, &place) in arguments.results.iter().enumerate() {
            moves::copy(asm, 64, located(place, incoming), result_pointer(position).into());
        }
        asm.op(MOV.wide(), Convention::helper_param(1), Reg::RSP);
        pass_numbers(asm, [call.entry, call.code]);
        asm.enter(CALL, RoutineId::new(0));

        let done = asm.label();
        asm.op(TEST, Reg::RAX, Reg::RAX);
        asm.jump(Some(Cc::NotEqual), done);
        for (position, &ty) in signature.results.iter().enumerate() {
            let unwanted = asm.label();
            asm.op(MOV.wide(), Reg::RCX, result_pointer(position));
            asm.op(TEST.wide(), Reg::RCX, Reg::RCX);
            asm.jump(Some(Cc::Equal), unwanted);
            copy_value(asm, ty, slot(position), Mem::at(Reg::RCX, 0));
            asm.bind(unwanted);
        }
        asm.bind(done);
        frame::release(asm, size, 0);
        asm.ret(0);
    })
}

/// The `hosted::Adapter` for an import, which calls `int (context, instance, params..., results...)`.
pub fn import(signature: &Signature) -> Code {
    let arguments = Arguments::of(2, signature);
    let (values, function) = (Reg::R10, Reg::R11);
    let value = |position: usize| Mem::at(values, 0).plus(position * SLOT);
    // The results have slots of their own, since an argument may point at its slot.
    let result = |position: usize| in_frame(arguments.stack_bytes as usize + position * SLOT);
    let saved_values = result(signature.results.len());
    let pass_address = |asm: &mut Assembler, of: Mem, place: Place| {
        asm.op(LEA.wide(), Reg::RAX, of);
        moves::copy(asm, 64, Reg::RAX.into(), located(place, in_frame(0)));
    };
    assembled(|asm| {
        let size = set_up(asm, saved_values.displacement as usize + WORD as usize);
        asm.op(MOV.wide(), values, Convention::helper_param(2));
        asm.op(MOV.wide(), function, Convention::helper_param(3));
        asm.op(MOV_STORE.wide(), values, saved_values);
        for (position, (&ty, &place)) in signature.params.iter().zip(&arguments.params).enumerate() {
            if ty == Type::V128 {
                pass_address(asm, value(position), place);
            } else {
                moves::copy(asm, 64, value(position).into(), located(place, in_frame(0)));
            }
        }
        for (position, &place) in arguments.results.iter().enumerate() {
            // A result that the host does not set must not show the module what was on the stack.
            moves::constant(asm, 128, 0, result(position).into());
            pass_address(asm, result(position), place);
        }
        asm.op_rm(CALL_INDIRECT, function);

        asm.op(MOV.wide(), values, saved_values);
        for (position, &ty) in signature.results.iter().enumerate() {
            copy_value(asm, ty, result(position), value(position));
        }
        frame::release(asm, size, 0);
        asm.ret(0);
    })
}

/// Takes two arguments, and goes on to a function of the runtime that also takes these two `numbers`.
pub fn accessor(numbers: [u32; 2]) -> Code {
    assembled(|asm| {
        pass_numbers(asm, numbers);
        asm.enter(JMP, RoutineId::new(0));
    })
}

/// Sets the third and the fourth argument.
fn pass_numbers(asm: &mut Assembler, numbers: [u32; 2]) {
    for (position, number) in (2..).zip(numbers) {
        moves::constant(asm, 64, number.into(), Convention::helper_param(position).into());
    }
}
