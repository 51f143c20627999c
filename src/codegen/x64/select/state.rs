//! The operators on an instance's records: sizes, growth, tables, segments and function references.

use std::mem::offset_of;

use smallvec::SmallVec;

use super::draft::op;
use super::{Selector, size_of_type};
use crate::codegen::data::Record;
use crate::codegen::machine::asm::opcodes::*;
use crate::codegen::machine::asm::{Mem, Symbol};
use crate::codegen::mir::VReg;
use crate::ir::{Family, Limits, MemoryId, Op, TableId, Value};
use crate::runtime::abi::{Helper, Memory, PAGE_SIZE, Ref, Segment, Table, Trap};

impl Selector<'_> {
    pub(super) fn instance_op(&mut self, operator: Op, args: &[Value]) -> Option<VReg> {
        let layout = self.layout;
        let (memory, table) = (|id| layout.memories[id], |id| layout.tables[id].record);
        let (data, elem) = (|id| Record::Own(layout.datas[id]), |id| Record::Own(layout.elems[id]));
        match operator {
            Op::RefFunc(func) => return Some(self.pointer(Record::Own(layout.func_refs[&func]))),
            Op::MemorySize(id) => {
                let bytes = op(MOV.wide()).rm(self.memory_len(id)).gpr(self);
                return Some(self.shift_by(SHR_IMM, Size::B64, bytes, PAGE_SIZE.ilog2()));
            }
            Op::TableSize(id) => return Some(op(MOV).rm(self.table_len(id)).gpr(self)),
            Op::MemoryGrow(id) => {
                let size = size_of_type(self.module.memories[id].limits.index);
                return Some(
                    op(MOV.sized(size))
                        .rm(self.on_records(Helper::MemoryGrow, &[memory(id)], args))
                        .gpr(self),
                );
            }
            Op::TableGrow(id) => {
                let size = size_of_type(self.module.tables[id].limits.index);
                return Some(
                    op(MOV.sized(size)).rm(self.on_records(Helper::TableGrow, &[table(id)], args)).gpr(self),
                );
            }
            Op::TableGet(id) => {
                let index = self.checked_index(id, args[0], Trap::TableOutOfBounds);
                return Some(op(MOV.wide()).rm(self.element(id, index)).gpr(self));
            }
            Op::TableSet(id) => {
                let index = self.checked_index(id, args[0], Trap::TableOutOfBounds);
                op(MOV_STORE.wide()).rm(self.element(id, index)).reg(self.reg(args[1])).run(self);
            }
            Op::MemoryInit(to, from) => self.on_range(Helper::MemoryInit, &[memory(to), data(from)], args),
            Op::TableInit(to, from) => self.on_range(Helper::TableInit, &[table(to), elem(from)], args),
            Op::TableCopy { to, from } => self.on_range(Helper::TableCopy, &[table(to), table(from)], args),
            Op::TableFill(id) => self.on_range(Helper::TableFill, &[table(id)], args),
            Op::DataDrop(id) => self.drop_segment(data(id)),
            Op::ElemDrop(id) => self.drop_segment(elem(id)),
            _ => unreachable!("{operator:?} uses no record"),
        }
        None
    }

    /// The start of a record.
    pub(super) fn record(&mut self, record: Record) -> Mem<VReg> {
        match record {
            Record::Own(offset) => Mem::symbol(Symbol::Data(offset)),
            Record::Imported(_) => Mem::at(self.pointer(record), 0),
        }
    }

    fn pointer(&mut self, record: Record) -> VReg {
        let (opcode, offset) = match record {
            Record::Own(offset) => (LEA, offset),
            Record::Imported(import) => (MOV, self.layout.import(import)),
        };
        op(opcode.wide()).rm(Mem::symbol(Symbol::Data(offset))).gpr(self)
    }

    pub(super) fn memory_len(&mut self, memory: MemoryId) -> Mem<VReg> {
        self.record(self.layout.memories[memory]).plus(offset_of!(Memory, len))
    }

    /// The memory whose present size in bytes is the 64-bit `pages << shift`, if there is one.
    pub(super) fn memory_measured(&self, pages: Value, shift: Value) -> Option<MemoryId> {
        let (Family::ExtendU, &[pages]) = self.function.as_prim(pages)? else { return None };
        let Op::MemorySize(memory) = self.function.op(pages) else { return None };
        (self.function.int(shift)? == i64::from(PAGE_SIZE.ilog2()) && self.facts.epoch(pages) == self.epoch)
            .then_some(memory)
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
            Some(offset) => self.pointer(Record::Own(offset)),
            None => op(MOV.wide()).rm(self.record(place.record).plus(offset_of!(Table, base))).gpr(self),
        };
        Mem::indexed(base, index, size_of::<Ref>().ilog2() as u8)
    }

    fn drop_segment(&mut self, segment: Record) {
        op(MOV_IMM.wide()).rm(self.record(segment).plus(offset_of!(Segment, len))).run(self);
    }

    /// Calls a helper with the addresses of `records`, and then `args`.
    fn on_records(&mut self, helper: Helper, records: &[Record], args: &[Value]) -> VReg {
        let mut vregs: SmallVec<[VReg; 5]> = records.iter().map(|&record| self.pointer(record)).collect();
        vregs.extend(args.iter().map(|&arg| self.moved(arg)));
        self.call_helper(helper, &vregs)
    }

    /// As `on_records`, for a helper that says whether its range was in bounds.
    fn on_range(&mut self, helper: Helper, records: &[Record], args: &[Value]) {
        let in_bounds = self.on_records(helper, records, args);
        op(TEST.sized(Size::B8)).reg(in_bounds).rm(in_bounds).run(self);
        let trap =
            if helper == Helper::MemoryInit { Trap::MemoryOutOfBounds } else { Trap::TableOutOfBounds };
        self.trap_if(Cc::Equal, trap);
    }
}
