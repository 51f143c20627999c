//! An image's data: laying out the record of each memory, object, global, tag, segment and table, and filling it in.
//! Linear in the module and in the data.
//!
//! With threads, the records that code can change go in a second area, which each thread copies: mutable
//! globals, tables that are not constant, and the lengths of segments. All else is there once. Hosted instances
//! have such an area too, and since they share nothing that is ever written, more goes there.

mod contents;
mod dispatch;
mod implied_fields;
mod layout;
mod limits;
mod objects;
mod shapes;
mod type_numbers;
mod usage;

use std::mem::offset_of;

use anyhow::Result;

use self::contents::POINTER;
pub use self::contents::{Data, Target};
use self::layout::InstanceTemplate;
pub use self::layout::{DataLayout, FieldPlace, Glue, ObjectPlace, Record, TablePlace, routine_of};
pub use self::limits::check_initial_sizes;
pub use self::shapes::ShapeTable;
use self::type_numbers::TypeNumbers;
pub use self::type_numbers::{Subtypes, number_in_store, type_in_store};
use self::usage::Usage;
use super::image::{Addressing, Linkage};
use super::instantiate::Initial;
use super::machine::asm::DataOffset;
use crate::analysis::TableFacts;
use crate::ir::{self, FuncId, GlobalSource, ImportIndex, Init, Module, Program, TableId, TypeId};
use crate::runtime::abi::{
    self, Binding, FIXED_MAX_PAGES, FuncRef, Helper, MAX_MEMORY_LEN, MAX_TABLE_LEN, PAGE_SIZE, Root, Segment,
    Slot, ThreadHeader,
};

struct Builder<'a> {
    module: &'a Module,
    layout: DataLayout,
    data: Data,
    /// What each instance's data starts as.
    per_instance: Data,
    /// Where the records that code can change go.
    mutable: Area,
    /// Where those go that threads share, but that hosted instances do not: memories, and what instantiation sets.
    unshared: Area,
}

#[derive(Clone, Copy, PartialEq)]
enum Area {
    Image,
    PerInstance,
}

impl Area {
    fn record(self, offset: DataOffset) -> Record {
        match self {
            Area::Image => Record::Own(offset),
            Area::PerInstance => Record::PerInstance(offset),
        }
    }
}

pub fn lay_out(program: &Program, initial: &Initial, linkage: &Linkage) -> Result<(DataLayout, Data)> {
    let module = &program.module;
    let usage = Usage::of(program);
    let type_numbers = match &linkage.store_types {
        Some(ids) => TypeNumbers::in_store(&module.types, ids),
        None => TypeNumbers::in_preorder(&module.types),
    };
    let layout = DataLayout { type_numbers, function_count: module.funcs.len(), ..DataLayout::default() };
    let is_hosted = linkage.addressing == Addressing::Hosted;
    let unshared = if is_hosted { Area::PerInstance } else { Area::Image };
    let mutable = if linkage.has_threads { Area::PerInstance } else { unshared };
    let mut builder =
        Builder { module, layout, data: Data::default(), per_instance: Data::default(), mutable, unshared };
    builder.per_instance.reserve(size_of::<ThreadHeader>());
    let helpers = Helper::ALL.map(Target::Helper).into_iter();
    if is_hosted {
        builder.data.add_pointers(helpers);
        let bindings = builder.per_instance.reserve(module.imports.len() * size_of::<Binding>());
        builder.layout.bindings = Some(bindings);
    } else {
        let imports = (0..module.imports.len() as ImportIndex).map(Target::Import);
        builder.data.add_pointers(helpers.chain(imports));
    }
    builder.add_memories(linkage);
    builder.add_heap(program, initial, &usage);
    builder.add_globals();
    builder.add_tags();
    builder.add_segments(initial);
    builder.check_size()?;

    let exported = program.live_exports().filter_map(|export| export.entity.func());
    for func in exported.chain(usage.referenced.iter().copied()) {
        builder.func_ref(func);
    }
    builder.add_tables(program, initial, usage)?;
    // Counters come last in each area, where their zeros take no room in a file.
    let counter_bytes = module.counter_count as usize * size_of::<u64>();
    if linkage.has_threads {
        builder.layout.thread_counters = builder.per_instance.reserve(counter_bytes);
    }
    if mutable == Area::PerInstance {
        builder.add_instance_template();
    }
    builder.layout.counters = builder.data.reserve(counter_bytes);
    Ok((builder.layout, builder.data))
}

impl Builder<'_> {
    fn area(&mut self, area: Area) -> &mut Data {
        match area {
            Area::Image => &mut self.data,
            Area::PerInstance => &mut self.per_instance,
        }
    }

    fn check_size(&self) -> Result<()> {
        limits::check_data_size(self.data.len + self.per_instance.len)
    }

    fn add_instance_template(&mut self) {
        self.layout.instance_template = Some(InstanceTemplate {
            start: self.data.append(&self.per_instance),
            initialized: self.per_instance.bytes.len() as u32,
            len: self.per_instance.len as u32,
            roots: std::mem::take(&mut self.per_instance.roots),
            own_pointers: std::mem::take(&mut self.per_instance.own_pointers),
        });
    }

    fn add_memories(&mut self, linkage: &Linkage) {
        for (id, memory) in self.module.memories.iter() {
            if let Some(import) = memory.import
                && !linkage.host_imports[import as usize]
            {
                self.layout.memories.push(Record::Imported(import));
                continue;
            }
            let mut max_pages = memory.max_pages().min(MAX_MEMORY_LEN / PAGE_SIZE);
            if linkage.addressing != Addressing::Based && self.module.can_be_fixed(id) {
                self.layout.fixed_memory = Some(id);
                if linkage.addressing == Addressing::Fixed {
                    max_pages = max_pages.min(FIXED_MAX_PAGES);
                }
            }
            let data = self.area(self.unshared);
            let record = data.reserve(size_of::<abi::Memory>());
            data.write_word(record.plus(offset_of!(abi::Memory, len)), memory.limits.min * PAGE_SIZE);
            data.write_word(record.plus(offset_of!(abi::Memory, max_len)), max_pages * PAGE_SIZE);
            self.layout.memories.push(self.unshared.record(record));
        }
    }

    fn add_globals(&mut self) {
        for global in self.module.globals.values() {
            let record = match &global.source {
                GlobalSource::Import(import) => Record::Imported(*import),
                GlobalSource::Init(init) => {
                    let area = if global.mutable { self.mutable } else { self.unshared };
                    let slot = self.area(area).reserve(size_of::<Slot>());
                    self.initialize(area, slot, init);
                    if global.ty.is_traced() && (global.mutable || matches!(init, Init::Computed(_))) {
                        self.area(area).roots.push(Root { record: slot.as_u32(), words: 1 });
                    }
                    area.record(slot)
                }
            };
            self.layout.globals.push(record);
        }
    }

    fn add_tags(&mut self) {
        if !self.layout.is_hosted() {
            self.layout.execution_pointer = self.data.add_pointers([Target::Execution]);
        }
        for tag in self.module.tags.values() {
            let record = match tag.import {
                Some(import) => Record::Imported(import),
                None => {
                    // A tag is known by its record's address, which the record holds as an import's slot would.
                    let record = self.data.reserve(POINTER);
                    self.data.write_pointer(record, Target::Data(record));
                    Record::Own(record)
                }
            };
            self.layout.tags.push(record);
        }
    }

    /// Writes a value at `at`, unless the instantiating function is to compute it.
    fn initialize(&mut self, area: Area, at: DataOffset, init: &Init) {
        match *init {
            Init::Const(constant) => {
                let bytes = constant.ty().bits() as usize / 8;
                self.area(area).write(at, &constant.bits().to_le_bytes()[..bytes]);
            }
            Init::Func(func) => {
                let func_ref = self.func_ref(func);
                self.area(area).write_pointer(at, Target::Data(func_ref));
            }
            Init::Object(object) => {
                let ObjectPlace::InImage(start) = self.layout.objects[object] else {
                    unreachable!("a reference to an object of the heap is computed")
                };
                self.area(area).write_pointer(at, Target::Data(start));
            }
            Init::Computed(_) => {}
        }
    }

    /// The function's `FuncRef`, which is added if it is the first to be asked for.
    fn func_ref(&mut self, func: FuncId) -> DataOffset {
        if let Some(&record) = self.layout.func_refs.get(&func) {
            return record;
        }
        let record = self.data.reserve(size_of::<FuncRef>());
        let number = self.layout.type_numbers.of_func(self.module, func);
        self.data.write_pointer(record.plus(offset_of!(FuncRef, code)), Target::Routine(routine_of(func)));
        self.data.write(record.plus(offset_of!(FuncRef, type_number)), &number.to_le_bytes());
        self.layout.func_refs.insert(func, record);
        record
    }

    fn add_segments(&mut self, initial: &Initial) {
        // Empty segments, which are most of them, share one record.
        let empty = self.area(self.mutable).reserve(size_of::<Segment>());
        let empty = (self.mutable.record(empty), DataOffset::default());
        for segment in self.module.datas.values() {
            let (record, contents) = self.add_segment(Area::Image, segment.bytes.len(), 1).unwrap_or(empty);
            self.data.write(contents, &segment.bytes);
            self.layout.datas.push(record);
        }
        let mut computed = initial.items.iter().peekable();
        for (id, segment) in self.module.elems.iter() {
            let area = self.unshared;
            let (record, contents) = self.add_segment(area, segment.items.len(), POINTER).unwrap_or(empty);
            for (index, item) in segment.items.iter().enumerate() {
                self.initialize(area, contents.plus(index * POINTER), item);
            }
            if segment.ty.is_traced() && !segment.items.is_empty() {
                self.area(area)
                    .roots
                    .push(Root { record: contents.as_u32(), words: segment.items.len() as u32 });
            }
            // The instantiating function fills in a computed item by setting the global that stands for it.
            while let Some(&(global, _, index)) = computed.next_if(|(_, elem, _)| *elem == id) {
                if index < segment.items.len() {
                    self.layout.globals[global] = area.record(contents.plus(index * POINTER));
                }
            }
            self.layout.elems.push(record);
        }
    }

    /// Adds the record of a segment that is not empty, and room in `area` for its items. Returns where the two are.
    fn add_segment(&mut self, area: Area, len: usize, item_bytes: usize) -> Option<(Record, DataOffset)> {
        if len == 0 {
            return None;
        }
        let record = self.area(self.mutable).reserve(size_of::<Segment>());
        let contents = self.area(area).reserve(len * item_bytes);
        let records = self.area(self.mutable);
        let base = record.plus(offset_of!(Segment, base));
        match area {
            Area::Image => records.write_pointer(base, Target::Data(contents)),
            Area::PerInstance => records.write_own_pointer(base, contents),
        }
        records.write_word(record.plus(offset_of!(Segment, len)), len as u64);
        Some((self.mutable.record(record), contents))
    }

    fn add_tables(&mut self, program: &Program, initial: &Initial, usage: Usage) -> Result<()> {
        let facts = TableFacts::of(program);
        for (table, ty) in dispatch::choose_arrays(self.module, &usage, &facts, initial) {
            self.add_dispatch_array(table, ty, &initial.tables[table]);
        }
        let mut read_tables = usage.read_tables;
        for &(table, ty) in usage.indirect_calls.keys() {
            if !self.layout.dispatch_arrays.contains_key(&(table, ty)) {
                read_tables.insert(table);
            }
        }
        for id in self.module.tables.keys() {
            let needs_elements = read_tables.contains(id) || !facts[id].constant;
            self.add_table(id, facts[id], if needs_elements { &initial.tables[id] } else { &[] });
            self.check_size()?;
        }
        Ok(())
    }

    fn add_dispatch_array(&mut self, table: TableId, ty: TypeId, elements: &[Option<FuncId>]) {
        let routine = |index: usize| match elements.get(index) {
            Some(&Some(func)) if self.module.types.extends(self.module.funcs[func].ty, ty) => {
                routine_of(func)
            }
            Some(Some(_)) => self.layout.glue(Glue::Mismatch),
            Some(None) | None => self.layout.glue(Glue::Uninitialized),
        };
        let len = self.module.tables[table].limits.min as usize;
        let array = self.data.add_pointers((0..len).map(routine).map(Target::Routine));
        self.layout.dispatch_arrays.insert((table, ty), array);
    }

    fn add_table(&mut self, id: TableId, facts: TableFacts, contents: &[Option<FuncId>]) {
        let ir::Table { element, limits, import, .. } = self.module.tables[id];
        if let Some(import) = import {
            self.layout.tables.push(TablePlace { record: Record::Imported(import), fixed_elements: None });
            return;
        }
        for &func in contents.iter().flatten() {
            self.func_ref(func);
        }
        let area = match (facts.constant, element.is_traced()) {
            (true, false) => Area::Image,
            // It is a root, and those are all in one area.
            (true, true) => self.unshared,
            (false, _) => self.mutable,
        };
        let data = self.area(area);
        let record = data.reserve(size_of::<abi::Table>() + limits.min as usize * POINTER);
        let elements = record.plus(size_of::<abi::Table>());
        let max_len = limits.max.unwrap_or(u64::MAX).min(MAX_TABLE_LEN);
        if area == Area::Image {
            data.write_pointer(record.plus(offset_of!(abi::Table, base)), Target::Data(elements));
        }
        data.write_word(record.plus(offset_of!(abi::Table, len)), limits.min);
        data.write_word(record.plus(offset_of!(abi::Table, max_len)), max_len);
        if element.is_traced() {
            data.roots.push(Root { record: record.as_u32(), words: Root::TABLE });
        }
        for (index, &func) in contents.iter().enumerate() {
            if let Some(func) = func {
                self.initialize(area, elements.plus(index * POINTER), &Init::Func(func));
            }
        }
        let fixed_elements = if facts.fixed_size { Some(area.record(elements)) } else { None };
        self.layout.tables.push(TablePlace { record: area.record(record), fixed_elements });
    }
}
