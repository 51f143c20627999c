//! What a promise would gain. Each flag that could apply is tried, by optimizing the input again.

use std::cmp::Reverse;

use anyhow::Result;
use cranelift_entity::SecondaryMap;

use super::size::Size;
use crate::analysis::{CMemory, import_effects};
use crate::ir::{Entity, FuncId, Op, Program, World};
use crate::passes;
use crate::runtime::imports::{self, START};
use crate::settings::Settings;

/// Each trial takes as long as the report itself, so only the imports with the most calls get one.
const MAX_IMPORTS: usize = 2;

pub enum Promise {
    Command,
    CMemory,
    /// As `module.name`.
    ReadonlyImport(String),
}

impl Promise {
    pub fn flag(&self) -> String {
        match self {
            Promise::Command => "--command".into(),
            Promise::CMemory => "--assume c-memory".into(),
            Promise::ReadonlyImport(name) => format!("--readonly-import {name}"),
        }
    }

    /// What the user must know to be true.
    pub fn condition(&self) -> &'static str {
        match self {
            Promise::Command => "only `_start` is called, and only once",
            Promise::CMemory => "it is well-defined C, C++, Rust or Zig",
            Promise::ReadonlyImport(_) => "that changes nothing in the module",
        }
    }

    fn make(&self, program: &mut Program) {
        match self {
            Promise::Command => program.world = World::Closed { entries: vec![START.into()] },
            Promise::CMemory => program.promises.c_memory = true,
            Promise::ReadonlyImport(name) => program.promises.readonly_imports.push(name.clone()),
        }
    }
}

/// A promise, and the size of the program that is optimized with it.
pub struct Trial {
    pub promise: Promise,
    pub size: Size,
}

pub fn try_each(input: &Program, settings: &Settings) -> Result<Vec<Trial>> {
    let quiet = Settings { verbose: false, dump_after: vec![], ..settings.clone() };
    let mut trials = vec![];
    for promise in candidates(input) {
        let mut program = input.clone();
        promise.make(&mut program);
        passes::run(&mut program, passes::Output::MachineCode, &quiet)?;
        trials.push(Trial { promise, size: Size::of_reachable(&program) });
    }
    Ok(trials)
}

/// The promises that have not been made, and that could be true.
fn candidates(program: &Program) -> Vec<Promise> {
    let mut promises = vec![];
    if matches!(program.world, World::Open) && matches!(program.module.export(START), Some(Entity::Func(_))) {
        promises.push(Promise::Command);
    }
    if !program.promises.c_memory && CMemory::suits(&program.module) {
        promises.push(Promise::CMemory);
    }
    promises.extend(most_called_imports(program).into_iter().map(Promise::ReadonlyImport));
    promises
}

/// It leaves out WASI's functions, nearly all of which write their results to memory.
fn most_called_imports(program: &Program) -> Vec<String> {
    let mut calls: SecondaryMap<FuncId, usize> = SecondaryMap::new();
    for op in program.functions().flat_map(|(_, function)| function.ops()) {
        if let Op::Call(callee) = op {
            calls[callee] += 1;
        }
    }
    let mut called = vec![];
    for import in &program.module.imports {
        if let Entity::Func(func) = import.entity
            && calls[func] > 0
            && import.module != imports::MODULE
            && import_effects::preview2_number(import).is_none()
            && !import.is_thread_spawn()
            && !import.is_canonical_trap()
            && !program.is_readonly_import(func)
        {
            called.push((calls[func], import));
        }
    }
    called.sort_by_key(|&(calls, _)| Reverse(calls));
    called.iter().take(MAX_IMPORTS).map(|(_, import)| format!("{}.{}", import.module, import.name)).collect()
}
