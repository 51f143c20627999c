//! An image's data: where each record lies, and what it starts with.
//!
//! An indirect call through a table that never changes uses a *dispatch array*: one code address per
//! element, made for the call's signature, with a routine that traps wherever the call must. So it checks
//! only its index. The signatures with the most calls get arrays, until they fill a budget.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem::offset_of;

use anyhow::{Result, ensure};
use cranelift_entity::{EntityRef, PrimaryMap};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::image::{Addressing, Linkage};
use super::instantiate::Initial;
use crate::analysis::TableFacts;
use crate::ir::{self, *};
use crate::runtime::abi::{
    self, FIXED_MAX_PAGES, FuncRef, Helper, MAX_MEMORY_LEN, MAX_TABLE_LEN, PAGE_SIZE, Root, Segment, Slot,
};

/// A signature that has one in this many of a table's elements always gets a dispatch array.
const DENSE: u64 = 4;
/// How many entries the other dispatch arrays may have in all.
const DISPATCH_BUDGET: u64 = 1 << 18;
/// Code reaches data by 32-bit displacements, and must fit beside it.
const MAX_DATA_BYTES: usize = 1 << 30;
const POINTER: usize = size_of::<usize>();

/// Where the record of a global, memory, table or segment is.
#[derive(Clone, Copy, Debug)]
pub enum Record {
    /// At this offset in the data.
    Own(u32),
    /// At the address that [`Layout::import`] finds.
    Imported(ImportIndex),
}

#[derive(Clone, Copy)]
pub struct TablePlace {
    pub record: Record,
    /// The offset of its elements, if it never grows and so they never move.
    pub fixed_elements: Option<u32>,
}

/// The routines that every image has, after those of its functions.
#[derive(Clone, Copy)]
pub enum Glue {
    CallHost,
    Throw,
    Uninitialized,
    Mismatch,
}

impl Glue {
    /// In the order of their discriminants.
    pub const ALL: [Glue; 4] = [Glue::CallHost, Glue::Throw, Glue::Uninitialized, Glue::Mismatch];
}

/// Offsets in the data.
#[derive(Default)]
pub struct Layout {
    pub globals: PrimaryMap<GlobalId, Record>,
    pub memories: PrimaryMap<MemoryId, Record>,
    /// The memory that is at `FIXED_BASE`.
    pub fixed_memory: Option<MemoryId>,
    pub tables: PrimaryMap<TableId, TablePlace>,
    pub tags: PrimaryMap<TagId, Record>,
    /// Where the address of the runtime's `Exceptions` is.
    pub exceptions: u32,
    pub elems: PrimaryMap<ElemId, u32>,
    pub datas: PrimaryMap<DataId, u32>,
    pub func_refs: FxHashMap<FuncId, u32>,
    pub dispatch: FxHashMap<(TableId, TypeId), u32>,
    pub type_ids: Vec<u32>,
    function_count: u32,
}

impl Layout {
    /// The data starts with the address of each helper.
    pub fn helper(&self, helper: Helper) -> u32 {
        (helper as usize * POINTER) as u32
    }

    /// Then comes the address of each import's record.
    pub fn import(&self, import: ImportIndex) -> u32 {
        ((Helper::ALL.len() + import as usize) * POINTER) as u32
    }

    /// Where the address of a tag's record is.
    pub fn tag(&self, tag: TagId) -> u32 {
        match self.tags[tag] {
            Record::Own(record) => record,
            Record::Imported(import) => self.import(import),
        }
    }

    pub fn routine(&self, glue: Glue) -> u32 {
        self.function_count + glue as u32
    }
}

/// What a pointer in the data points at.
#[derive(Clone, Copy)]
pub enum Target {
    Routine(u32),
    Data(u32),
    Import(ImportIndex),
    Helper(Helper),
    Exceptions,
}

#[derive(Default)]
pub struct Data {
    /// Zeros follow, up to `len`.
    pub bytes: Vec<u8>,
    pub len: usize,
    pub pointers: Vec<(u32, Target)>,
    pub roots: Vec<Root>,
}

/// What the code does with functions and tables.
#[derive(Default)]
struct Usage {
    referenced: Vec<FuncId>,
    indirect_calls: BTreeMap<(TableId, TypeId), usize>,
    read_tables: Vec<TableId>,
}

struct Builder<'a> {
    module: &'a Module,
    layout: Layout,
    data: Data,
}

/// Checks that the memories and tables that a module defines can have their initial sizes.
pub fn check_sizes(module: &Module) -> Result<()> {
    let tables = module.tables.values().filter(|table| table.import.is_none());
    let total = tables.fold(0, |total: u64, table| total.saturating_add(table.limits.min));
    ensure!(
        total <= MAX_TABLE_LEN,
        "its tables start with {total} elements, and the limit is {MAX_TABLE_LEN}"
    );
    let limit = MAX_MEMORY_LEN / PAGE_SIZE;
    for pages in module.memories.values().map(|memory| memory.limits.min) {
        ensure!(pages <= limit, "a memory starts with {pages} pages, and the limit is {limit}");
    }
    Ok(())
}

pub fn lay_out(program: &Program, initial: &Initial, linkage: &Linkage) -> Result<(Layout, Data)> {
    let module = &program.module;
    let layout = Layout {
        type_ids: linkage.type_ids.clone(),
        function_count: module.funcs.len() as u32,
        ..Layout::default()
    };
    let mut builder = Builder { module, layout, data: Data::default() };
    let imports = (0..module.imports.len() as ImportIndex).map(Target::Import);
    builder.add_pointers(Helper::ALL.map(Target::Helper).into_iter().chain(imports));
    builder.add_memories(linkage.addressing);
    builder.add_globals();
    builder.add_tags();
    builder.add_segments(initial);

    let (usage, facts) = (Usage::of(program), TableFacts::of(program));
    let exported = program.live_exports().filter_map(|export| export.entity.func());
    exported.chain(usage.referenced.iter().copied()).for_each(|func| _ = builder.func_ref(func));
    builder.add_dispatch_arrays(&usage, &facts, initial);
    for id in module.tables.keys() {
        let mut calls = usage.indirect_calls.keys().filter(|(table, _)| *table == id);
        let is_read =
            usage.read_tables.contains(&id) || calls.any(|key| !builder.layout.dispatch.contains_key(key));
        builder.add_table(
            id,
            facts[id],
            if is_read || !facts[id].constant { &initial.tables[id] } else { &[] },
        );
        ensure!(
            builder.data.len <= MAX_DATA_BYTES,
            "its tables and segments take more than the limit of 1 GiB"
        );
    }
    Ok((builder.layout, builder.data))
}

impl Usage {
    fn of(program: &Program) -> Usage {
        let ops = program.par_functions().flat_map_iter(|(_, function)| {
            function.ops().filter(|op| {
                matches!(op, Op::RefFunc(_) | Op::CallIndirect(..) | Op::TableGet(_) | Op::TableCopy { .. })
            })
        });
        let mut usage = Usage::default();
        for op in ops.collect::<Vec<_>>() {
            match op {
                Op::RefFunc(func) => usage.referenced.push(func),
                Op::CallIndirect(table, ty) => *usage.indirect_calls.entry((table, ty)).or_default() += 1,
                Op::TableGet(table) | Op::TableCopy { from: table, .. } => usage.read_tables.push(table),
                _ => unreachable!("{op:?} was filtered out"),
            }
        }
        usage
    }
}

impl Data {
    fn reserve(&mut self, bytes: usize) -> u32 {
        let offset = self.len.next_multiple_of(align_of::<Slot>());
        self.len = offset + bytes;
        offset as u32
    }

    fn write(&mut self, record: u32, field: usize, bytes: &[u8]) {
        let at = record as usize + field;
        self.bytes.resize(self.bytes.len().max(at + bytes.len()), 0);
        self.bytes[at..][..bytes.len()].copy_from_slice(bytes);
    }

    fn point(&mut self, record: u32, field: usize, target: Target) {
        self.write(record, field, &[0; POINTER]);
        self.pointers.push((record + field as u32, target));
    }
}

impl Builder<'_> {
    fn add_pointers(&mut self, targets: impl Iterator<Item = Target>) -> u32 {
        let start = self.data.reserve(0);
        for (position, target) in targets.enumerate() {
            self.data.point(start, position * POINTER, target);
            self.data.len += POINTER;
        }
        start
    }

    /// An import's record, or else the one that `add` makes.
    fn record(&mut self, import: Option<ImportIndex>, add: impl FnOnce(&mut Self) -> u32) -> Record {
        match import {
            Some(import) => Record::Imported(import),
            None => Record::Own(add(self)),
        }
    }

    fn add_memories(&mut self, addressing: Addressing) {
        for (id, memory @ &ir::Memory { limits, import, .. }) in self.module.memories.iter() {
            let is_fixed = addressing == Addressing::Fixed
                && id.index() == 0
                && import.is_none()
                && limits.index == Type::I32
                && limits.min <= FIXED_MAX_PAGES;
            self.layout.fixed_memory = self.layout.fixed_memory.or(is_fixed.then_some(id));
            let max_pages =
                memory.max_pages().min(if is_fixed { FIXED_MAX_PAGES } else { MAX_MEMORY_LEN / PAGE_SIZE });
            let record = self.record(import, |Builder { data, .. }| {
                let record = data.reserve(size_of::<abi::Memory>());
                data.write(record, offset_of!(abi::Memory, len), &(limits.min * PAGE_SIZE).to_le_bytes());
                data.write(record, offset_of!(abi::Memory, max_len), &(max_pages * PAGE_SIZE).to_le_bytes());
                record
            });
            self.layout.memories.push(record);
        }
    }

    fn add_globals(&mut self) {
        for global in self.module.globals.values() {
            let record = match &global.source {
                GlobalSource::Import(import) => Record::Imported(*import),
                GlobalSource::Init(init) => {
                    let slot = self.data.reserve(size_of::<Slot>());
                    self.initialize(slot, 0, init);
                    self.data.roots.extend(
                        (global.ty.top() == Type::ExnRef).then_some(Root { record: slot, is_table: 0 }),
                    );
                    Record::Own(slot)
                }
            };
            self.layout.globals.push(record);
        }
    }

    fn add_tags(&mut self) {
        self.layout.exceptions = self.add_pointers([Target::Exceptions].into_iter());
        for tag in self.module.tags.values() {
            let record = self.record(tag.import, |Builder { data, .. }| {
                let record = data.reserve(POINTER);
                data.point(record, 0, Target::Data(record));
                record
            });
            self.layout.tags.push(record);
        }
    }

    fn initialize(&mut self, record: u32, field: usize, init: &Init) {
        match *init {
            Init::Const(constant) => {
                self.data.write(
                    record,
                    field,
                    &constant.bits().to_le_bytes()[..constant.ty().bits() as usize / 8],
                );
            }
            Init::Func(func) => {
                let target = Target::Data(self.func_ref(func));
                self.data.point(record, field, target);
            }
            Init::Computed(_) => {}
        }
    }

    fn func_ref(&mut self, func: FuncId) -> u32 {
        *self.layout.func_refs.entry(func).or_insert_with(|| {
            let (record, type_id) = (
                self.data.reserve(size_of::<FuncRef>()),
                self.layout.type_ids[self.module.funcs[func].ty.index()],
            );
            self.data.point(record, offset_of!(FuncRef, code), Target::Routine(func.as_u32()));
            self.data.write(record, offset_of!(FuncRef, type_id), &type_id.to_le_bytes());
            record
        })
    }

    fn add_segments(&mut self, initial: &Initial) {
        // Empty segments, which are most of them, share one record.
        let empty = self.data.reserve(size_of::<Segment>());
        let add = |data: &mut Data, len: usize, unit: usize| {
            if len == 0 {
                return (empty, empty);
            }
            let (record, contents) = (data.reserve(size_of::<Segment>()), data.reserve(len * unit));
            data.point(record, offset_of!(Segment, base), Target::Data(contents));
            data.write(record, offset_of!(Segment, len), &len.to_le_bytes());
            (record, contents)
        };
        for segment in self.module.datas.values() {
            let (record, contents) = add(&mut self.data, segment.bytes.len(), 1);
            self.data.write(contents, 0, &segment.bytes);
            self.layout.datas.push(record);
        }
        let mut computed = initial.items.iter().peekable();
        for (id, segment) in self.module.elems.iter() {
            let (record, contents) = add(&mut self.data, segment.items.len(), POINTER);
            segment
                .items
                .iter()
                .enumerate()
                .for_each(|(position, item)| self.initialize(contents, position * POINTER, item));
            while let Some(&(global, _, position)) = computed.next_if(|(_, elem, _)| *elem == id) {
                if position < segment.items.len() {
                    self.layout.globals[global] = Record::Own(contents + (position * POINTER) as u32);
                }
            }
            self.layout.elems.push(record);
        }
    }

    fn add_dispatch_arrays(
        &mut self,
        usage: &Usage,
        facts: &PrimaryMap<TableId, TableFacts>,
        initial: &Initial,
    ) {
        let mut wanted: Vec<_> =
            usage.indirect_calls.iter().filter(|((table, _), _)| facts[*table].constant).collect();
        wanted.sort_by_key(|&(_, calls)| Reverse(calls));
        let [uninitialized, mismatch] =
            [Glue::Uninitialized, Glue::Mismatch].map(|glue| self.layout.routine(glue));
        let (module, mut entries) = (self.module, 0);
        let mut members: FxHashMap<(TableId, TypeId), u64> = FxHashMap::default();
        for (table, elements) in initial.tables.iter() {
            elements
                .iter()
                .flatten()
                .for_each(|&func| *members.entry((table, module.funcs[func].ty)).or_default() += 1);
        }
        for (&(table, ty), _) in wanted {
            let (len, elements) = (module.tables[table].limits.min, &initial.tables[table]);
            if members.get(&(table, ty)).is_none_or(|count| count * DENSE < len) {
                if entries + len > DISPATCH_BUDGET {
                    continue;
                }
                entries += len;
            }
            let routine = |position| match elements.get(position).copied().flatten() {
                Some(func) if module.funcs[func].ty == ty => func.as_u32(),
                Some(_) => mismatch,
                None => uninitialized,
            };
            let array = self.add_pointers((0..len as usize).map(routine).map(Target::Routine));
            self.layout.dispatch.insert((table, ty), array);
        }
    }

    fn add_table(&mut self, id: TableId, facts: TableFacts, contents: &[Option<FuncId>]) {
        let ir::Table { element, limits, import, .. } = self.module.tables[id];
        let mut fixed_elements = None;
        let record = self.record(import, |this| {
            let refs: Vec<_> =
                contents.iter().map(|element| element.map(|func| this.func_ref(func))).collect();
            let data = &mut this.data;
            let (record, elements) =
                (data.reserve(size_of::<abi::Table>()), data.reserve(limits.min as usize * POINTER));
            data.point(record, offset_of!(abi::Table, base), Target::Data(elements));
            data.write(record, offset_of!(abi::Table, len), &limits.min.to_le_bytes());
            data.write(
                record,
                offset_of!(abi::Table, max_len),
                &limits.max.unwrap_or(u64::MAX).min(MAX_TABLE_LEN).to_le_bytes(),
            );
            for (position, func_ref) in refs.into_iter().enumerate() {
                func_ref
                    .into_iter()
                    .for_each(|func_ref| data.point(elements, position * POINTER, Target::Data(func_ref)));
            }
            data.roots.extend((element.top() == Type::ExnRef).then_some(Root { record, is_table: 1 }));
            fixed_elements = facts.fixed_size.then_some(elements);
            record
        });
        self.layout.tables.push(TablePlace { record, fixed_elements });
    }
}
