//! From a module to an executable: decoding, closing its world, generating code, and linking with the stub.

mod embed;
mod imports;
mod interface;
mod options;
#[cfg(test)]
mod tests;
mod training;
mod trap_report;

use anyhow::{Result, ensure};

pub use self::embed::read as read_embedded;
pub use self::options::{
    DEFAULT_STACK_SIZE, Embed, Options, check_directory, check_stack_size, check_variable,
};
pub use self::trap_report::{reported_reason, reported_trap};
pub use crate::load::elf::{Directory, Embedded, Grants, Tree};

use self::interface::Interface;
use crate::codegen::{self, Addressing, Image, Linkage};
use crate::component::{self, Entry};
use crate::debug::Lines;
use crate::driver::input::Input;
use crate::ir::{Module, Program, Signature, World};
use crate::load::elf;
use crate::profile;
use crate::runtime::abi::PAGE_SIZE;
use crate::runtime::imports::START;
use crate::settings::Settings;
use crate::support::threads;

/// An executable.
pub struct Built {
    pub bytes: Vec<u8>,
    /// The type of the export that it calls.
    pub signature: Signature,
    /// What the user should know about it.
    pub notes: Vec<String>,
}

/// Compiles a binary module or component.
pub fn build(module: &[u8], options: &Options, settings: &Settings) -> Result<Built> {
    build_with(module, &embed::read(options)?, options, settings)
}

/// As [`build`], for a caller that has read the `embedded` files already.
pub fn build_with(module: &[u8], embedded: &Tree, options: &Options, settings: &Settings) -> Result<Built> {
    options.check()?;
    let input = read(module, options, settings)?;
    let (program, mut interface) = close(&input, options, settings)?;
    let lines = if options.strip_debug { Lines::Ignored } else { Lines::FromDwarf };
    let source = settings.timed("source", || input.source(lines));
    drop(input);
    let linkage =
        Linkage { every_position: source.has_lines(), ..linkage(&program.module, &interface, options) };
    let image = codegen::compile(program, &linkage, settings)?;
    let notes = std::mem::take(&mut interface.notes);
    let launch = interface.launch(&image, options, settings, embedded);
    let bytes = settings.timed("elf", || elf::link(image, &source, &launch));
    Ok(Built { bytes, signature: launch.signature, notes })
}

/// What [`build`] has once it has optimized.
pub fn optimized(module: &[u8], options: &Options, settings: &Settings) -> Result<Program> {
    let (mut program, _) = close(&read(module, options, settings)?, options, settings)?;
    codegen::optimize(&mut program, settings)?;
    Ok(program)
}

/// What [`build`] has once it has allocated registers, as text.
pub fn machine_ir(module: &[u8], options: &Options, settings: &Settings) -> Result<String> {
    let (program, interface) = close(&read(module, options, settings)?, options, settings)?;
    let linkage = linkage(&program.module, &interface, options);
    codegen::machine_ir(program, &linkage, settings)
}

/// What [`build`] has once it has generated code.
pub fn image(module: &[u8], options: &Options, settings: &Settings) -> Result<Image> {
    let (program, interface) = close(&read(module, options, settings)?, options, settings)?;
    let linkage = linkage(&program.module, &interface, options);
    codegen::compile(program, &linkage, settings)
}

/// Links the input if it is a component, and checks that the host has what that imports.
fn read<'a>(bytes: &'a [u8], options: &Options, settings: &Settings) -> Result<Input<'a>> {
    threads::ensure_pool();
    let input =
        Input::new(bytes, options.invoke.as_deref().map_or(Entry::Command, Entry::Function), settings)?;
    if let Some(linked) = &input.linked {
        let unknown: Vec<_> =
            linked.unknown_imports.iter().map(|name| format!("`{}`", name.escape_debug())).collect();
        ensure!(
            unknown.is_empty() || options.trap_unknown_imports,
            "unknown {} {}: an executable provides only `wasi:cli/command` of WASI 0.2; \
             `--unknown-imports trap` makes a call of any other function a trap",
            if unknown.len() == 1 { "import" } else { "imports" },
            unknown.join(", "),
        );
    }
    Ok(input)
}

/// Decodes the input, checks that it can stand alone, and closes its world.
fn close(input: &Input, options: &Options, settings: &Settings) -> Result<(Program, Interface)> {
    let mut program = input.decode(World::Open, settings)?;
    let main = match &options.invoke {
        None => START.into(),
        Some(name) if input.linked.is_some() => component::export_name(name),
        Some(name) => name.clone(),
    };
    let mut interface = Interface::of(&program.module, &main, input.linked.is_some(), options)?;
    ensure!(
        !(interface.spawns_threads() && program.module.types.has_aggregates()),
        "unsupported feature: garbage-collected types in a module that spawns threads"
    );
    interface.notes.extend(profile::check_fit(&program)?);
    if let Some(path) = &options.profile_output {
        let prepare = || training::prepare(&mut program, input.module(), path);
        interface.training = Some(settings.timed("instrument", prepare)?);
    }
    program.promises.unknown_imports_trap = options.trap_unknown_imports;
    if let Some(bytes) = options.max_memory {
        limit_memories(&mut program.module, bytes)?;
    }
    program.module.limit_fixed_memory();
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

fn linkage(module: &Module, interface: &Interface, options: &Options) -> Linkage {
    Linkage {
        addressing: Addressing::Fixed,
        store_types: None,
        host_imports: vec![true; module.imports.len()],
        has_threads: interface.spawns_threads() || options.as_if_threaded && !module.types.has_aggregates(),
        every_position: false,
    }
}
