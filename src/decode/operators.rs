//! Decoding the operators that neither transfer control nor touch locals.

use wasmparser::{MemArg, MemArgTarget, Operator};

use super::context::Context;
use crate::ir::*;

/// How an operator is put in terms of the IR's.
pub enum Decoded {
    Const(Const),
    /// One instruction, with how many operands it takes and the type of its result.
    Inst(Op, usize, Option<Type>),
    /// A comparison with zero.
    IsZero(Prim),
    /// A load of this type, and then a primitive on it.
    LoadThen(Access, Type, Prim),
    LoadLane(Access, Shape, u8),
    StoreLane(Access, Shape, u8),
    Shuffle(Const),
    /// A 128-bit addition or subtraction, by this operator on each half.
    WideSum(Prim),
    WideProduct {
        signed: bool,
    },
}

pub fn constant(context: &Context, operator: &Operator) -> Option<Const> {
    Some(match *operator {
        Operator::I32Const { value } => Const::int(Type::I32, value.into()),
        Operator::I64Const { value } => Const::int(Type::I64, value),
        Operator::F32Const { value } => Const::new(Type::F32, value.bits().into()),
        Operator::F64Const { value } => Const::new(Type::F64, value.bits().into()),
        Operator::V128Const { value } => Const::new(Type::V128, value.into()),
        Operator::RefNull { hty } => Const::zero(Type::from(context.heap(hty).or_null()).top()),
        _ => return None,
    })
}

/// The width of an access is its operator's natural alignment.
fn access(memarg: MemArg) -> Access {
    let MemArgTarget::Memory(memory) = memarg.target else { unreachable!("arrays do not validate") };
    Access {
        offset: memarg.offset,
        memory: MemoryId::from_u32(memory),
        bytes: 1 << memarg.max_align,
        signed: false,
    }
}

/// Every operator that validates and that this does not know belongs to garbage collection.
pub fn decode(context: &Context, operator: &Operator) -> Option<Decoded> {
    use Decoded::{Inst, LoadLane, LoadThen, StoreLane};
    use Operator::*;
    use Shape::{F32x4, F64x2, I8x16, I16x8, I32x4, I64x2};
    use Type::{F32, F64, I32, I64, V128};

    if let Some(prim) = Prim::decode(operator) {
        return Some(Inst(Op::Prim(prim), prim.args().len(), Some(prim.result().ty())));
    }
    let module = &context.module;
    let load = |memarg, ty| Inst(Op::Load(access(memarg)), 1, Some(ty));
    let load_signed = |memarg, ty| Inst(Op::Load(Access { signed: true, ..access(memarg) }), 1, Some(ty));
    let extract = |shape: Shape, lane, signed| {
        Inst(Op::ExtractLane { shape, lane, signed }, 1, Some(shape.lane_type()))
    };
    let replace = |shape, lane| Inst(Op::ReplaceLane { shape, lane }, 2, Some(V128));
    let memory = MemoryId::from_u32;
    let global = GlobalId::from_u32;
    let table_id = TableId::from_u32;
    let element = |table| module.tables[table_id(table)].element;
    let address = |mem| module.memories[memory(mem)].limits.index;
    let index = |table| module.tables[table_id(table)].limits.index;

    Some(match *operator {
        I64Add128 => Decoded::WideSum(Prim::I64Add),
        I64Sub128 => Decoded::WideSum(Prim::I64Sub),
        I64MulWideS => Decoded::WideProduct { signed: true },
        I64MulWideU => Decoded::WideProduct { signed: false },
        I32Eqz => Decoded::IsZero(Prim::I32Eq),
        I64Eqz => Decoded::IsZero(Prim::I64Eq),

        I32Load { memarg } | I32Load8U { memarg } | I32Load16U { memarg } => load(memarg, I32),
        I64Load { memarg } | I64Load8U { memarg } | I64Load16U { memarg } | I64Load32U { memarg } => {
            load(memarg, I64)
        }
        I32Load8S { memarg } | I32Load16S { memarg } => load_signed(memarg, I32),
        I64Load8S { memarg } | I64Load16S { memarg } | I64Load32S { memarg } => load_signed(memarg, I64),
        F32Load { memarg } => load(memarg, F32),
        F64Load { memarg } => load(memarg, F64),
        V128Load { memarg } | V128Load32Zero { memarg } | V128Load64Zero { memarg } => load(memarg, V128),
        V128Load8x8S { memarg } => LoadThen(access(memarg), V128, Prim::I16x8ExtendLowI8x16S),
        V128Load8x8U { memarg } => LoadThen(access(memarg), V128, Prim::I16x8ExtendLowI8x16U),
        V128Load16x4S { memarg } => LoadThen(access(memarg), V128, Prim::I32x4ExtendLowI16x8S),
        V128Load16x4U { memarg } => LoadThen(access(memarg), V128, Prim::I32x4ExtendLowI16x8U),
        V128Load32x2S { memarg } => LoadThen(access(memarg), V128, Prim::I64x2ExtendLowI32x4S),
        V128Load32x2U { memarg } => LoadThen(access(memarg), V128, Prim::I64x2ExtendLowI32x4U),
        V128Load8Splat { memarg } => LoadThen(access(memarg), I32, Prim::I8x16Splat),
        V128Load16Splat { memarg } => LoadThen(access(memarg), I32, Prim::I16x8Splat),
        V128Load32Splat { memarg } => LoadThen(access(memarg), I32, Prim::I32x4Splat),
        V128Load64Splat { memarg } => LoadThen(access(memarg), I64, Prim::I64x2Splat),
        V128Load8Lane { memarg, lane } => LoadLane(access(memarg), I8x16, lane),
        V128Load16Lane { memarg, lane } => LoadLane(access(memarg), I16x8, lane),
        V128Load32Lane { memarg, lane } => LoadLane(access(memarg), I32x4, lane),
        V128Load64Lane { memarg, lane } => LoadLane(access(memarg), I64x2, lane),

        I32Store { memarg }
        | I32Store8 { memarg }
        | I32Store16 { memarg }
        | F32Store { memarg }
        | I64Store { memarg }
        | I64Store8 { memarg }
        | I64Store16 { memarg }
        | I64Store32 { memarg }
        | F64Store { memarg }
        | V128Store { memarg } => Inst(Op::Store(access(memarg)), 2, None),
        V128Store8Lane { memarg, lane } => StoreLane(access(memarg), I8x16, lane),
        V128Store16Lane { memarg, lane } => StoreLane(access(memarg), I16x8, lane),
        V128Store32Lane { memarg, lane } => StoreLane(access(memarg), I32x4, lane),
        V128Store64Lane { memarg, lane } => StoreLane(access(memarg), I64x2, lane),

        I8x16ExtractLaneS { lane } => extract(I8x16, lane, true),
        I8x16ExtractLaneU { lane } => extract(I8x16, lane, false),
        I16x8ExtractLaneS { lane } => extract(I16x8, lane, true),
        I16x8ExtractLaneU { lane } => extract(I16x8, lane, false),
        I32x4ExtractLane { lane } => extract(I32x4, lane, false),
        I64x2ExtractLane { lane } => extract(I64x2, lane, false),
        F32x4ExtractLane { lane } => extract(F32x4, lane, false),
        F64x2ExtractLane { lane } => extract(F64x2, lane, false),
        I8x16ReplaceLane { lane } => replace(I8x16, lane),
        I16x8ReplaceLane { lane } => replace(I16x8, lane),
        I32x4ReplaceLane { lane } => replace(I32x4, lane),
        I64x2ReplaceLane { lane } => replace(I64x2, lane),
        F32x4ReplaceLane { lane } => replace(F32x4, lane),
        F64x2ReplaceLane { lane } => replace(F64x2, lane),
        I8x16Shuffle { lanes } => Decoded::Shuffle(Const::new(V128, u128::from_le_bytes(lanes))),

        MemorySize { mem } => Inst(Op::MemorySize(memory(mem)), 0, Some(address(mem))),
        MemoryGrow { mem } => Inst(Op::MemoryGrow(memory(mem)), 1, Some(address(mem))),
        MemoryFill { mem } => Inst(Op::MemoryFill(memory(mem)), 3, None),
        MemoryCopy { dst_mem, src_mem } => {
            Inst(Op::MemoryCopy { to: memory(dst_mem), from: memory(src_mem) }, 3, None)
        }
        MemoryInit { data_index, mem } => {
            Inst(Op::MemoryInit(memory(mem), DataId::from_u32(data_index)), 3, None)
        }
        DataDrop { data_index } => Inst(Op::DataDrop(DataId::from_u32(data_index)), 0, None),

        GlobalGet { global_index } => {
            Inst(Op::GlobalGet(global(global_index)), 0, Some(module.globals[global(global_index)].ty))
        }
        GlobalSet { global_index } => Inst(Op::GlobalSet(global(global_index)), 1, None),

        RefFunc { function_index } => {
            Inst(Op::RefFunc(FuncId::from_u32(function_index)), 0, Some(Type::FuncRef))
        }
        RefIsNull => Inst(Op::RefIsNull, 1, Some(I32)),
        TableGet { table } => Inst(Op::TableGet(table_id(table)), 1, Some(element(table))),
        TableSet { table } => Inst(Op::TableSet(table_id(table)), 2, None),
        TableSize { table } => Inst(Op::TableSize(table_id(table)), 0, Some(index(table))),
        TableGrow { table } => Inst(Op::TableGrow(table_id(table)), 2, Some(index(table))),
        TableFill { table } => Inst(Op::TableFill(table_id(table)), 3, None),
        TableCopy { dst_table, src_table } => {
            Inst(Op::TableCopy { to: table_id(dst_table), from: table_id(src_table) }, 3, None)
        }
        TableInit { elem_index, table } => {
            Inst(Op::TableInit(table_id(table), ElemId::from_u32(elem_index)), 3, None)
        }
        ElemDrop { elem_index } => Inst(Op::ElemDrop(ElemId::from_u32(elem_index)), 0, None),

        AtomicFence { .. } => Inst(Op::Fence, 0, None),
        _ if let Some((atomic, memarg)) = Atomic::decode(operator) => {
            let (operands, result) = atomic.types();
            Inst(Op::Atomic(atomic, access(memarg)), 1 + operands.len(), result)
        }

        _ => Decoded::Const(constant(context, operator)?),
    })
}
