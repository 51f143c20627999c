//! Describing an image to its loader: how to instantiate it, and where its exports, memories and tables are.

use rustc_hash::FxHashMap;

use super::data::{DataLayout, Record, routine_of};
use super::image::{Address, Call, Counters, Export, InstanceData, MemoryPlan};
use super::instantiate::Initial;
use super::link::{Interface, Placement};
use super::machine::asm::RoutineId;
use crate::ir::{self, Entity, FuncId, Module, TypeId};

pub struct Describer<'a> {
    pub module: &'a Module,
    pub layout: &'a DataLayout,
    pub placement: &'a Placement,
    /// The routine through which the host calls functions of each type.
    pub entries: &'a FxHashMap<TypeId, RoutineId>,
}

impl Describer<'_> {
    pub fn describe(&self, initial: &Initial, exports: Vec<ir::Export>) -> Interface {
        let mut tables = vec![];
        let mut instance_tables = vec![];
        for table in self.layout.tables.values() {
            match table.record {
                Record::Own(record) => tables.push(self.placement.data(record)),
                Record::PerInstance(record) => instance_tables.push(record.as_u32()),
                Record::Imported(_) => {}
            }
        }
        let mut instance_data = None;
        if let Some(template) = &self.layout.instance_template {
            let start = self.placement.data(template.start);
            instance_data = Some(InstanceData {
                template: start..start + template.initialized,
                len: template.len,
                tables: instance_tables,
                roots: template.roots.clone(),
                own_pointers: template.own_pointers.clone(),
                bindings: self.layout.bindings.unwrap_or_default().as_u32(),
            });
        }
        let mut memories = vec![];
        for (id, &record) in self.layout.memories.iter() {
            let record = match record {
                Record::Own(record) => self.placement.data(record),
                Record::PerInstance(record) => record.as_u32(),
                Record::Imported(_) => continue,
            };
            let fixed = self.layout.fixed_memory == Some(id);
            memories.push(MemoryPlan { record, fixed, contents: initial.contents(id) });
        }
        let exports = exports.into_iter().map(|export| self.export(export)).collect();
        Interface {
            instantiate: self.call(initial.function),
            must_instantiate: initial.has_work,
            exports,
            memories,
            tables,
            instance_data,
            counters: Counters {
                count: self.module.counter_count,
                start: self.placement.data(self.layout.counters),
                in_thread: self.layout.thread_counters.as_u32(),
            },
            uses_collector: self.layout.uses_collector,
        }
    }

    fn export(&self, export: ir::Export) -> Export {
        let record = match export.entity {
            Entity::Func(func) => Record::Own(self.layout.func_refs[&func]),
            Entity::Table(table) => self.layout.tables[table].record,
            Entity::Memory(memory) => self.layout.memories[memory],
            Entity::Global(global) => self.layout.globals[global],
            Entity::Tag(tag) => self.layout.tags[tag],
        };
        let record = match record {
            Record::Own(offset) => Address::Image(self.placement.data(offset)),
            Record::Imported(import) => Address::Import(import),
            Record::PerInstance(offset) => Address::Instance(offset.as_u32()),
        };
        Export { name: export.name, record, call: export.entity.func().map(|func| self.call(func)) }
    }

    fn call(&self, func: FuncId) -> Call {
        Call {
            entry: self.placement.routine(self.entries[&self.module.funcs[func].ty]),
            code: self.placement.routine(routine_of(func)),
        }
    }
}
