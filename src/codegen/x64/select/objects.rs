//! Structs and `i31`s, allocation, and the write barrier. `runtime/object.rs` has the layout.
//!
//! An allocation moves the span's cursor down. The memory there is zero, so zeros need no stores. The collector
//! runs only where a span runs out, and finds references in the registers and on the stack by itself. For that, a
//! reference must point at the start of its object there, so no address within an object lives past an allocation.

use std::mem::offset_of;

use super::Selector;
use super::draft::{IN_REGISTER, op};
use crate::codegen::data::{FieldPlace, Glue, ObjectPlace, Record};
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Class, Mem, POINTER_SHIFT};
use crate::codegen::mir::{Field as Part, Kind, Operand, Role, VReg};
use crate::ir::{Field, Gc, Member, ObjectId, Op, TypeId, Value};
use crate::runtime::abi::Trap;
use crate::runtime::object::{I31_TAG, NULL_GUARD, Span, TYPE_SHIFT, flags};

/// The size of a new object.
#[derive(Clone, Copy)]
pub enum Bytes {
    Constant(u32),
    In(VReg),
}

impl Selector<'_> {
    /// Every operator of garbage collection has its arm here. Returns its result, if it has one.
    pub(super) fn gc(&mut self, inst: Value, gc: Gc, args: &[Value]) -> Option<VReg> {
        let layout = self.layout;
        match gc {
            Gc::Object(id) => return Some(self.object(id)),
            Gc::StructNew(ty) => return Some(self.struct_new(ty, args)),
            Gc::StructGet(member) => return Some(self.struct_get(member, args[0])),
            Gc::StructSet(member) => self.struct_set(member, args[0], args[1]),
            Gc::ArrayNew(ty) => return Some(self.array_new(ty, args[0], args[1])),
            Gc::ArrayNewFixed(ty) => return Some(self.array_new_fixed(ty, args)),
            Gc::ArrayNewData(ty, data) => return Some(self.array_new_from(ty, layout.datas[data], args)),
            Gc::ArrayNewElem(ty, elem) => return Some(self.array_new_from(ty, layout.elems[elem], args)),
            Gc::ArrayGet(member) => return Some(self.array_get(member, args[0], args[1])),
            Gc::ArraySet(member) => self.array_set(member, args),
            Gc::ArrayLen { .. } => return Some(self.array_len(args[0])),
            Gc::ArrayFill(ty) => self.array_fill(ty, args),
            Gc::ArrayCopy { to, .. } => self.array_copy(to, args),
            Gc::ArrayInitData(ty, data) => self.array_init(ty, layout.datas[data], args),
            Gc::ArrayInitElem(ty, elem) => self.array_init(ty, layout.elems[elem], args),
            Gc::RefI31 => {
                let value = self.low(args[0]);
                return Some(op(LEA).rm(Mem::indexed(value, value, 0).plus(I31_TAG as usize)).gpr(self));
            }
            Gc::I31Get { signed, may_be_null } => {
                let i31 =
                    if may_be_null { self.non_null(args[0], Trap::NullReference) } else { self.reg(args[0]) };
                return Some(self.shift_by(if signed { SAR_IMM } else { SHR_IMM }, Size::B32, i31, 1));
            }
            Gc::RefEq | Gc::Test(_) => return Some(self.boolean(inst)),
            Gc::Cast(cast) => return Some(self.cast(cast, args[0])),
            Gc::AnyFromExtern | Gc::ExternFromAny => return Some(self.reg(args[0])),
        }
        None
    }

    pub(super) fn object(&mut self, id: ObjectId) -> VReg {
        match self.layout.objects[id] {
            ObjectPlace::InImage(offset) => self.pointer(Record::Own(offset)),
            ObjectPlace::InGlobal(global) => self.word_at(self.layout.globals[global]),
        }
    }

    /// A new object that has its header, and zeros after it.
    pub(super) fn allocate(&mut self, ty: TypeId, bytes: Bytes) -> VReg {
        let span = self.record(self.layout.span.expect("a program that allocates has a span"));
        let cursor = span.plus(offset_of!(Span, cursor));
        let end = op(MOV.wide()).rm(cursor).gpr(self);
        let start = match bytes {
            Bytes::Constant(bytes) => self.with_constant(Alu::Sub, Size::B64, end, bytes.into()),
            Bytes::In(bytes) => op(Alu::Sub.to_reg().wide()).tied(end).rm(bytes).gpr(self),
        };
        self.store_to(cursor, start, 64);
        op(Alu::Cmp.to_reg().wide()).reg(start).rm(span.plus(offset_of!(Span, limit))).run(self);

        let object = self.temporary(Class::Gpr);
        let mut operands = vec![
            Operand { vreg: start, role: Role::Use { spillable: true, late: false }, field: Part::Tied },
            Operand { vreg: object, role: Role::Def, field: Part::Reg },
        ];
        let mut constant = 0;
        match bytes {
            Bytes::Constant(bytes) => constant = bytes,
            Bytes::In(vreg) => {
                operands.insert(
                    1,
                    Operand { vreg, role: Role::Use { spillable: true, late: true }, field: Part::Rm },
                );
            }
        }
        // The comparison is signed, since the cursor may have gone below zero.
        let routine = self.layout.glue(Glue::Refill);
        self.push(Kind::SlowPathIf { cc: Cc::Less, routine, constant }, operands);

        let header = self.layout.type_numbers.header(&self.module.types, ty);
        self.store_constant(Mem::at(object, 0), header.into(), 32);
        object
    }

    /// Comes before a store of `value`, or of anything if there is none, in a `field` of `object`.
    pub(super) fn write_barrier(&mut self, object: VReg, field: Field, value: Option<Value>) {
        if !field.ty.is_traced() || value.is_some_and(|value| self.is_outside_heap(value)) {
            return;
        }
        op(TEST_IMM.sized(Size::B8)).rm(Mem::at(object, 0)).imm(flags::WATCHED as i32).run(self);
        let slow_path =
            Kind::SlowPathIf { cc: Cc::NotEqual, routine: self.layout.glue(Glue::Remember), constant: 0 };
        self.push(slow_path, [Operand { vreg: object, role: IN_REGISTER, field: Part::Reg }]);
    }

    fn is_outside_heap(&self, reference: Value) -> bool {
        match self.function.op(reference) {
            Op::Const(_) | Op::Gc(Gc::RefI31) => true,
            Op::Gc(Gc::Object(id)) => matches!(self.layout.objects[id], ObjectPlace::InImage(_)),
            _ => false,
        }
    }

    pub(super) fn store_field(&mut self, place: Mem<VReg>, field: Field, value: Value) {
        let bits = u32::from(field.bytes) * 8;
        match self.function.constant(value) {
            Some(constant) => self.store_constant(place, constant.bits(), bits),
            None => {
                let value = self.low(value);
                self.store_to(place, value, bits);
            }
        }
    }

    /// As `store_field`, in an object that has just been allocated.
    pub(super) fn initialize_field(&mut self, place: Mem<VReg>, field: Field, value: Value) {
        if !self.is_zero(value) {
            self.store_field(place, field, value);
        }
    }

    pub(super) fn is_zero(&self, value: Value) -> bool {
        self.function.constant(value).is_some_and(|constant| constant.bits() == 0)
    }

    pub(super) fn load_field(&mut self, place: Mem<VReg>, member: Member) -> VReg {
        let field = member.field(&self.module.types);
        self.load_from(place, field.ty, u32::from(field.bytes) * 8, member.signed)
    }

    fn struct_new(&mut self, ty: TypeId, values: &[Value]) -> VReg {
        let types = &self.module.types;
        let object = self.allocate(ty, Bytes::Constant(self.layout.struct_bytes[ty]));
        for ((&field, &id), &value) in types[ty].fields().iter().zip(types.field_ids(ty)).zip(values) {
            if let FieldPlace::InObject(offset) = self.layout.fields[id] {
                self.initialize_field(Mem::at(object, offset as i32), field, value);
            }
        }
        object
    }

    /// The place of a field, if it has one. An access there traps if the object is null.
    fn field_place(&mut self, member: Member, object: Value) -> Option<Mem<VReg>> {
        let place = self.layout.fields[member.field_id(&self.module.types)];
        let would_fault = match place {
            FieldPlace::Nowhere => false,
            FieldPlace::InObject(offset) => (offset as usize) < NULL_GUARD,
            FieldPlace::ByType { .. } => true,
        };
        if member.may_be_null && !would_fault {
            self.non_null(object, Trap::NullReference);
        }
        match place {
            FieldPlace::Nowhere => None,
            FieldPlace::InObject(offset) => Some(Mem::at(self.reg(object), offset as i32)),
            FieldPlace::ByType { table, first_number } => {
                let header = op(MOV).rm(Mem::at(self.reg(object), 0)).gpr(self);
                let number = self.shift_by(SHR_IMM, Size::B32, header, TYPE_SHIFT);
                let entry = Mem::indexed(self.pointer(Record::Own(table)), number, POINTER_SHIFT);
                Some(Mem { displacement: -((first_number << POINTER_SHIFT) as i32), ..entry })
            }
        }
    }

    fn struct_get(&mut self, member: Member, object: Value) -> VReg {
        let place = self.field_place(member, object).expect("a field that is read has a place");
        self.load_field(place, member)
    }

    fn struct_set(&mut self, member: Member, object: Value, value: Value) {
        let Some(place) = self.field_place(member, object) else { return };
        let field = member.field(&self.module.types);
        self.write_barrier(place.base.expect("it is within the object"), field, Some(value));
        self.store_field(place, field, value);
    }
}
