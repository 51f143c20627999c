//! The index spaces of a component instance, and what they hold.

use std::collections::BTreeMap;
use std::rc::Rc;

use cranelift_entity::entity_impl;
use rustc_hash::FxHashMap;
use wasmparser::{ComponentExternalKind, ExternalKind, InstanceTypeDeclaration};

use crate::component::abi::Lifted;
use crate::component::merge::InstanceId;
use crate::component::read::{ComponentId, ModuleId};
use crate::component::types::{FuncType, ResourceId, TypeId};
use crate::ir::{Entity, FuncId, GlobalId, MemoryId, TableId, TagId};

/// Index spaces only grow, so a scope's id is all that it takes to capture it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ScopeId(u32);
entity_impl!(ScopeId);

/// An instance's exports. They are kept in a table, so that no chain of instances is dropped by recursion.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ExportsId(u32);
entity_impl!(ExportsId);

pub type Items<'a> = BTreeMap<&'a str, Item<'a>>;

/// Something that a component can import or export.
#[derive(Clone)]
pub enum Item<'a> {
    Module(ModuleId),
    Func(Func<'a>),
    Type(TypeItem<'a>),
    Instance(ExportsId),
    Component(Closure),
}

#[derive(Clone)]
pub struct Func<'a> {
    pub lifted: Rc<Lifted>,
    /// What it was last exported as, for the name of its adapter.
    pub name: &'a str,
}

#[derive(Clone)]
pub enum TypeItem<'a> {
    Value(TypeId),
    Func(FuncType),
    Resource(ResourceId),
    /// Only an import from the host needs one, and evaluates it.
    Instance(Rc<InstanceType<'a>>),
    Component,
}

pub struct InstanceType<'a> {
    pub declarations: Box<[InstanceTypeDeclaration<'a>]>,
    /// Where it is defined.
    pub scope: ScopeId,
    /// It takes no more bytes than this.
    pub len: u64,
}

/// A component, with the scope that its outer aliases lead to.
#[derive(Clone, Copy)]
pub struct Closure {
    pub component: ComponentId,
    pub outer: Option<ScopeId>,
}

pub enum CoreInstance<'a> {
    OfModule(InstanceId),
    Bundle(FxHashMap<&'a str, Entity>),
}

/// Validation has shown that each index is in range, and that each item is of the kind that its use needs.
#[derive(Default)]
pub struct Scope<'a> {
    pub outer: Option<ScopeId>,
    pub modules: Vec<ModuleId>,
    pub funcs: Vec<Func<'a>>,
    pub types: Vec<TypeItem<'a>>,
    pub instances: Vec<ExportsId>,
    pub components: Vec<Closure>,
    pub core_instances: Vec<CoreInstance<'a>>,
    pub core_funcs: Vec<FuncId>,
    pub memories: Vec<MemoryId>,
    tables: Vec<TableId>,
    globals: Vec<GlobalId>,
    tags: Vec<TagId>,
}

impl<'a> Scope<'a> {
    pub fn inside(outer: Option<ScopeId>) -> Scope<'a> {
        Scope { outer, ..Scope::default() }
    }

    pub fn push(&mut self, item: Item<'a>) {
        match item {
            Item::Module(module) => self.modules.push(module),
            Item::Func(func) => self.funcs.push(func),
            Item::Type(ty) => self.types.push(ty),
            Item::Instance(instance) => self.instances.push(instance),
            Item::Component(closure) => self.components.push(closure),
        }
    }

    pub fn get(&self, kind: ComponentExternalKind, index: u32) -> Item<'a> {
        let index = index as usize;
        match kind {
            ComponentExternalKind::Module => Item::Module(self.modules[index]),
            ComponentExternalKind::Func => Item::Func(self.funcs[index].clone()),
            ComponentExternalKind::Type => Item::Type(self.types[index].clone()),
            ComponentExternalKind::Instance => Item::Instance(self.instances[index]),
            ComponentExternalKind::Component => Item::Component(self.components[index]),
            ComponentExternalKind::Value => unreachable!("values do not validate"),
        }
    }

    /// As `get`, for an item that is to be known as `name`.
    pub fn get_as(&self, kind: ComponentExternalKind, index: u32, name: &'a str) -> Item<'a> {
        match self.get(kind, index) {
            Item::Func(func) => Item::Func(Func { name, ..func }),
            item => item,
        }
    }

    pub fn push_core(&mut self, entity: Entity) {
        match entity {
            Entity::Func(func) => self.core_funcs.push(func),
            Entity::Table(table) => self.tables.push(table),
            Entity::Memory(memory) => self.memories.push(memory),
            Entity::Global(global) => self.globals.push(global),
            Entity::Tag(tag) => self.tags.push(tag),
        }
    }

    pub fn get_core(&self, kind: ExternalKind, index: u32) -> Entity {
        let index = index as usize;
        match kind {
            ExternalKind::Func | ExternalKind::FuncExact => Entity::Func(self.core_funcs[index]),
            ExternalKind::Table => Entity::Table(self.tables[index]),
            ExternalKind::Memory => Entity::Memory(self.memories[index]),
            ExternalKind::Global => Entity::Global(self.globals[index]),
            ExternalKind::Tag => Entity::Tag(self.tags[index]),
        }
    }

    pub fn func_type(&self, index: u32) -> FuncType {
        let TypeItem::Func(ty) = self.types[index as usize] else { unreachable!("it is a function's type") };
        ty
    }

    pub fn resource(&self, index: u32) -> ResourceId {
        let TypeItem::Resource(resource) = self.types[index as usize] else {
            unreachable!("it is a resource")
        };
        resource
    }
}
