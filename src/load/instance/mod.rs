//! Running modules in this process: matching imports, instantiation and calls.
//!
//! A module is compiled for each instantiation. Its code has three facts built in: how it addresses memory 0,
//! the store's numbers for its types, and which imports are the host's. The addresses of imports are
//! relocations in its data.
//!
//! Instances point at each other and nothing counts those pointers, so a [`Store`] owns them all. It frees
//! one early only if that one is not *pinned*. An instance is pinned once a pointer into it may have got
//! out, for which there are three ways:
//!
//! - Another instance imports from it.
//! - The type of one of its imports mentions a function, an exception or an object.
//! - A function passes between it and the host, as an argument, a result or the value of a global.
//!
//! A trap is an error that downcasts to [`Trapped`], and leaves the store usable.

mod executor;
mod exports;
mod extern_types;
mod host;
mod loader;
mod signals;
#[cfg(test)]
mod tests;
mod types;
mod value;

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail, ensure};
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

pub use executor::{Trapped, innermost_frames};
pub use extern_types::Unlinkable;
pub use host::Caller;
pub use value::{Managed, Value, list_types};

use self::executor::Executor;
use self::exports::{Instance, Item, ItemId};
use self::extern_types::{ExternType, Interface};
use self::host::Host;
use self::loader::{Loaded, Reservation};
use self::types::{StoreTypes, TypeIds};
use crate::codegen;
use crate::codegen::{Addressing, Call, Linkage, StoreIds};
use crate::debug;
use crate::ir::{FuncId, Module, Program, Signature, TypeId, World};
use crate::runtime::abi::Slot;
use crate::settings::Settings;

/// Names a store, an instance or a host function. None is used twice in a process, so a handle that is
/// stale or from another store names nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Id(u64);

impl Id {
    fn fresh() -> Id {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Id(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstanceId(Id);

/// A function, table, memory, global or tag in a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extern(Source);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Source {
    Host(Id),
    Instance(InstanceId, ItemId),
}

const NOT_IN_STORE: &str = "the handle is stale or belongs to another store";

/// A count of memories, by how their code reaches them.
#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryCount {
    pub fixed: u64,
    pub based: u64,
    /// Those of hosted instances, which are in no store.
    pub hosted: u64,
}

/// Instances that can be linked to each other, and the host functions that they can import.
pub struct Store {
    id: Id,
    settings: Settings,
    executor: Executor,
    types: StoreTypes,
    hosts: FxHashMap<Id, Box<Host>>,
    instances: FxHashMap<InstanceId, Instance>,
    memories_made: MemoryCount,
}

impl Store {
    pub fn new(settings: Settings) -> Result<Store> {
        Ok(Store {
            id: Id::fresh(),
            executor: Executor::new(settings.gc_stress)?,
            settings,
            types: StoreTypes::default(),
            hosts: FxHashMap::default(),
            instances: FxHashMap::default(),
            memories_made: MemoryCount::default(),
        })
    }

    /// Makes `body` importable. If it fails or panics, so does the call from the host that led to it.
    pub fn host_function(
        &mut self,
        signature: Signature,
        body: impl Fn(Caller, &[Value]) -> Result<Vec<Value>> + 'static,
    ) -> Extern {
        let id = Id::fresh();
        self.hosts.insert(id, Host::new(self.id, signature, Box::new(body)));
        Extern(Source::Host(id))
    }

    /// Compiles a program for these `imports`, loads it, and runs its initializers and start function.
    ///
    /// `source` is for its backtraces. A process has one fixed address. While that is taken,
    /// `addressing` falls back to based.
    pub fn instantiate(
        &mut self,
        program: Program,
        source: &debug::Source,
        imports: &[Extern],
        addressing: Addressing,
    ) -> Result<InstanceId> {
        ensure!(matches!(program.world, World::Open), "an instance needs a program with an open world");
        let type_ids = self.types.add(&program.module.types)?;
        let (records, imported_funcs) = self.match_imports(&program.module, &type_ids, imports)?;
        let defines_memory = program.module.memories.values().any(|memory| memory.import.is_none());
        // Taken before code depends on it, as another thread may want it too.
        let fixed =
            if addressing == Addressing::Fixed && defines_memory { Reservation::fixed() } else { None };
        let interface = Interface::of(&program.module, &type_ids);
        let linkage = Linkage {
            addressing: if fixed.is_some() { Addressing::Fixed } else { Addressing::Based },
            store_types: Some(StoreIds { types: type_ids, imported_funcs }),
            host_imports: imports.iter().map(|import| matches!(import.0, Source::Host(_))).collect(),
            has_threads: false,
            every_position: false,
        };
        let image = codegen::compile(program, &linkage, &self.settings)?;
        let start = image.instantiate;
        for memory in &image.memories {
            if memory.fixed {
                self.memories_made.fixed += 1;
            } else {
                self.memories_made.based += 1;
            }
        }

        let id = InstanceId(Id::fresh());
        let loaded = Loaded::new(image, source, &records, self.executor.execution(), fixed)?;
        self.instances.insert(id, Instance::new(id, loaded, interface, imports));
        for import in imports {
            if let Source::Instance(exporter, _) = import.0 {
                self.instances[&exporter].pin();
            }
        }
        // SAFETY: the call is this instance's, and takes and returns nothing. The store is borrowed mutably.
        if let Err(error) = unsafe { self.run(id, start, &mut []) } {
            self.release(id);
            return Err(error);
        }
        Ok(id)
    }

    /// Says that the host is done with an instance. It is freed now, unless something may still point at it.
    pub fn release(&mut self, id: InstanceId) {
        if self.instances.get(&id).is_some_and(|instance| !instance.is_pinned()) {
            self.instances.remove(&id);
        }
    }

    /// What the instance exports as `name`.
    pub fn export(&self, instance: InstanceId, name: &str) -> Option<Extern> {
        self.instances.get(&instance)?.exports.get(name).copied()
    }

    /// The memories of all instances so far, those that trapped as they started included.
    pub fn memories_made(&self) -> MemoryCount {
        self.memories_made
    }

    /// Calls a function, and returns its results.
    pub fn call(&mut self, func: Extern, args: &[Value]) -> Result<Vec<Value>> {
        let (id, item) = match func.0 {
            Source::Host(id) => return self.host(id)?.call(Caller::default(), args),
            Source::Instance(id, item) => (id, item),
        };
        let instance = self.instance(id)?;
        let Item { ty: ExternType::Func { signature, .. }, call: Some(call), .. } = &instance.items[item]
        else {
            bail!("not a function");
        };
        value::check(args, &signature.params, self.id, &self.types.types).context("wrong arguments")?;
        let mut slots = vec![0; args.len().max(signature.results.len())];
        for (slot, &arg) in slots.iter_mut().zip(args) {
            instance.note_exchange(arg);
            *slot = arg.to_slot();
        }
        // SAFETY: the call is this instance's, and the slots suit its signature. The store is borrowed
        // mutably.
        unsafe { self.run(id, *call, &mut slots)? };
        // SAFETY: the call has left its results in the slots.
        let results = unsafe { value::from_slots(&signature.results, &slots, self.id) };
        for &result in &results {
            instance.note_exchange(result);
        }
        Ok(results)
    }

    /// The value of a global.
    pub fn global(&self, global: Extern) -> Result<Value> {
        let Source::Instance(id, item) = global.0 else { bail!("not a global") };
        let instance = self.instance(id)?;
        let Item { ty: ExternType::Global { ty, .. }, record, .. } = instance.items[item] else {
            bail!("not a global");
        };
        // SAFETY: a global's record is a slot in its live instance.
        let value = unsafe { Value::from_slot(ty, record.cast::<Slot>().read_unaligned(), self.id) };
        instance.note_exchange(value);
        Ok(value)
    }

    /// The contents of the memory that the instance defines and exports as `name`.
    pub fn memory(&self, instance: InstanceId, name: &str) -> Option<&[u8]> {
        let bytes = self.instances.get(&instance)?.memory(name)?;
        // SAFETY: the memory is live, and no code runs while the store is borrowed.
        Some(unsafe { &*bytes })
    }

    pub fn memory_mut(&mut self, instance: InstanceId, name: &str) -> Option<&mut [u8]> {
        let bytes = self.instances.get(&instance)?.memory(name)?;
        // SAFETY: as in `memory`, and every other view of the bytes borrows the store too.
        Some(unsafe { &mut *bytes })
    }

    fn instance(&self, id: InstanceId) -> Result<&Instance> {
        self.instances.get(&id).context(NOT_IN_STORE)
    }

    fn host(&self, id: Id) -> Result<&Host> {
        Ok(self.hosts.get(&id).context(NOT_IN_STORE)?)
    }

    /// Checks `imports` against what `module` asks for, and returns their records and the types of the functions.
    fn match_imports(
        &mut self,
        module: &Module,
        type_ids: &TypeIds,
        imports: &[Extern],
    ) -> Result<(Vec<*const u8>, PrimaryMap<FuncId, TypeId>)> {
        let (wanted, given) = (module.imports.len(), imports.len());
        ensure!(wanted == given, "the module has {wanted} imports, but was given {given}");
        let mut records = vec![];
        let mut func_types = PrimaryMap::new();
        for (import, given) in module.imports.iter().zip(imports) {
            let (ty, record) = match given.0 {
                Source::Host(id) => {
                    let host = self.host(id)?;
                    let (signature, record) = (host.signature.clone(), host.record());
                    (ExternType::Func { ty: self.types.types.intern(signature.clone()), signature }, record)
                }
                Source::Instance(id, item) => {
                    let exporter = self.instance(id)?;
                    (exporter.present_type(item), exporter.items[item].record)
                }
            };
            extern_types::check(&self.types.types, module, type_ids, import, &ty)?;
            records.push(record);
            if let ExternType::Func { ty, .. } = ty {
                func_types.push(ty);
            }
        }
        Ok((records, func_types))
    }

    /// # Safety
    /// `call` must be from the instance's image, and `slots` must suit it. The caller must hold the only
    /// borrow of the store.
    unsafe fn run(&self, id: InstanceId, call: Call, slots: &mut [Slot]) -> Result<()> {
        let images: Vec<_> = self.instances.values().map(|instance| &instance.loaded).collect();
        let instance = &self.instances[&id];
        // SAFETY: whatever the instance points at is pinned, and the caller vouches for the rest.
        host::entering(instance, || unsafe {
            self.executor.run(&instance.loaded, call, slots, &images, &self.types)
        })
    }
}
