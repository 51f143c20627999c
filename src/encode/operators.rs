//! The WebAssembly instruction for each of ours.

use wasm_encoder::{
    AbstractHeapType, HeapType, Ieee32, Ieee64, Instruction, MemArg, MemArgTarget, RefType, ValType,
};

use super::context::Context;
use super::gc_operators;
use super::indices::Indices;
use super::prepare::references::Literal;
use super::stack::instr::Instr;
use crate::ir::{Access, Const, Heap, Op, Prim, Reference, Shape, Type, Wide};

pub fn value_type(ty: Type, indices: &Indices) -> ValType {
    match ty {
        Type::I32 => ValType::I32,
        Type::I64 => ValType::I64,
        Type::F32 => ValType::F32,
        Type::F64 => ValType::F64,
        Type::V128 => ValType::V128,
        _ => ValType::Ref(reference_type(ty, indices)),
    }
}

pub fn reference_type(ty: Type, indices: &Indices) -> RefType {
    let Reference { heap, nullable } = ty.as_reference().expect("this is a reference type");
    let unshared = |ty| HeapType::Abstract { shared: false, ty };
    let heap_type = match heap {
        Heap::Func => unshared(AbstractHeapType::Func),
        Heap::NoFunc => unshared(AbstractHeapType::NoFunc),
        Heap::Extern => unshared(AbstractHeapType::Extern),
        Heap::NoExtern => unshared(AbstractHeapType::NoExtern),
        Heap::Exn => unshared(AbstractHeapType::Exn),
        Heap::NoExn => unshared(AbstractHeapType::NoExn),
        Heap::Any => unshared(AbstractHeapType::Any),
        Heap::Eq => unshared(AbstractHeapType::Eq),
        Heap::I31 => unshared(AbstractHeapType::I31),
        Heap::Struct => unshared(AbstractHeapType::Struct),
        Heap::Array => unshared(AbstractHeapType::Array),
        Heap::None => unshared(AbstractHeapType::None),
        Heap::Signature(ty) | Heap::Aggregate(ty) => HeapType::Concrete(indices.types.of(ty)),
    };
    RefType { nullable, heap_type }
}

/// `constant` must be no `i31`.
pub fn constant(constant: Const, indices: &Indices) -> Instruction<'static> {
    match constant.ty() {
        Type::I32 => Instruction::I32Const(constant.signed() as i32),
        Type::I64 => Instruction::I64Const(constant.signed()),
        Type::F32 => Instruction::F32Const(Ieee32::new(constant.unsigned() as u32)),
        Type::F64 => Instruction::F64Const(Ieee64::new(constant.unsigned())),
        Type::V128 => Instruction::V128Const(constant.bits() as i128),
        ty => match Literal::of(constant) {
            Some(Literal::Global(global)) => Instruction::GlobalGet(indices.globals.of(global)),
            Some(Literal::Func(func)) => Instruction::RefFunc(indices.funcs.of(func)),
            None => Instruction::RefNull(reference_type(ty, indices).heap_type),
        },
    }
}

/// Writes the code for `instr`, which is one instruction unless it pushes an `i31`.
pub fn write(instr: Instr, context: &Context, mut write: impl FnMut(Instruction<'static>)) {
    if let Instr::Const(value) = instr
        && Literal::of(value).is_none()
        && let Some(int) = value.as_i31()
    {
        write(Instruction::I32Const(int));
        write(Instruction::RefI31);
        if value.ty().top() == Type::ExternRef {
            write(Instruction::ExternConvertAny);
        }
    } else {
        write(single(instr, context));
    }
}

fn single(instr: Instr, context: &Context) -> Instruction<'static> {
    let indices = &context.indices;
    match instr {
        Instr::Get(local) => Instruction::LocalGet(local.as_u32()),
        Instr::Set(local) => Instruction::LocalSet(local.as_u32()),
        Instr::Tee(local) => Instruction::LocalTee(local.as_u32()),
        Instr::Trap(_) => Instruction::Unreachable,
        Instr::Drop => Instruction::Drop,
        Instr::Const(value) if let Some(&global) = context.globals.pool.get(&value) => {
            Instruction::GlobalGet(indices.globals.of(global))
        }
        Instr::Const(value) => constant(value, indices),
        Instr::IsZero(Type::I32) => Instruction::I32Eqz,
        Instr::IsZero(_) => Instruction::I64Eqz,
        Instr::Shuffle(lanes) => Instruction::I8x16Shuffle(lanes.bits().to_le_bytes()),
        Instr::Op { op: Op::Gc(gc), pops, .. } => {
            gc_operators::instruction(gc, pops, context.module, indices)
        }
        Instr::Op { op, ty, .. } => operation(op, ty, indices),
        // Only `emit` knows the label.
        Instr::Rethrow(_) => Instruction::Rethrow(0),
        Instr::TailCall { op, .. } => match operation(op, None, indices) {
            Instruction::Call(func) => Instruction::ReturnCall(func),
            Instruction::CallIndirect { type_index, table_index } => {
                Instruction::ReturnCallIndirect { type_index, table_index }
            }
            Instruction::CallRef(ty) => Instruction::ReturnCallRef(ty),
            other => unreachable!("{other:?} is no call"),
        },
    }
}

/// The one instruction that does the work of these two, if there is any.
pub fn pair(first: Instr, second: Instr, context: &Context) -> Option<Instruction<'static>> {
    match (first, second) {
        (Instr::Set(set), Instr::Get(get)) if set == get => Some(Instruction::LocalTee(set.as_u32())),
        (Instr::Op { ty: Some(ty), .. }, Instr::Op { op: Op::RefAsNonNull, .. }) if ty.excludes_null() => {
            Some(single(first, context))
        }
        (Instr::Op { op: first, .. }, Instr::Op { op: second, .. }) => vector_access(first, second),
        _ => None,
    }
}

/// The access to memory that also splats or extends what it loads, or extracts the lane that it stores.
fn vector_access(first: Op, second: Op) -> Option<Instruction<'static>> {
    use Instruction::*;
    Some(match (first, second) {
        (Op::Load(access), Op::Prim(prim)) => match (access.bytes, prim) {
            (1, Prim::I8x16Splat) => V128Load8Splat(memarg(access)),
            (2, Prim::I16x8Splat) => V128Load16Splat(memarg(access)),
            (4, Prim::I32x4Splat | Prim::F32x4Splat) => V128Load32Splat(memarg(access)),
            (8, Prim::I64x2Splat | Prim::F64x2Splat) => V128Load64Splat(memarg(access)),
            (8, Prim::I16x8ExtendLowI8x16S) => V128Load8x8S(memarg(access)),
            (8, Prim::I16x8ExtendLowI8x16U) => V128Load8x8U(memarg(access)),
            (8, Prim::I32x4ExtendLowI16x8S) => V128Load16x4S(memarg(access)),
            (8, Prim::I32x4ExtendLowI16x8U) => V128Load16x4U(memarg(access)),
            (8, Prim::I64x2ExtendLowI32x4S) => V128Load32x2S(memarg(access)),
            (8, Prim::I64x2ExtendLowI32x4U) => V128Load32x2U(memarg(access)),
            _ => return None,
        },
        (Op::ExtractLane { shape, lane, .. }, Op::Store(access)) => match (shape.lane_bits(), access.bytes) {
            (8, 1) => V128Store8Lane { memarg: memarg(access), lane },
            (16, 2) => V128Store16Lane { memarg: memarg(access), lane },
            (32, 4) => V128Store32Lane { memarg: memarg(access), lane },
            (64, 8) => V128Store64Lane { memarg: memarg(access), lane },
            _ => return None,
        },
        _ => return None,
    })
}

fn operation(op: Op, ty: Option<Type>, indices: &Indices) -> Instruction<'static> {
    use Instruction::*;
    use Shape::{F32x4, I8x16, I16x8, I32x4, I64x2};
    let ty = || ty.expect("the operation has a type");
    match op {
        Op::Param | Op::Const(_) | Op::Result(_) | Op::Shuffle => unreachable!("{op:?} is never selected"),
        Op::Tail | Op::Caught | Op::Payload(..) | Op::Exception => unreachable!("`catches` replaces {op:?}"),
        Op::Throw(tag) => Throw(tag.as_u32()),
        Op::ThrowRef => ThrowRef,
        Op::Prim(prim) => prim.encode(),
        Op::Select if ty().is_reference() => TypedSelect(value_type(ty(), indices)),
        Op::Select => Select,
        Op::MulHigh { .. } => unreachable!("it has become a wide product"),
        Op::Avx(_) | Op::Count(_) | Op::Sample(_) => unreachable!("{op:?} is only for machine code"),
        Op::Wide(Wide::Add) => I64Add128,
        Op::Wide(Wide::Sub) => I64Sub128,
        Op::Wide(Wide::MulS) => I64MulWideS,
        Op::Wide(Wide::MulU) => I64MulWideU,
        Op::ExtractLane { shape, lane, signed } => match (shape, signed) {
            (I8x16, true) => I8x16ExtractLaneS(lane),
            (I8x16, false) => I8x16ExtractLaneU(lane),
            (I16x8, true) => I16x8ExtractLaneS(lane),
            (I16x8, false) => I16x8ExtractLaneU(lane),
            (I32x4, _) => I32x4ExtractLane(lane),
            (I64x2, _) => I64x2ExtractLane(lane),
            (F32x4, _) => F32x4ExtractLane(lane),
            _ => F64x2ExtractLane(lane),
        },
        Op::ReplaceLane { shape, lane } => match shape {
            I8x16 => I8x16ReplaceLane(lane),
            I16x8 => I16x8ReplaceLane(lane),
            I32x4 => I32x4ReplaceLane(lane),
            I64x2 => I64x2ReplaceLane(lane),
            F32x4 => F32x4ReplaceLane(lane),
            _ => F64x2ReplaceLane(lane),
        },
        Op::Load(access) => load(access, ty())(memarg(access)),
        Op::Store(access) => store(access, ty()),
        Op::Atomic(atomic, access) => atomic.encode(memarg(access)),
        Op::Fence => AtomicFence(wasm_encoder::Ordering::SeqCst),
        Op::MemorySize(memory) => MemorySize(memory.as_u32()),
        Op::MemoryGrow(memory) => MemoryGrow(memory.as_u32()),
        Op::MemoryFill(memory) => MemoryFill(memory.as_u32()),
        Op::MemoryCopy { to, from } => MemoryCopy { src_mem: from.as_u32(), dst_mem: to.as_u32() },
        Op::MemoryInit(memory, data) => MemoryInit { mem: memory.as_u32(), data_index: data.as_u32() },
        Op::DataDrop(data) => DataDrop(data.as_u32()),
        Op::GlobalGet(global) => GlobalGet(indices.globals.of(global)),
        Op::GlobalSet(global) => GlobalSet(indices.globals.of(global)),
        Op::RefFunc(func) => RefFunc(indices.funcs.of(func)),
        Op::RefIsNull => RefIsNull,
        Op::RefAsNonNull => RefAsNonNull,
        Op::TableGet(table) => TableGet(table.as_u32()),
        Op::TableSet(table) => TableSet(table.as_u32()),
        Op::TableSize(table) => TableSize(table.as_u32()),
        Op::TableGrow(table) => TableGrow(table.as_u32()),
        Op::TableFill(table) => TableFill(table.as_u32()),
        Op::TableCopy { to, from } => TableCopy { src_table: from.as_u32(), dst_table: to.as_u32() },
        Op::TableInit(table, elem) => TableInit { elem_index: elem.as_u32(), table: table.as_u32() },
        Op::ElemDrop(elem) => ElemDrop(elem.as_u32()),
        Op::Call(func) => Call(indices.funcs.of(func)),
        Op::Gc(_) => unreachable!("`gc_operators` has {op:?}"),
        Op::CallRef(ty) => CallRef(indices.types.of(ty)),
        Op::CallIndirect(table, ty) => {
            CallIndirect { type_index: indices.types.of(ty), table_index: table.as_u32() }
        }
    }
}

/// The IR keeps no alignment hints, which have no meaning, so each access gets the natural one.
fn memarg(access: Access) -> MemArg {
    let Access { offset, memory, bytes, .. } = access;
    MemArg { offset, align: bytes.ilog2(), target: MemArgTarget::Memory(memory.as_u32()), ordering: None }
}

fn load(access: Access, ty: Type) -> fn(MemArg) -> Instruction<'static> {
    use Instruction::*;
    match (ty, access.bytes, access.signed) {
        (Type::I32, 1, true) => I32Load8S,
        (Type::I32, 1, false) => I32Load8U,
        (Type::I32, 2, true) => I32Load16S,
        (Type::I32, 2, false) => I32Load16U,
        (Type::I32, 4, _) => I32Load,
        (Type::I64, 1, true) => I64Load8S,
        (Type::I64, 1, false) => I64Load8U,
        (Type::I64, 2, true) => I64Load16S,
        (Type::I64, 2, false) => I64Load16U,
        (Type::I64, 4, true) => I64Load32S,
        (Type::I64, 4, false) => I64Load32U,
        (Type::I64, 8, _) => I64Load,
        (Type::F32, 4, _) => F32Load,
        (Type::F64, 8, _) => F64Load,
        (Type::V128, 4, _) => V128Load32Zero,
        (Type::V128, 8, _) => V128Load64Zero,
        (Type::V128, 16, _) => V128Load,
        _ => unreachable!("no load of {ty} is {access:?}"),
    }
}

fn store(access: Access, ty: Type) -> Instruction<'static> {
    use Instruction::*;
    let memarg = memarg(access);
    match (ty, access.bytes) {
        (Type::I32, 1) => I32Store8(memarg),
        (Type::I32, 2) => I32Store16(memarg),
        (Type::I32, 4) => I32Store(memarg),
        (Type::I64, 1) => I64Store8(memarg),
        (Type::I64, 2) => I64Store16(memarg),
        (Type::I64, 4) => I64Store32(memarg),
        (Type::I64, 8) => I64Store(memarg),
        (Type::F32, 4) => F32Store(memarg),
        (Type::F64, 8) => F64Store(memarg),
        (Type::V128, 4) => V128Store32Lane { memarg, lane: 0 },
        (Type::V128, 8) => V128Store64Lane { memarg, lane: 0 },
        (Type::V128, 16) => V128Store(memarg),
        _ => unreachable!("no store of {ty} is {access:?}"),
    }
}
