//! How a module and the stub call each other.

use anyhow::{Result, bail, ensure};

use super::imports;
use super::options::Options;
use crate::codegen::{Address, Image};
use crate::ir::{Entity, Module, Signature, Type};
use crate::load::elf::{Launch, Provider, Training, Tree};
use crate::runtime::abi::MAX_MEMORY_LEN;
use crate::runtime::imports::{INITIALIZE, MEMORY, THREAD_START};
use crate::settings::Settings;
use crate::support::escape::first_few;

/// The size of the garbage-collected heap, unless the user limits memory.
const DEFAULT_HEAP_LIMIT: u64 = 32 << 30;
/// Likewise if it holds nothing but exceptions. Each thread reserves addresses for a heap of its own.
const EXCEPTION_HEAP_LIMIT: u64 = 1 << 30;

pub struct Interface {
    imports: Vec<Provider>,
    /// The exports to call, in order. Only the last takes or returns anything.
    pub entries: Vec<String>,
    /// The type of the last entry.
    signature: Signature,
    is_go: bool,
    default_heap_limit: u64,
    pub training: Option<Training>,
    /// What the user should know about the executable.
    pub notes: Vec<String>,
}

impl Interface {
    /// Checks that `module` can stand alone as a program that calls the export `main`.
    pub fn of(module: &Module, main: &str, is_component: bool, options: &Options) -> Result<Interface> {
        let imports = imports::resolve_all(module, is_component, options.trap_unknown_imports)?;
        let signature = main_signature(module, main)?.clone();
        let mut entries = vec![];
        if main != INITIALIZE
            && let Some(Entity::Func(func)) = module.export(INITIALIZE)
        {
            let (found, expected) = (module.signature(func), Signature::default());
            ensure!(*found == expected, "`{INITIALIZE}` has type {found}, but must have {expected}");
            entries.push(INITIALIZE.into());
        }
        entries.push(main.into());
        let default_heap_limit =
            if module.types.has_aggregates() { DEFAULT_HEAP_LIMIT } else { EXCEPTION_HEAP_LIMIT };
        Ok(Interface {
            imports,
            entries,
            signature,
            is_go: is_go(module),
            default_heap_limit,
            training: None,
            notes: vec![],
        })
    }

    pub fn spawns_threads(&self) -> bool {
        self.imports.iter().any(|provider| matches!(provider, Provider::ThreadSpawn))
    }

    pub fn launch<'a>(
        self,
        image: &Image,
        options: &'a Options,
        settings: &Settings,
        embedded: &'a Tree,
    ) -> Launch<'a> {
        let export = |name: &str| image.exports.iter().find(|export| export.name == name);
        let mut calls = vec![image.instantiate];
        for name in &self.entries {
            calls.push(export(name).and_then(|entry| entry.call).expect("an entry is callable"));
        }
        let wasi_memory = match export(MEMORY).map(|memory| (memory.call, memory.record)) {
            // In a closed world, what is exported and cannot be called is a memory, and each is in the image.
            Some((None, Address::Image(record))) => Some(record),
            _ => None,
        };
        let mut thread_calls = vec![];
        if let Some(call) = export(THREAD_START).and_then(|start| start.call) {
            thread_calls = vec![image.instantiate, call];
        }
        Launch {
            grants: &options.grants,
            stack_size: options.stack_size,
            heap_limit: options.max_memory.unwrap_or(self.default_heap_limit).min(MAX_MEMORY_LEN),
            gc_stress: settings.gc_stress,
            arguments: &options.arguments,
            embedded,
            is_go: self.is_go,
            imports: self.imports,
            wasi_memory,
            main: calls.pop().expect("there is an entry"),
            initializers: calls,
            thread_calls,
            signature: self.signature,
            training: self.training,
        }
    }
}

/// Whether `module` holds Go's runtime, which resolves paths unlike any other library. That keeps a table of
/// its functions in its data, so this holds for a stripped module too. To a module that merely mentions the
/// function, the names that Go needs are as good as any.
fn is_go(module: &Module) -> bool {
    let finder = memchr::memmem::Finder::new("runtime.goexit");
    module.datas.values().any(|data| finder.find(&data.bytes).is_some())
}

/// The type of the export `name`, if that is a function which a command line can call.
fn main_signature<'a>(module: &'a Module, name: &str) -> Result<&'a Signature> {
    let Some(Entity::Func(func)) = module.export(name) else {
        bail!("the module exports no function named `{name}`{}", alternatives(module));
    };
    let signature = module.signature(func);
    for ty in &signature.params {
        let is_number = matches!(ty, Type::I32 | Type::I64 | Type::F32 | Type::F64);
        ensure!(is_number, "`{name}` has a parameter of type {ty}, which a command line cannot supply");
    }
    Ok(signature)
}

/// The end of a message: the first few functions that `--invoke` could name.
fn alternatives(module: &Module) -> String {
    let functions = module.exports.iter().filter(|export| matches!(export.entity, Entity::Func(_)));
    match first_few(functions.map(|export| export.name.as_str())) {
        names if names.is_empty() => names,
        names => format!("; `--invoke` can call {names}"),
    }
}
