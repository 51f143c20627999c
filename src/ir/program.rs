//! A whole program: a module, its function bodies, and the world that it runs in.

use cranelift_entity::{EntityRef, PrimaryMap};
use rayon::prelude::*;

use super::{Entity, Export, FuncId, Function, Module};

/// What the outside can do to a module. Every whole-program fact derives from this.
#[derive(Clone, Debug)]
pub enum World {
    /// The module is an executable. After the start function, each export in `entries` is called once,
    /// in order. Imports are our WASI, which touches nothing but memory. A trap ends the process.
    Closed { entries: Vec<String> },
    /// Any export may be used at any time that the module is not running or is in an import, and state
    /// stays visible after a trap.
    Open,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub module: Module,
    /// Empty for an import.
    pub bodies: PrimaryMap<FuncId, Option<Function>>,
    pub world: World,
}

impl Program {
    /// The exports that the outside uses.
    pub fn live_exports(&self) -> impl Iterator<Item = &Export> {
        self.module.exports.iter().filter(|export| match &self.world {
            World::Closed { entries } => {
                entries.contains(&export.name) || matches!(export.entity, Entity::Memory(_))
            }
            World::Open => true,
        })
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
        let bodies = self.bodies.values_mut().into_slice().par_iter_mut().enumerate();
        bodies.for_each(|(index, body)| {
            if let Some(function) = body {
                transform(&self.module, FuncId::new(index), function);
            }
        });
    }

    /// How many functions, blocks and instructions there are, as text.
    pub fn size(&self) -> String {
        let blocks = || self.functions().flat_map(|(_, function)| function.blocks.values());
        let insts: usize = blocks().map(|block| block.insts.len()).sum();
        format!("{} functions, {} blocks, {insts} instructions", self.functions().count(), blocks().count())
    }
}
