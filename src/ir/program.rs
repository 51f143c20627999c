//! A whole program: a module, its function bodies, and the world that it runs in.

use cranelift_entity::{EntityRef, PrimaryMap};
use rayon::prelude::*;

use super::{Entity, Export, FuncId, Function, Inlinings, Measurements, Module};
use crate::runtime::imports::THREAD_START;

/// What the outside can do to a module. Every whole-program fact derives from this.
#[derive(Clone, Debug)]
pub enum World {
    /// The module is a command. After the start function, each export in `entries` is called once, in order.
    /// Of the other exports only memories are used, and only by imports. A trap ends the process.
    ///
    /// If it spawns threads, each is another instance, where `wasi_thread_start` follows the start function in
    /// place of the entries. Instances have only imported memories in common. So a fact about one instance holds
    /// with threads running, provided that it allows for that entry and says nothing of a shared memory.
    Closed { entries: Vec<String> },
    /// Any export may be used at any time that the module is not running or is in an import, and state
    /// stays visible after a trap.
    Open,
}

/// What the user vouches for, beyond what holds of every module.
#[derive(Clone, Debug, Default)]
pub struct Promises {
    /// Imported functions, as `module.name`, that change no state of the module.
    pub readonly_imports: Vec<String>,
    /// The module came from well-defined C or the like: see `analysis::CMemory`.
    pub c_memory: bool,
    /// In a closed world, a call of an import that is not WASI's is a trap.
    pub unknown_imports_trap: bool,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub module: Module,
    /// Empty for an import.
    pub bodies: PrimaryMap<FuncId, Option<Function>>,
    pub inlinings: Inlinings,
    pub world: World,
    pub promises: Promises,
    /// They are there if it has a profile.
    pub measurements: Option<Measurements>,
}

impl Program {
    /// The exports that a closed world calls, each at most once in an instance, and in this order.
    pub fn entries(&self) -> Vec<&str> {
        let World::Closed { entries } = &self.world else { return vec![] };
        let mut names: Vec<&str> = entries.iter().map(String::as_str).collect();
        if self.module.spawns_threads() && matches!(self.module.export(THREAD_START), Some(Entity::Func(_))) {
            names.push(THREAD_START);
        }
        names
    }

    /// The exports that the outside uses.
    pub fn live_exports(&self) -> impl Iterator<Item = &Export> {
        let entries = self.entries();
        self.module.exports.iter().filter(move |export| match &self.world {
            World::Closed { .. } => {
                entries.contains(&&*export.name) || matches!(export.entity, Entity::Memory(_))
            }
            World::Open => true,
        })
    }

    pub fn is_readonly_import(&self, func: FuncId) -> bool {
        let import = self.module.funcs[func].import.map(|index| &self.module.imports[index as usize]);
        import.is_some_and(|import| self.promises.readonly_imports.iter().any(|name| import.is_named(name)))
    }

    pub fn functions(&self) -> impl Iterator<Item = (FuncId, &Function)> {
        self.bodies.iter().filter_map(|(id, body)| Some((id, body.as_ref()?)))
    }

    pub fn par_functions(&self) -> impl ParallelIterator<Item = (FuncId, &Function)> {
        let bodies = self.bodies.values().as_slice().par_iter().enumerate();
        bodies.filter_map(|(index, body)| Some((FuncId::new(index), body.as_ref()?)))
    }

    /// Changes every body, in parallel.
    pub fn transform_functions(&mut self, transform: impl Fn(&Module, FuncId, &mut Function) + Sync) {
        par_bodies(&mut self.bodies, |id, function| transform(&self.module, id, function));
    }

    /// How many functions, blocks and instructions there are, as text.
    pub fn size(&self) -> String {
        let blocks: usize = self.par_functions().map(|(_, function)| function.blocks.len()).sum();
        let size: usize = self.par_functions().map(|(_, function)| function.size()).sum();
        format!("{} functions, {blocks} blocks, {} instructions", self.functions().count(), size - blocks)
    }
}

/// Changes every body, in parallel, while the rest of the program stays borrowed.
pub fn par_bodies(
    bodies: &mut PrimaryMap<FuncId, Option<Function>>,
    transform: impl Fn(FuncId, &mut Function) + Sync,
) {
    bodies.values_mut().into_slice().par_iter_mut().enumerate().for_each(|(index, body)| {
        if let Some(function) = body {
            transform(FuncId::new(index), function);
        }
    });
}
