//! The parts of the canonical ABI that do not depend on types. Each is a core module, in the `.wat` file of its
//! name, and is instantiated like any other for each memory or instance that needs it.

use std::sync::LazyLock;

use anyhow::Result;

use super::{Abi, Encoding, Instance, Side, Trap};
use crate::component::merge::{CoreModule, InstanceId};
use crate::decode::text;
use crate::ir::{Entity, FuncId, GlobalId, MemoryId};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Routines {
    /// The flags of a component instance.
    Flags(Instance),
    /// The host's memory.
    Exchange,
    /// The memory of all handle tables.
    HandleMemory,
    Handles(Instance),
    Bounds(MemoryId),
    Allocator(Side),
    Strings {
        from: MemoryId,
        to: Side,
    },
}

macro_rules! module {
    ($file:literal) => {{
        static MODULE: LazyLock<CoreModule> = LazyLock::new(|| read(include_str!($file)));
        &*MODULE
    }};
}

/// Each is read once, and lasts as long as the process.
fn read(source: &str) -> CoreModule<'static> {
    let binary = text::assemble(source).expect("our own module is well formed");
    CoreModule::read(binary.leak(), 0).expect("our own module is valid")
}

impl Abi<'_> {
    /// The function that `routines` export as `name`.
    pub(super) fn routine(&mut self, routines: Routines, name: &str) -> Result<FuncId> {
        Ok(self.export_of(routines, name)?.func().expect("the export is a function"))
    }

    /// `may_enter` or `may_leave`.
    pub(super) fn flag(&mut self, instance: Instance, name: &str) -> Result<GlobalId> {
        let Entity::Global(global) = self.export_of(Routines::Flags(instance), name)? else {
            unreachable!("a flag is a global")
        };
        Ok(global)
    }

    /// The `realloc` of `side`, whose results can be trusted.
    pub(super) fn allocator(&mut self, side: Side) -> Result<FuncId> {
        let routines =
            if side.instance == Instance::HOST { Routines::Exchange } else { Routines::Allocator(side) };
        self.routine(routines, "realloc")
    }

    /// The routine that takes a pointer, a length and the number of `from`'s encoding.
    pub(super) fn transcoder(&mut self, from: Side, to: Side) -> Result<FuncId> {
        let name = match (from.encoding, to.encoding) {
            (Encoding::Utf8, Encoding::Utf8) => "copy_utf8",
            (_, Encoding::Utf8) => "to_utf8",
            (_, Encoding::Utf16) => "to_utf16",
            (_, Encoding::Latin1OrUtf16) => "to_latin1_or_utf16",
        };
        self.routine(Routines::Strings { from: from.memory(), to }, name)
    }

    pub(super) fn export_of(&mut self, routines: Routines, name: &str) -> Result<Entity> {
        let instance = match self.routines.get(&routines) {
            Some(&instance) => instance,
            None => {
                let instance = self.instantiate(routines)?;
                self.routines.insert(routines, instance);
                instance
            }
        };
        Ok(self.merger.export_of(instance, name))
    }

    fn instantiate(&mut self, routines: Routines) -> Result<InstanceId> {
        let (module, mut imports): (&CoreModule, Vec<Entity>) = match routines {
            Routines::Flags(_) => (module!("instance.wat"), vec![]),
            Routines::Exchange | Routines::HandleMemory => (module!("arena.wat"), vec![]),
            Routines::Handles(_) => {
                let memory = self.export_of(Routines::HandleMemory, "memory")?;
                (module!("handles.wat"), vec![memory, self.export_of(Routines::HandleMemory, "realloc")?])
            }
            Routines::Bounds(memory) => (module!("bounds.wat"), vec![Entity::Memory(memory)]),
            Routines::Allocator(side) => {
                let realloc = Entity::Func(side.realloc.expect("validation demands a `realloc`"));
                let check = self.export_of(Routines::Bounds(side.memory()), "check_block")?;
                let may_leave = Entity::Global(self.flag(side.instance, "may_leave")?);
                (module!("allocator.wat"), vec![realloc, check, may_leave])
            }
            Routines::Strings { from, to } => {
                let check = self.export_of(Routines::Bounds(from), "check_list")?;
                let realloc = Entity::Func(self.allocator(to)?);
                (
                    module!("strings.wat"),
                    vec![Entity::Memory(from), Entity::Memory(to.memory()), check, realloc],
                )
            }
        };
        for import in &module.imports[imports.len()..] {
            let trap = Trap::of_import(import.module, import.name).expect("the other imports are traps");
            imports.push(Entity::Func(self.trap_function(trap)));
        }
        self.merger.instantiate_own(module, &imports)
    }
}
