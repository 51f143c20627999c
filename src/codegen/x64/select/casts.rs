//! Tests and casts of references. Each does only the checks that the operand's known type leaves open.
//!
//! A test is straight-line code that ends in the flags. Where the reference may be null or tagged, and so has no
//! header to load, a constant stands in for the header: one that passes the test, or one that fails it.

use std::mem::offset_of;

use super::Selector;
use super::draft::{op, tied};
use crate::codegen::data::Subtypes;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Class, Mem};
use crate::codegen::mir::{Field, Kind, Operand, Role, VReg};
use crate::ir::{Cast, Heap, Reference, TypeId, Value};
use crate::runtime::abi::{FuncRef, Trap};
use crate::runtime::execution::Execution;
use crate::runtime::object::{HOST_TAG, I31_TAG, TAG_MASK, TYPE_SHIFT, flags};

/// It has no flags, and the number of no type.
const FAILING_HEADER: u32 = 0;

impl Selector<'_> {
    pub(super) fn cast(&mut self, cast: Cast, reference: Value) -> VReg {
        let (mut from, to, reference) = (cast.from(), cast.to(), self.reg(reference));
        if from.nullable && !to.nullable {
            self.trap_if_zero(reference, Trap::CastFailure);
            from.nullable = false;
        }
        if !self.module.types.is_within(from.heap, to.heap) {
            let succeeds = self.test_type(reference, from, to);
            self.trap_if(succeeds.negated(), Trap::CastFailure);
        }
        reference
    }

    /// Sets the flags, and returns the condition that holds if `reference`, which is a `from`, is a `to`.
    pub(super) fn test_type(&mut self, reference: VReg, from: Reference, to: Reference) -> Cc {
        let types = &self.module.types;
        let all_pass = types.is_within(from.heap, to.heap);
        if all_pass || !types.overlap(from.heap, to.heap) {
            // Only null can differ from the rest.
            let null_differs = from.nullable && all_pass != to.nullable;
            let test = if null_differs { TEST } else { Alu::Cmp.to_reg() };
            op(test.wide()).reg(reference).rm(reference).run(self);
            return if all_pass == null_differs { Cc::NotEqual } else { Cc::Equal };
        }
        match to.heap {
            Heap::I31 => {
                let mut word = reference;
                if from.nullable && to.nullable {
                    word = self.replace_null(reference, reference, I31_TAG);
                }
                op(TEST_IMM.sized(Size::B8)).rm(word).imm(I31_TAG as i32).run(self);
                Cc::NotEqual
            }
            Heap::Eq => {
                let mut tag = self.with_constant(Alu::And, Size::B32, reference, TAG_MASK.into());
                if from.nullable && !to.nullable {
                    tag = self.replace_null(reference, tag, HOST_TAG);
                }
                op(Alu::Cmp.imm()).rm(tag).imm(HOST_TAG as i32).run(self);
                Cc::NotEqual
            }
            Heap::Struct | Heap::Array => {
                let flag = if to.heap == Heap::Struct { flags::STRUCT } else { flags::ARRAY };
                let header = self.header(reference, 0, from, if to.nullable { flag } else { FAILING_HEADER });
                op(TEST_IMM.sized(Size::B8)).rm(header).imm(flag as i32).run(self);
                Cc::NotEqual
            }
            Heap::Aggregate(ty) => {
                let of_null =
                    if to.nullable { self.layout.type_numbers.header(types, ty) } else { FAILING_HEADER };
                let header = self.header(reference, 0, from, of_null);
                self.test_number(header, TYPE_SHIFT, ty)
            }
            Heap::Signature(ty) => {
                let of_null = if to.nullable { self.layout.type_numbers.of(ty) } else { FAILING_HEADER };
                let number = self.header(reference, offset_of!(FuncRef, type_number), from, of_null);
                self.test_number(number, 0, ty)
            }
            heap => unreachable!("{heap:?} is a top or a bottom"),
        }
    }

    /// `value`, or `constant` if `reference` is null.
    fn replace_null(&mut self, reference: VReg, value: VReg, constant: u32) -> VReg {
        let constant = self.constant(Class::Gpr, constant.into());
        op(TEST.wide()).reg(reference).rm(reference).run(self);
        tied(CMOV.when(Cc::NotEqual), constant, value).gpr(self)
    }

    /// The 32 bits at `offset` in what `reference` points at. They are `of_null` if it is null, and fail every test
    /// if it is tagged.
    fn header(&mut self, reference: VReg, offset: usize, from: Reference, of_null: u32) -> VReg {
        let may_be_tagged = matches!(from.heap, Heap::Any | Heap::Eq);
        if !may_be_tagged && !from.nullable {
            return op(MOV).rm(Mem::at(reference, 0).plus(offset)).gpr(self);
        }
        let mut otherwise =
            self.constant(Class::Gpr, if may_be_tagged { FAILING_HEADER } else { of_null }.into());
        let is_no_pointer = if !may_be_tagged {
            op(TEST.wide()).reg(reference).rm(reference).run(self);
            Cc::Equal
        } else if !from.nullable {
            op(TEST_IMM.sized(Size::B8)).rm(reference).imm(TAG_MASK as i32).run(self);
            Cc::NotEqual
        } else {
            if of_null != FAILING_HEADER {
                otherwise = self.replace_null(reference, otherwise, of_null);
            }
            // A pointer's lowest set bit is above the tags, and null has none.
            let lowest = op(BLSI.wide()).rm(reference).defining(self, Class::Gpr, Field::Vvvv);
            op(Alu::Cmp.imm().wide()).rm(lowest).imm(TAG_MASK as i32).run(self);
            Cc::BelowOrEqual
        };
        let header = self.temporary(Class::Gpr);
        let operands = [
            Operand { vreg: otherwise, role: Role::Use { spillable: true, late: false }, field: Field::Tied },
            Operand { vreg: reference, role: Role::Use { spillable: false, late: true }, field: Field::Base },
            Operand { vreg: header, role: Role::Def, field: Field::Reg },
        ];
        self.push(Kind::LoadUnless { cc: is_no_pointer, offset: offset as i32 }, operands);
        header
    }

    /// Tests whether `word >> shift` is the number of `ty` or of a subtype.
    pub(super) fn test_number(&mut self, word: VReg, shift: u32, ty: TypeId) -> Cc {
        let number = self.layout.type_numbers.of(ty);
        match self.layout.type_numbers.subtypes(ty) {
            Subtypes::Consecutive(count) => {
                let position = self.with_constant(Alu::Sub, Size::B32, word, (number << shift).into());
                op(Alu::Cmp.imm()).rm(position).imm((count << shift) as i32).run(self);
                Cc::Below
            }
            Subtypes::InTable => {
                let header = self.shift_by(SHL_IMM, Size::B32, word, TYPE_SHIFT - shift);
                let row = self.with_constant(Alu::And, Size::B32, header, -1 << TYPE_SHIFT);
                let execution = self.word_at(self.layout.execution());
                let table = op(MOV.wide()).rm(Mem::at(execution, 0).plus(Execution::SUPERTYPES)).gpr(self);
                let column = self.module.types.depth(ty) as usize * size_of::<u32>();
                op(Alu::Cmp.imm()).rm(Mem::indexed(table, row, 0).plus(column)).imm(number as i32).run(self);
                Cc::Equal
            }
        }
    }
}
