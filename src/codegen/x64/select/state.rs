//! The operators on an instance's records: sizes, growth, tables, segments and function references.

use std::mem::offset_of;

use smallvec::SmallVec;

use super::draft::op;
use super::{Selector, size_of_type};
use crate::codegen::data::Record;
use crate::codegen::machine::asm::Mem;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::mir::VReg;
use crate::ir::{Family, Limits, MemoryId, Op, TableId, Value};
use crate::runtime::abi::{Helper, Memory, PAGE_SIZE, Ref, Segment, Table, ThreadHeader, Trap};

impl Selector<'_> {
    pub(super) fn memory_size(&mut self, memory: MemoryId) -> VReg {
        let bytes = op(MOV.wide()).rm(self.memory_len(memory)).gpr(self);
        self.shift_by(SHR_IMM, Size::B64, bytes, PAGE_SIZE.ilog2())
    }

    pub(super) fn memory_grow(&mut self, memory: MemoryId, args: &[Value]) -> VReg {
        let old_size = self.on_records(Helper::MemoryGrow, &[self.layout.memories[memory]], args);
        op(MOV.sized(size_of_type(self.module.memories[memory].limits.index))).rm(old_size).gpr(self)
    }

    pub(super) fn table_size(&mut self, table: TableId) -> VReg {
        op(MOV).rm(self.table_len(table)).gpr(self)
    }

    pub(super) fn table_grow(&mut self, table: TableId, args: &[Value]) -> VReg {
        let old_size = self.on_records(Helper::TableGrow, &[self.layout.tables[table].record], args);
        op(MOV.sized(size_of_type(self.module.tables[table].limits.index))).rm(old_size).gpr(self)
    }

    pub(super) fn table_get(&mut self, table: TableId, index: Value) -> VReg {
        let index = self.checked_index(table, index, Trap::TableOutOfBounds);
        op(MOV.wide()).rm(self.element(table, index)).gpr(self)
    }

    pub(super) fn table_set(&mut self, table: TableId, index: Value, reference: Value) {
        let index = self.checked_index(table, index, Trap::TableOutOfBounds);
        op(MOV_STORE.wide()).rm(self.element(table, index)).reg(self.reg(reference)).run(self);
    }

    /// The start of a record.
    pub(super) fn record(&mut self, record: Record) -> Mem<VReg> {
        match record {
            Record::Own(_) | Record::PerInstance(_) => self.layout.place(record),
            Record::Imported(_) => Mem::at(self.pointer(record), 0),
        }
    }

    pub(super) fn pointer(&mut self, record: Record) -> VReg {
        match record {
            Record::Own(_) => op(LEA.wide()).rm(self.record(record)).gpr(self),
            Record::PerInstance(offset) => {
                let start = self.word_at(Record::in_thread_header(offset_of!(ThreadHeader, this)));
                op(LEA.wide()).rm(Mem::at(start, offset.as_u32() as i32)).gpr(self)
            }
            Record::Imported(import) => self.word_at(Record::Own(self.layout.import(import))),
        }
    }

    /// The first word of a record.
    pub(super) fn word_at(&mut self, record: Record) -> VReg {
        op(MOV.wide()).rm(self.record(record)).gpr(self)
    }

    pub(super) fn memory_len(&mut self, memory: MemoryId) -> Mem<VReg> {
        self.record(self.layout.memories[memory]).plus(offset_of!(Memory, len))
    }

    /// The memory whose present size in bytes is the 64-bit `pages << shift`, if there is one.
    pub(super) fn memory_measured(&self, pages: Value, shift: Value) -> Option<MemoryId> {
        let (Family::ExtendU, &[pages]) = self.function.as_prim(pages)? else { return None };
        let Op::MemorySize(memory) = self.function.op(pages) else { return None };
        let is_in_bytes = self.function.int(shift)? == i64::from(PAGE_SIZE.ilog2());
        let cannot_have_grown = self.facts.epoch(pages) == self.epoch;
        if is_in_bytes && cannot_have_grown { Some(memory) } else { None }
    }

    fn table_len(&mut self, table: TableId) -> Mem<VReg> {
        self.record(self.layout.tables[table].record).plus(offset_of!(Table, len))
    }

    /// `index` in a register, once it is known to lie within `table`.
    pub(super) fn checked_index(&mut self, table: TableId, index: Value, trap: Trap) -> VReg {
        let (bound, index) = (self.facts.bound(index), self.reg(index));
        let Limits { min: initial_len, index: ty, .. } = self.module.tables[table].limits;
        if bound >= initial_len {
            match self.layout.tables[table].fixed_elements {
                Some(_) => {
                    op(Alu::Cmp.imm().sized(size_of_type(ty))).rm(index).imm(initial_len as i32).run(self)
                }
                None => op(Alu::Cmp.to_reg().sized(size_of_type(ty)))
                    .reg(index)
                    .rm(self.table_len(table))
                    .run(self),
            }
            self.trap_if(Cc::AboveOrEqual, trap);
        }
        index
    }

    pub(super) fn element(&mut self, table: TableId, index: VReg) -> Mem<VReg> {
        let place = self.layout.tables[table];
        let base = match place.fixed_elements {
            Some(elements) => self.pointer(elements),
            None => op(MOV.wide()).rm(self.record(place.record).plus(offset_of!(Table, base))).gpr(self),
        };
        Mem::indexed(base, index, size_of::<Ref>().ilog2() as u8)
    }

    pub(super) fn drop_segment(&mut self, segment: Record) {
        op(MOV_IMM.wide()).rm(self.record(segment).plus(offset_of!(Segment, len))).run(self);
    }

    /// Calls a helper with the addresses of `records`, and then `args`.
    fn on_records(&mut self, helper: Helper, records: &[Record], args: &[Value]) -> VReg {
        let mut vregs: SmallVec<[VReg; 5]> = records.iter().map(|&record| self.pointer(record)).collect();
        vregs.extend(args.iter().map(|&arg| self.moved(arg)));
        self.call_helper(helper, &vregs)
    }

    /// As `on_records`, for a helper that says whether its range was in bounds.
    pub(super) fn on_range(&mut self, helper: Helper, records: &[Record], args: &[Value]) {
        let in_bounds = self.on_records(helper, records, args);
        op(TEST.sized(Size::B8)).reg(in_bounds).rm(in_bounds).run(self);
        let trap =
            if helper == Helper::MemoryInit { Trap::MemoryOutOfBounds } else { Trap::TableOutOfBounds };
        self.trap_if(Cc::Equal, trap);
    }
}
