//! From a module to an executable: what it may import, where it starts, and the stages in between.

#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::process::Output;

use anyhow::{Result, bail, ensure};

use crate::codegen;
use crate::codegen::{Addressing, Image, Linkage};
use crate::decode;
use crate::ir::{Entity, Import, Module, Program, Signature, Type, World};
use crate::load::elf::{self, Launch};
pub use crate::load::elf::{Directory, Grants};
use crate::runtime::abi::{HOST_STACK, PAGE_SIZE, TRAP_STATUS, Trap};
use crate::runtime::imports::{self, Param, START};
use crate::settings::Settings;

/// The other exports to which WASI gives a meaning.
const INITIALIZE: &str = "_initialize";
const MEMORY: &str = "memory";
/// The import through which a module starts a thread.
const THREAD_SPAWN: (&str, &str) = ("wasi", "thread-spawn");

/// The sizes that a stack may have. The least leaves the module as much as the runtime keeps for itself.
const STACK_SIZES: RangeInclusive<u64> = 2 * HOST_STACK as u64..=4 << 30;

#[derive(Clone, Debug)]
pub struct Options {
    pub grants: Grants,
    /// The export to call in place of `_start`.
    pub invoke: Option<String>,
    /// The size in bytes past which no memory grows.
    pub max_memory: Option<u64>,
    /// The size in bytes of the stack that holds the frames of calls.
    pub stack_size: u64,
}

impl Default for Options {
    fn default() -> Self {
        Options { grants: Grants::default(), invoke: None, max_memory: None, stack_size: 8 << 20 }
    }
}

pub fn check_stack_size(bytes: u64) -> Result<()> {
    let (least, most) = (STACK_SIZES.start() >> 10, STACK_SIZES.end() >> 30);
    ensure!(STACK_SIZES.contains(&bytes), "a stack has from {least}K to {most}G");
    Ok(())
}

pub fn check_variable(variable: &OsStr) -> Result<()> {
    ensure!(!matches!(variable.as_bytes(), [] | [b'=', ..]), "the name of a variable is empty");
    ensure!(!variable.as_bytes().contains(&0), "a variable holds a zero byte");
    Ok(())
}

/// Compiles a binary module to the bytes of an executable.
pub fn build(module: &[u8], options: &Options, settings: &Settings) -> Result<Vec<u8>> {
    check_stack_size(options.stack_size)?;
    options.grants.variables.iter().try_for_each(|variable| check_variable(variable))?;
    let (program, interface) = close(module, options, settings)?;
    let image = generate(program, settings)?;
    let launch = interface.launch(&image, options);
    Ok(settings.timed("elf", || elf::link(image, &launch)))
}

/// What [`build`] has once it has optimized.
pub fn optimized(module: &[u8], options: &Options, settings: &Settings) -> Result<Program> {
    let (mut program, _) = close(module, options, settings)?;
    codegen::optimize(&mut program, settings)?;
    Ok(program)
}

/// What [`build`] has once it has generated code.
pub fn image(module: &[u8], options: &Options, settings: &Settings) -> Result<Image> {
    generate(close(module, options, settings)?.0, settings)
}

/// The trap that ended the executable called `name`, if one did, after where its report starts in the
/// standard error.
pub fn reported_trap(name: &str, output: &Output) -> Option<(usize, Trap)> {
    let start = |trap: Trap| {
        let report = format!("{name}: wasm trap: {}\n", trap.message());
        output.stderr.windows(report.len()).rposition(|text| text == report.as_bytes())
    };
    let found = (0..).map_while(Trap::from_code).filter_map(|trap| Some((start(trap)?, trap)));
    found.max_by_key(|&(start, _)| start).filter(|_| output.status.code() == Some(TRAP_STATUS.into()))
}

/// Decodes a module, checks that it can stand alone, and closes its world.
fn close(module: &[u8], options: &Options, settings: &Settings) -> Result<(Program, Interface)> {
    let mut program = decode::program(module, World::Open, settings)?;
    let interface = Interface::of(&program.module, options.invoke.as_deref().unwrap_or(START))?;
    if let Some(bytes) = options.max_memory {
        limit_memories(&mut program.module, bytes)?;
    }
    program.world = World::Closed { entries: interface.entries.clone() };
    Ok((program, interface))
}

fn limit_memories(module: &mut Module, bytes: u64) -> Result<()> {
    for memory in module.memories.values_mut() {
        let initial = memory.initial_bytes();
        ensure!(initial <= bytes, "a memory starts with {initial} bytes, but is limited to {bytes}");
        memory.limits.max = Some(memory.max_pages().min(bytes / PAGE_SIZE));
    }
    Ok(())
}

fn generate(program: Program, settings: &Settings) -> Result<Image> {
    let linkage = Linkage {
        addressing: Addressing::Fixed,
        type_ids: program.module.types.keys().map(|ty| ty.as_u32()).collect(),
        host_imports: vec![true; program.module.imports.len()],
    };
    codegen::compile(program, &linkage, settings)
}

/// How a module and the stub call each other.
struct Interface {
    /// For each import, its position in `imports::FUNCTIONS`.
    imports: Vec<usize>,
    /// The exports to call, in order. Only the last takes or returns anything.
    entries: Vec<String>,
    /// The type of the last entry.
    signature: Signature,
}

impl Interface {
    fn of(module: &Module, main: &str) -> Result<Interface> {
        if module.imports.iter().any(|import| (&*import.module, &*import.name) == THREAD_SPAWN) {
            bail!(decode::Unsupported::THREADS);
        }
        let imports = module.imports.iter().map(|import| resolve(module, import)).collect::<Result<_>>()?;
        let signature = main_signature(module, main)?.clone();
        let mut entries = vec![];
        if let Some(Entity::Func(func)) = module.export(INITIALIZE).filter(|_| main != INITIALIZE) {
            let found = module.signature(func);
            ensure!(
                *found == Signature::default(),
                "`{INITIALIZE}` has type {found}, but must have () -> ()"
            );
            entries.push(INITIALIZE.into());
        }
        entries.push(main.into());
        Ok(Interface { imports, entries, signature })
    }

    fn launch<'a>(self, image: &Image, options: &'a Options) -> Launch<'a> {
        let export = |name: &str| image.exports.iter().find(|export| export.name == name);
        let call = |name: &String| export(name).and_then(|export| export.call).expect("an entry is callable");
        let mut calls: Vec<_> =
            [image.instantiate].into_iter().chain(self.entries.iter().map(call)).collect();
        Launch {
            grants: &options.grants,
            stack_size: options.stack_size,
            imports: self.imports,
            // In a closed world, what is exported and cannot be called is a memory.
            wasi_memory: export(MEMORY).filter(|export| export.call.is_none()).map(|export| export.record),
            main: calls.pop().expect("there is an entry"),
            initializers: calls,
            signature: self.signature,
        }
    }
}

/// The position in `imports::FUNCTIONS` of the function that satisfies `import`.
fn resolve(module: &Module, import: &Import) -> Result<usize> {
    let name = format!("`{}.{}`", import.module.escape_debug(), import.name.escape_debug());
    let number = imports::FUNCTIONS.iter().position(|function| function.name == import.name);
    let Some(number) = number.filter(|_| import.module == imports::MODULE) else {
        bail!("unknown import {name}: an executable provides only the functions of `{}`", imports::MODULE);
    };
    let expected = signature(&imports::FUNCTIONS[number]);
    let Entity::Func(func) = import.entity else {
        bail!("import {name} must be a function of type {expected}");
    };
    let found = module.signature(func);
    ensure!(*found == expected, "import {name} has type {found}, but must have {expected}");
    Ok(number)
}

fn signature(function: &imports::Function) -> Signature {
    let types = |param: &Param| match param {
        Param::I32 => &[Type::I32][..],
        Param::I64 => &[Type::I64],
        Param::Array => &[Type::I32, Type::I32],
    };
    let params = function.params.iter().flat_map(types).copied().collect();
    Signature { params, results: if function.returns { vec![Type::I32] } else { vec![] } }
}

/// The type of the export `name`, if that is a function which a command line can call.
fn main_signature<'a>(module: &'a Module, name: &str) -> Result<&'a Signature> {
    let Some(Entity::Func(func)) = module.export(name) else {
        bail!("the module exports no function named `{name}`{}", alternatives(module));
    };
    let signature = module.signature(func);
    let is_number = |ty: &&Type| matches!(ty, Type::I32 | Type::I64 | Type::F32 | Type::F64);
    if let Some(ty) = signature.params.iter().find(|ty| !is_number(ty)) {
        bail!("`{name}` has a parameter of type {ty}, which a command line cannot supply");
    }
    Ok(signature)
}

/// The end of a message: the first few functions that `--invoke` could name.
fn alternatives(module: &Module) -> String {
    const SHOWN: usize = 8;
    let functions = module.exports.iter().filter(|export| matches!(export.entity, Entity::Func(_)));
    let mut names = functions.map(|export| format!("`{}`", export.name.escape_debug()));
    let shown: Vec<_> = names.by_ref().take(SHOWN).collect();
    let more = if names.next().is_some() { ", ..." } else { "" };
    if shown.is_empty() { String::new() } else { format!("; `--invoke` can call {}{more}", shown.join(", ")) }
}
