//! Running modules in this process: linking, instantiation and calls.
//!
//! Code is compiled for each instantiation, with the addresses of its imports built in. Instances point
//! at each other and nothing counts those pointers, so a [`Store`] owns them all. It frees one early only
//! when no pointer to it can have got out.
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
mod value;

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;

pub use executor::Trapped;
pub use extern_types::Unlinkable;
pub use host::Caller;
pub use value::Value;

use self::executor::Machine;
use self::exports::{Instance, Item};
use self::extern_types::ExternType;
use self::host::Host;
use self::loader::{Loaded, Reservation};
use crate::codegen;
use crate::codegen::{Addressing, Call, Linkage};
use crate::ir::{Module, Narrow, Program, Signature, World};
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

/// A function, table, memory or global in a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extern(Source);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Source {
    Host(Id),
    /// A position in the instance's `items`.
    Instance(InstanceId, usize),
}

const NOT_IN_STORE: &str = "the handle is stale or belongs to another store";

/// A count of memories, by how their code reaches them.
#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryCount {
    pub fixed: u64,
    pub based: u64,
}

/// Instances that can be linked to each other, and the host functions that they can import.
pub struct Store {
    id: Id,
    settings: Settings,
    machine: Machine,
    type_ids: FxHashMap<Signature, u32>,
    hosts: FxHashMap<Id, Box<Host>>,
    instances: FxHashMap<InstanceId, Instance>,
    memories_made: MemoryCount,
}

impl Store {
    pub fn new(settings: Settings) -> Result<Store> {
        Ok(Store {
            id: Id::fresh(),
            settings,
            machine: Machine::new()?,
            type_ids: FxHashMap::default(),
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
    /// A process has one fixed address. While that is taken, `addressing` falls back to based.
    pub fn instantiate(
        &mut self,
        program: Program,
        imports: &[Extern],
        addressing: Addressing,
    ) -> Result<InstanceId> {
        ensure!(matches!(program.world, World::Open), "an instance needs a program with an open world");
        let type_ids = self.number_types(&program.module)?;
        let records = self.link(&program.module, &type_ids, imports)?;
        let wants_fixed = addressing == Addressing::Fixed
            && program.module.memories.values().any(|memory| memory.import.is_none());
        // Taken before code depends on it, as another thread may want it too.
        let fixed = wants_fixed.then(Reservation::fixed).flatten();
        let linkage = Linkage {
            addressing: if fixed.is_some() { Addressing::Fixed } else { Addressing::Based },
            type_ids,
            host_imports: imports.iter().map(|import| matches!(import.0, Source::Host(_))).collect(),
        };
        let interface = extern_types::Interface::of(&program.module, &linkage.type_ids);
        let image = codegen::compile(program, &linkage, &self.settings)?;
        let start = image.instantiate;
        for memory in &image.memories {
            *if memory.fixed { &mut self.memories_made.fixed } else { &mut self.memories_made.based } += 1;
        }

        let id = InstanceId(Id::fresh());
        self.instances.insert(
            id,
            Instance::new(
                id,
                Loaded::new(image, &records, self.machine.exceptions(), fixed)?,
                interface,
                imports,
            ),
        );
        for import in imports {
            if let Source::Instance(exporter, _) = import.0 {
                self.instances[&exporter].pin();
            }
        }
        // SAFETY: the call is this instance's, and takes and returns nothing.
        unsafe { self.run(id, start, &mut []) }.inspect_err(|_| self.release(id))?;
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
        let (id, index) = match func.0 {
            Source::Host(id) => {
                return self.hosts.get(&id).context(NOT_IN_STORE)?.call(Caller::default(), args);
            }
            Source::Instance(id, index) => (id, index),
        };
        let instance = self.instances.get(&id).context(NOT_IN_STORE)?;
        let Item { ty: ExternType::Func(signature), call: Some(call), .. } = &instance.items[index] else {
            bail!("not a function");
        };
        value::check(args, &signature.params, self.id).context("wrong arguments")?;
        let mut slots: Vec<_> = args.iter().map(|arg| arg.to_slot()).collect();
        slots.resize(args.len().max(signature.results.len()), 0);
        // SAFETY: the call is this instance's, and the slots suit its signature.
        unsafe { self.run(id, *call, &mut slots)? };
        let results = signature.results.iter().zip(slots);
        // SAFETY: the call has left its results in the slots.
        Ok(results
            .map(|(&ty, slot)| instance.hand_out(unsafe { Value::from_slot(ty, slot, self.id) }))
            .collect())
    }

    /// The value of a global.
    pub fn global(&self, global: Extern) -> Result<Value> {
        let Some((instance, &Item { ty: ExternType::Global { ty, .. }, record, .. })) = self.item(global)?
        else {
            bail!("not a global");
        };
        // SAFETY: a global's record is a slot in its live instance.
        let value = unsafe { Value::from_slot(ty, record.cast::<Slot>().read_unaligned(), self.id) };
        Ok(instance.hand_out(value))
    }

    /// The contents of the memory that the instance defines and exports as `name`.
    pub fn memory(&self, instance: InstanceId, name: &str) -> Option<&[u8]> {
        // SAFETY: the memory is live, and no code runs while the store is borrowed.
        self.instances.get(&instance)?.memory(name).map(|bytes| unsafe { &*bytes })
    }

    pub fn memory_mut(&mut self, instance: InstanceId, name: &str) -> Option<&mut [u8]> {
        // SAFETY: as above, and every other view of the bytes borrows the store too.
        self.instances.get(&instance)?.memory(name).map(|bytes| unsafe { &mut *bytes })
    }

    /// What a handle names and who owns that, unless it is a host function.
    fn item(&self, Extern(source): Extern) -> Result<Option<(&Instance, &Item)>> {
        let Source::Instance(id, index) = source else { return Ok(None) };
        let instance = self.instances.get(&id).context(NOT_IN_STORE)?;
        Ok(Some((instance, &instance.items[index])))
    }

    /// Checks `imports` against what `module` asks for, and returns their records.
    fn link(&self, module: &Module, type_ids: &[u32], imports: &[Extern]) -> Result<Vec<*const u8>> {
        let (wanted, given) = (module.imports.len(), imports.len());
        ensure!(wanted == given, "the module has {wanted} imports, but was given {given}");
        let records = module.imports.iter().zip(imports).map(|(import, given)| {
            let (ty, record) = match given.0 {
                Source::Host(id) => {
                    let host = self.hosts.get(&id).context(NOT_IN_STORE)?;
                    (ExternType::Func(host.signature.clone()), host.record())
                }
                Source::Instance(id, index) => self.instances.get(&id).context(NOT_IN_STORE)?.offer(index),
            };
            extern_types::check(module, type_ids, import, &ty)?;
            Ok(record)
        });
        records.collect()
    }

    /// The number in this store of each of the module's types. Equal types get equal numbers.
    fn number_types(&mut self, module: &Module) -> Result<Vec<u32>> {
        ensure!(
            self.type_ids.len() + module.types.len() <= Narrow::MAX_TYPES,
            "the store has too many types"
        );
        let mut type_ids = vec![];
        for signature in module.types.values() {
            let next = self.type_ids.len() as u32;
            let signature = signature.map(|ty| extern_types::in_store(ty, &type_ids));
            type_ids.push(*self.type_ids.entry(signature).or_insert(next));
        }
        Ok(type_ids)
    }

    /// # Safety
    /// `call` must be from the instance's image, and `slots` must suit it.
    unsafe fn run(&self, id: InstanceId, call: Call, slots: &mut [Slot]) -> Result<()> {
        let images = self.instances.values().map(|instance| &instance.loaded);
        let instance = &self.instances[&id];
        // SAFETY: whatever the instance points at is pinned, and the caller vouches for the rest.
        host::entering(instance, || unsafe { self.machine.run(&instance.loaded, call, slots, images) })
    }
}
