//! The WebAssembly instruction for each operator of garbage collection.

use wasm_encoder::Instruction;

use super::control::graph::ReferenceTest;
use super::indices::Indices;
use super::operators::reference_type;
use crate::ir::{Cast, Gc, Member, Module};

/// `gc` takes so many `operands`. An allocation that lacks those for its fields or elements gets their defaults.
pub fn instruction(gc: Gc, operands: u32, module: &Module, indices: &Indices) -> Instruction<'static> {
    use Instruction::*;
    let index = |ty| indices.types.of(ty);
    let heap = |cast: Cast| reference_type(cast.to().into(), indices).heap_type;
    let is_packed = |member: Member| member.field(&module.types).is_packed();
    match gc {
        Gc::Object(_) => unreachable!("{gc} has become a literal"),
        Gc::StructNew(ty) if operands == 0 => StructNewDefault(index(ty)),
        Gc::StructNew(ty) => StructNew(index(ty)),
        Gc::StructGet(member) => {
            let (struct_type_index, field_index) = (index(member.ty), member.index.into());
            match (is_packed(member), member.signed) {
                (false, _) => StructGet { struct_type_index, field_index },
                (true, false) => StructGetU { struct_type_index, field_index },
                (true, true) => StructGetS { struct_type_index, field_index },
            }
        }
        Gc::StructSet(member) => {
            StructSet { struct_type_index: index(member.ty), field_index: member.index.into() }
        }

        Gc::ArrayNew(ty) if operands == 1 => ArrayNewDefault(index(ty)),
        Gc::ArrayNew(ty) => ArrayNew(index(ty)),
        Gc::ArrayNewFixed(ty) => ArrayNewFixed { array_type_index: index(ty), array_size: operands },
        Gc::ArrayNewData(ty, data) => {
            ArrayNewData { array_type_index: index(ty), array_data_index: data.as_u32() }
        }
        Gc::ArrayNewElem(ty, elem) => {
            ArrayNewElem { array_type_index: index(ty), array_elem_index: elem.as_u32() }
        }
        Gc::ArrayGet(member) => match (is_packed(member), member.signed) {
            (false, _) => ArrayGet(index(member.ty)),
            (true, false) => ArrayGetU(index(member.ty)),
            (true, true) => ArrayGetS(index(member.ty)),
        },
        Gc::ArraySet(member) => ArraySet(index(member.ty)),
        Gc::ArrayLen { .. } => ArrayLen,
        Gc::ArrayFill(ty) => ArrayFill(index(ty)),
        Gc::ArrayCopy { to, from } => {
            ArrayCopy { array_type_index_dst: index(to), array_type_index_src: index(from) }
        }
        Gc::ArrayInitData(ty, data) => {
            ArrayInitData { array_type_index: index(ty), array_data_index: data.as_u32() }
        }
        Gc::ArrayInitElem(ty, elem) => {
            ArrayInitElem { array_type_index: index(ty), array_elem_index: elem.as_u32() }
        }

        Gc::RefI31 => RefI31,
        Gc::I31Get { signed: true, .. } => I31GetS,
        Gc::I31Get { signed: false, .. } => I31GetU,
        Gc::RefEq => RefEq,
        Gc::Test(cast) if cast.to().nullable => RefTestNullable(heap(cast)),
        Gc::Test(cast) => RefTestNonNull(heap(cast)),
        Gc::Cast(cast) if cast.to().nullable => RefCastNullable(heap(cast)),
        Gc::Cast(cast) => RefCastNonNull(heap(cast)),
        Gc::AnyFromExtern => AnyConvertExtern,
        Gc::ExternFromAny => ExternConvertAny,
    }
}

pub fn branch(test: ReferenceTest, relative_depth: u32, indices: &Indices) -> Instruction<'static> {
    use Instruction::*;
    let Some(cast) = test.cast else {
        return if test.jumps_if_passed { BrOnNonNull(relative_depth) } else { BrOnNull(relative_depth) };
    };
    let (from_ref_type, to_ref_type) = (reference_type(cast.top(), indices), reference_type(cast, indices));
    if test.jumps_if_passed {
        BrOnCast { relative_depth, from_ref_type, to_ref_type }
    } else {
        BrOnCastFail { relative_depth, from_ref_type, to_ref_type }
    }
}
