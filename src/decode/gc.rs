//! Decoding the operators of garbage collection, apart from those that branch.

use wasmparser::Operator;

use super::context::Context;
use crate::ir::*;

/// An operator in terms of the IR's.
pub struct DecodedGc {
    pub gc: Gc,
    /// How many operands the IR's operator takes.
    pub arity: usize,
    /// The types of the zeros that are its first operands. The rest are on the stack.
    pub defaults: Vec<Type>,
}

impl Context {
    pub fn gc_operator(&self, operator: &Operator) -> Option<DecodedGc> {
        use Operator::*;
        let types = &self.module.types;
        let ty = |index| self.type_id(index);
        let member = |index, field: u32, signed| Member::new(types, ty(index), field as usize, signed);
        let cast = |to: Reference| Cast::new(types, to.heap.top().or_null(), to);
        let (data, elem) = (DataId::from_u32, ElemId::from_u32);

        let mut defaults = vec![];
        let gc = match *operator {
            StructNew { struct_type_index } => Gc::StructNew(ty(struct_type_index)),
            StructNewDefault { struct_type_index } => {
                defaults = types[ty(struct_type_index)].value_types();
                Gc::StructNew(ty(struct_type_index))
            }
            StructGet { struct_type_index, field_index } | StructGetU { struct_type_index, field_index } => {
                Gc::StructGet(member(struct_type_index, field_index, false))
            }
            StructGetS { struct_type_index, field_index } => {
                Gc::StructGet(member(struct_type_index, field_index, true))
            }
            StructSet { struct_type_index, field_index } => {
                Gc::StructSet(member(struct_type_index, field_index, false))
            }

            ArrayNew { array_type_index } => Gc::ArrayNew(ty(array_type_index)),
            ArrayNewDefault { array_type_index } => {
                defaults.push(types.element(ty(array_type_index)).ty);
                Gc::ArrayNew(ty(array_type_index))
            }
            ArrayNewFixed { array_type_index, array_size } => {
                let gc = Gc::ArrayNewFixed(ty(array_type_index));
                return Some(DecodedGc { gc, arity: array_size as usize, defaults });
            }
            ArrayNewData { array_type_index, array_data_index } => {
                Gc::ArrayNewData(ty(array_type_index), data(array_data_index))
            }
            ArrayNewElem { array_type_index, array_elem_index } => {
                Gc::ArrayNewElem(ty(array_type_index), elem(array_elem_index))
            }
            ArrayGet { array_type_index } | ArrayGetU { array_type_index } => {
                Gc::ArrayGet(member(array_type_index, 0, false))
            }
            ArrayGetS { array_type_index } => Gc::ArrayGet(member(array_type_index, 0, true)),
            ArraySet { array_type_index } => Gc::ArraySet(member(array_type_index, 0, false)),
            ArrayLen => Gc::ArrayLen { may_be_null: true },
            ArrayFill { array_type_index } => Gc::ArrayFill(ty(array_type_index)),
            ArrayCopy { array_type_index_dst, array_type_index_src } => {
                Gc::ArrayCopy { to: ty(array_type_index_dst), from: ty(array_type_index_src) }
            }
            ArrayInitData { array_type_index, array_data_index } => {
                Gc::ArrayInitData(ty(array_type_index), data(array_data_index))
            }
            ArrayInitElem { array_type_index, array_elem_index } => {
                Gc::ArrayInitElem(ty(array_type_index), elem(array_elem_index))
            }

            RefI31 => Gc::RefI31,
            I31GetS => Gc::I31Get { signed: true, may_be_null: true },
            I31GetU => Gc::I31Get { signed: false, may_be_null: true },
            RefEq => Gc::RefEq,
            RefTestNonNull { hty } => Gc::Test(cast(self.heap(hty).non_null())),
            RefTestNullable { hty } => Gc::Test(cast(self.heap(hty).or_null())),
            RefCastNonNull { hty } => Gc::Cast(cast(self.heap(hty).non_null())),
            RefCastNullable { hty } => Gc::Cast(cast(self.heap(hty).or_null())),
            AnyConvertExtern => Gc::AnyFromExtern,
            ExternConvertAny => Gc::ExternFromAny,
            _ => return None,
        };
        Some(DecodedGc { gc, arity: gc.operand_types(types, 0).len(), defaults })
    }
}
