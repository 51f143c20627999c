//! The order of instantiation.
//!
//! Each instance applies its segments and then runs its start function, whereas the merged module applies every
//! segment first. The optimizer knows the contents of a table or memory only from active segments, so a segment stays
//! active if nothing can tell: it is sure to fit, and no earlier step can reach its target. Any other is *deferred*:
//! it becomes passive, and the merged start function copies it in its turn.
//!
//! That would defer the one segment that matters most. Toolchains break cycles of imports with a table of stubs,
//! which the last module fills, often after another's start function. But such a table is only ever called with
//! constant indices. So its segment stays active as a *staged* one, and each call of one of its slots first
//! checks that the start function has got as far as the segment, and otherwise traps as for an empty slot.

use std::ops::Range;

use cranelift_entity::EntitySet;
use rustc_hash::{FxHashMap, FxHashSet};
use wasmparser::{self as wp, DataKind, ElementItems, ElementKind, TableInit};

use super::{Constant, Instance, InstanceId, Merger};
use crate::ir::{Entity, FuncId, TableId};
use crate::runtime::abi::PAGE_SIZE;

/// What the merged start function does. Segments go by their instance and their index in its module.
pub enum Step {
    Call(FuncId),
    CopyElem(InstanceId, usize),
    CopyData(InstanceId, usize),
    /// Says that this many staged segments have had their turn.
    Stage(u32),
}

#[derive(Default)]
pub struct Startup {
    pub steps: Vec<Step>,
    /// By their indices in the merged module.
    pub deferred_elems: FxHashSet<u32>,
    pub deferred_datas: FxHashSet<u32>,
    /// The stage from which each slot is filled, in the tables that are only called with constant indices.
    stages: FxHashMap<(TableId, u64), u32>,
    pub last_stage: u32,
}

impl Startup {
    pub fn plan(merger: &Merger) -> Startup {
        let mut planner = Planner {
            merger,
            startup: Startup::default(),
            freely_used: EntitySet::new(),
            untouched: FxHashSet::default(),
            deferred: FxHashSet::default(),
        };
        for instance in merger.instances.values() {
            let used = instance.module.uses.tables.iter();
            planner.freely_used.extend(used.map(|&table| instance.tables[table as usize]));
        }
        for (id, instance) in merger.instances.iter() {
            planner.add_instance(id, instance);
        }
        planner.startup
    }

    /// The stage that a call of this slot must check for, if any.
    pub fn stage_of(&self, table: TableId, slot: u64) -> Option<u32> {
        self.stages.get(&(table, slot)).copied().filter(|&stage| stage > 0)
    }
}

pub fn item_count(items: &ElementItems) -> u32 {
    match items {
        ElementItems::Functions(items) => items.count(),
        ElementItems::Expressions(_, items) => items.count(),
    }
}

struct Planner<'a> {
    merger: &'a Merger<'a>,
    startup: Startup,
    /// The tables that are used otherwise than by calls with constant indices.
    freely_used: EntitySet<TableId>,
    /// The tables and memories that were made after the latest start function, which cannot have reached them.
    untouched: FxHashSet<Entity>,
    /// The targets of deferred segments.
    deferred: FxHashSet<Entity>,
}

impl Planner<'_> {
    fn add_instance(&mut self, id: InstanceId, instance: &Instance) {
        let module = instance.module;
        let own_tables = instance.tables.iter().rev().take(module.tables.len());
        let own_memories = instance.memories.iter().rev().take(module.memories.len());
        self.untouched.extend(own_tables.copied().map(Entity::Table));
        self.untouched.extend(own_memories.copied().map(Entity::Memory));

        for (index, elem) in module.elems.iter().enumerate() {
            let ElementKind::Active { table_index, offset_expr } = &elem.kind else { continue };
            let table = instance.tables[table_index.unwrap_or(0) as usize];
            let (len, limit) = (item_count(&elem.items).into(), self.merger.tables[table].ty.initial);
            let slots = self.extent(instance, offset_expr, len, limit);
            if !slots.is_some_and(|slots| self.try_to_keep_elem(table, slots)) {
                self.deferred.insert(Entity::Table(table));
                self.startup.deferred_elems.insert(instance.first_elem + index as u32);
                self.startup.steps.push(Step::CopyElem(id, index));
            }
        }
        for (index, data) in module.datas.iter().enumerate() {
            let DataKind::Active { memory_index, offset_expr } = &data.kind else { continue };
            let memory = instance.memories[*memory_index as usize];
            let limit = self.merger.memories[memory].initial.saturating_mul(PAGE_SIZE);
            let fits = self.extent(instance, offset_expr, data.data.len() as u64, limit).is_some();
            let target = Entity::Memory(memory);
            if !fits || !self.untouched.contains(&target) || self.deferred.contains(&target) {
                self.deferred.insert(target);
                self.startup.deferred_datas.insert(instance.first_data + index as u32);
                self.startup.steps.push(Step::CopyData(id, index));
            }
        }
        if let Some(start) = module.start {
            self.startup.steps.push(Step::Call(instance.funcs[start as usize]));
            self.untouched = FxHashSet::default();
        }
    }

    /// Where a segment goes, if it is sure to end within `limit`.
    fn extent(
        &self,
        instance: &Instance,
        offset: &wp::ConstExpr,
        len: u64,
        limit: u64,
    ) -> Option<Range<u64>> {
        let Constant::Integer(start) = self.merger.evaluate(instance, offset)? else { return None };
        let end = start.checked_add(len)?;
        if end <= limit { Some(start..end) } else { None }
    }

    /// Whether a segment for these `slots` can stay active. It is staged if need be.
    fn try_to_keep_elem(&mut self, table: TableId, slots: Range<u64>) -> bool {
        if self.deferred.contains(&Entity::Table(table)) {
            return false;
        }
        let is_untouched = self.untouched.contains(&Entity::Table(table));
        if self.freely_used.contains(table) {
            return is_untouched;
        }
        let startup = &mut self.startup;
        let mut stage = 0;
        if !is_untouched {
            let starts_null = matches!(self.merger.tables[table].init, TableInit::RefNull);
            if !starts_null || slots.clone().any(|slot| startup.stages.contains_key(&(table, slot))) {
                return false;
            }
            startup.last_stage += 1;
            stage = startup.last_stage;
            startup.steps.push(Step::Stage(stage));
        }
        startup.stages.extend(slots.map(|slot| ((table, slot), stage)));
        true
    }
}
