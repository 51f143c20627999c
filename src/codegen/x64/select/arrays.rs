//! Arrays. Each access reads the length first, which faults if the array is null.

use std::mem::offset_of;

use super::Selector;
use super::draft::op;
use super::objects::Bytes;
use crate::codegen::data::Record;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Class, Mem, POINTER_SHIFT};
use crate::codegen::mir::VReg;
use crate::ir::{Field, Member, Type, TypeId, Value};
use crate::runtime::abi::{Helper, Segment, Trap};
use crate::runtime::object::{ELEMENTS_OFFSET, GRANULE, LENGTH_OFFSET};

/// The greatest constant index or length that goes into an instruction, with room to scale it.
const MAX_IMMEDIATE: i64 = 1 << 24;

fn length_of(array: VReg) -> Mem<VReg> {
    Mem::at(array, 0).plus(LENGTH_OFFSET)
}

fn elements_of(array: VReg) -> Mem<VReg> {
    Mem::at(array, 0).plus(ELEMENTS_OFFSET)
}

impl Selector<'_> {
    fn small_constant(&self, value: Value) -> Option<usize> {
        self.function.int(value).filter(|int| (0..=MAX_IMMEDIATE).contains(int)).map(|int| int as usize)
    }

    fn allocate_array(&mut self, ty: TypeId, len: Value) -> VReg {
        if let Some(len) = self.small_constant(len) {
            return self.allocate_array_of(ty, len);
        }
        let (element, len) = (self.module.types.element(ty), self.reg(len));
        let contents = self.bytes_of(element, len);
        let padded = op(LEA.wide()).rm(elements_of(contents).plus(GRANULE - 1)).gpr(self);
        let bytes = self.with_constant(Alu::And, Size::B64, padded, -(GRANULE as i64));
        let array = self.allocate(ty, Bytes::In(bytes));
        self.store_to(length_of(array), len, 32);
        array
    }

    fn allocate_array_of(&mut self, ty: TypeId, len: usize) -> VReg {
        let contents = len * usize::from(self.module.types.element(ty).bytes);
        let array =
            self.allocate(ty, Bytes::Constant((ELEMENTS_OFFSET + contents).next_multiple_of(GRANULE) as u32));
        self.store_constant(length_of(array), len as u128, 32);
        array
    }

    /// The room that `count` elements take.
    fn bytes_of(&mut self, element: Field, count: VReg) -> VReg {
        self.shift_by(SHL_IMM, Size::B64, count, element.bytes.ilog2())
    }

    pub(super) fn array_new(&mut self, ty: TypeId, value: Value, len: Value) -> VReg {
        let array = self.allocate_array(ty, len);
        if !self.is_zero(value) {
            let start = op(LEA.wide()).rm(elements_of(array)).gpr(self);
            self.fill_elements(self.module.types.element(ty), start, value, len);
        }
        array
    }

    pub(super) fn array_new_fixed(&mut self, ty: TypeId, values: &[Value]) -> VReg {
        let (element, array) = (self.module.types.element(ty), self.allocate_array_of(ty, values.len()));
        for (index, &value) in values.iter().enumerate() {
            self.initialize_field(
                elements_of(array).plus(index * usize::from(element.bytes)),
                element,
                value,
            );
        }
        array
    }

    /// `array.new_data` and `array.new_elem`
    pub(super) fn array_new_from(&mut self, ty: TypeId, segment: Record, args: &[Value]) -> VReg {
        let &[offset, len] = args else { unreachable!("it takes an offset and a length") };
        let (source, bytes) = self.checked_segment(self.module.types.element(ty), segment, offset, len);
        let array = self.allocate_array(ty, len);
        let start = op(LEA.wide()).rm(elements_of(array)).gpr(self);
        self.call_bulk_helper(Helper::Copy, &[start, source, bytes]);
        array
    }

    pub(super) fn array_len(&mut self, array: Value) -> VReg {
        op(MOV).rm(length_of(self.reg(array))).gpr(self)
    }

    pub(super) fn array_get(&mut self, member: Member, array: Value, index: Value) -> VReg {
        let array = self.reg(array);
        let place = self.checked_element(member, array, index);
        self.load_field(place, member)
    }

    pub(super) fn array_set(&mut self, member: Member, args: &[Value]) {
        let &[array, index, value] = args else { unreachable!("array.set has three operands") };
        let (element, array) = (member.field(&self.module.types), self.reg(array));
        let place = self.checked_element(member, array, index);
        self.write_barrier(array, element, Some(value));
        self.store_field(place, element, value);
    }

    pub(super) fn array_fill(&mut self, ty: TypeId, args: &[Value]) {
        let &[array, index, value, count] = args else { unreachable!("array.fill has four operands") };
        let (element, len) = (self.module.types.element(ty), self.array_len(array));
        let start = self.checked_elements(element, array, len, index, count);
        let array = self.reg(array);
        self.write_barrier(array, element, Some(value));
        self.fill_elements(element, start, value, count);
    }

    pub(super) fn array_copy(&mut self, ty: TypeId, args: &[Value]) {
        let &[to, to_index, from, from_index, count] = args else {
            unreachable!("array.copy has five operands")
        };
        let element = self.module.types.element(ty);
        // Either array's being null comes before either's being too short.
        let (to_len, from_len) = (self.array_len(to), self.array_len(from));
        let destination = self.checked_elements(element, to, to_len, to_index, count);
        let source = self.checked_elements(element, from, from_len, from_index, count);
        let (to, count) = (self.reg(to), self.reg(count));
        self.write_barrier(to, element, None);
        let bytes = self.bytes_of(element, count);
        self.call_bulk_helper(Helper::Copy, &[destination, source, bytes]);
    }

    /// `array.init_data` and `array.init_elem`
    pub(super) fn array_init(&mut self, ty: TypeId, segment: Record, args: &[Value]) {
        let &[array, index, offset, count] = args else { unreachable!("it has four operands") };
        let (element, len) = (self.module.types.element(ty), self.array_len(array));
        let destination = self.checked_elements(element, array, len, index, count);
        let (source, bytes) = self.checked_segment(element, segment, offset, count);
        let array = self.reg(array);
        self.write_barrier(array, element, None);
        self.call_bulk_helper(Helper::Copy, &[destination, source, bytes]);
    }

    /// The place of an element, once it is known to lie within `array`.
    fn checked_element(&mut self, member: Member, array: VReg, index: Value) -> Mem<VReg> {
        let element = member.field(&self.module.types);
        if let Some(index) = self.small_constant(index) {
            op(Alu::Cmp.imm()).rm(length_of(array)).imm(index as i32).run(self);
            self.trap_if(Cc::BelowOrEqual, Trap::ArrayOutOfBounds);
            return elements_of(array).plus(index * usize::from(element.bytes));
        }
        let index = self.reg(index);
        op(Alu::Cmp.to_reg()).reg(index).rm(length_of(array)).run(self);
        self.trap_if(Cc::AboveOrEqual, Trap::ArrayOutOfBounds);
        self.element_place(element, array, index)
    }

    fn element_place(&mut self, element: Field, array: VReg, index: VReg) -> Mem<VReg> {
        let shift = element.bytes.ilog2() as u8;
        if shift <= POINTER_SHIFT {
            return Mem::indexed(array, index, shift).plus(ELEMENTS_OFFSET);
        }
        Mem::indexed(array, self.bytes_of(element, index), 0).plus(ELEMENTS_OFFSET)
    }

    /// A pointer to the element at `index`, once `count` from there are known to lie within the array's `len`.
    fn checked_elements(
        &mut self,
        element: Field,
        array: Value,
        len: VReg,
        index: Value,
        count: Value,
    ) -> VReg {
        let (array, index) = (self.reg(array), self.reg(index));
        let end = op(LEA.wide()).rm(Mem::indexed(index, self.reg(count), 0)).gpr(self);
        op(Alu::Cmp.to_reg().wide()).reg(end).rm(len).run(self);
        self.trap_if(Cc::Above, Trap::ArrayOutOfBounds);
        op(LEA.wide()).rm(self.element_place(element, array, index)).gpr(self)
    }

    /// A pointer to `offset` in a segment and the size of `count` elements, once they are known to lie within it. An
    /// element segment is measured in references, and a data segment in bytes.
    fn checked_segment(
        &mut self,
        element: Field,
        segment: Record,
        offset: Value,
        count: Value,
    ) -> (VReg, VReg) {
        let (offset, count) = (self.reg(offset), self.reg(count));
        let bytes = self.bytes_of(element, count);
        let (items, shift, trap) = if element.ty.is_reference() {
            (count, POINTER_SHIFT, Trap::TableOutOfBounds)
        } else {
            (bytes, 0, Trap::MemoryOutOfBounds)
        };
        let end = op(LEA.wide()).rm(Mem::indexed(offset, items, 0)).gpr(self);
        op(Alu::Cmp.to_reg().wide())
            .reg(end)
            .rm(self.record(segment).plus(offset_of!(Segment, len)))
            .run(self);
        self.trap_if(Cc::Above, trap);
        let base = op(MOV.wide()).rm(self.record(segment).plus(offset_of!(Segment, base))).gpr(self);
        (op(LEA.wide()).rm(Mem::indexed(base, offset, shift)).gpr(self), bytes)
    }

    fn fill_elements(&mut self, element: Field, start: VReg, value: Value, count: Value) {
        let count = self.reg(count);
        let bytes = self.bytes_of(element, count);
        if self.is_zero(value) {
            let zero = self.moved_constant(Class::Gpr, 0);
            return self.call_bulk_helper(Helper::Fill, &[start, zero, bytes]);
        }
        let value = self.reg(value);
        let (low, high) = match element.ty {
            _ if element.bytes == 1 => return self.call_bulk_helper(Helper::Fill, &[start, value, bytes]),
            Type::F32 | Type::F64 | Type::V128 => {
                let low = op(VMOVD_FROM_XMM.wide()).reg(value).gpr(self);
                (low, op(VPEXTRD.wide()).reg(value).imm(1).gpr(self))
            }
            _ => (value, self.moved_constant(Class::Gpr, 0)),
        };
        let width = self.moved_constant(Class::Gpr, element.bytes.into());
        self.call_helper(Helper::Repeat, &[start, bytes, width, low, high]);
    }
}
