//! From a module to code for hosted instances: a package for this process, or an object file.

use anyhow::{Result, ensure};

use super::cache::{Cache, Recipe, digest};
use super::native::Options;
use crate::codegen::{self, Addressing, Image, Linkage};
use crate::debug::{Lines, Source};
use crate::decode;
use crate::ir::{Entity, Program, World};
use crate::load::hosted::{Interface, Package};
use crate::load::object::{self, Api, Object};
use crate::profile;
use crate::runtime::hosted::Limits;
use crate::runtime::imports::THREAD_SPAWN_NAME;
use crate::settings::Settings;
use crate::support::threads;

/// Compiles a binary module.
pub fn package(module: &[u8], settings: &Settings) -> Result<Package> {
    package_of(read(module, settings)?, &Source::read(module), settings)
}

/// As [`package`], for a module that has been decoded in an open world.
pub fn package_of(program: Program, source: &Source, settings: &Settings) -> Result<Package> {
    let interface = Interface::of(&program.module);
    if interface.impossible_import().is_some() {
        return Ok(Package::without_code(interface));
    }
    Ok(Package::new(interface, &compile(program, settings)?, source, settings.gc_stress))
}

/// As [`package`], by way of the user's cache. Any failure of that is only a miss.
pub fn cached_package(module: &[u8], settings: &Settings) -> Result<Package> {
    threads::ensure_pool();
    let (Ok(cache), Ok(recipe)) = (Cache::open(), Recipe::for_package(settings)) else {
        return package(module, settings);
    };
    let key = recipe.key(digest::of_bytes(module));
    if let Ok(bytes) = cache.read(key)
        && let Ok(package) = Package::from_bytes(&bytes)
    {
        return Ok(package);
    }
    let package = package(module, settings)?;
    if package.contents.len() < u32::MAX as usize {
        let _ = cache.put(key, &package.to_bytes());
    }
    Ok(package)
}

/// Compiles a binary module to an object file, whose names are made from `stem`. With it comes what the user should
/// know about it.
pub fn object(
    module: &[u8],
    stem: &str,
    options: &Options,
    settings: &Settings,
) -> Result<(Object, Vec<String>)> {
    options.check_for_object()?;
    let program = read(module, settings)?;
    let notes = Vec::from_iter(profile::check_fit(&program)?);
    let limits = Limits {
        max_memory: options.max_memory.unwrap_or(Limits::NO_MAXIMUM),
        stack_size: options.stack_size,
    };
    let memories = program.module.memories.values();
    let initial = memories.fold(0, |sum: u64, memory| sum.saturating_add(memory.initial_bytes()));
    let limit = limits.max_memory;
    ensure!(initial <= limit, "its memory starts with {initial} bytes, but is limited to {limit}");
    let interface = Interface::of(&program.module);
    // A refusal should not wait for the compiler.
    Api::new(&interface, stem, options.trap_unknown_imports)?;

    let lines = if options.strip_debug { Lines::Ignored } else { Lines::FromDwarf };
    let source = settings.timed("source", || Source::of_module(module, lines));
    let image = compile(program, settings)?;
    settings.timed("elf", || {
        let package = Package::new(interface, &image, &source, settings.gc_stress);
        let api = Api::new(&package.interface, stem, options.trap_unknown_imports)?;
        Ok((object::link(&package, &image, &api, limits)?, notes))
    })
}

fn read(module: &[u8], settings: &Settings) -> Result<Program> {
    threads::ensure_pool();
    ensure!(
        !wasmparser::Parser::is_component(module),
        "unsupported feature: a component can only become an executable"
    );
    let program = decode::program(module, World::Open, settings)?;
    ensure!(
        !program.module.spawns_threads(),
        "unsupported feature: a module that imports `{THREAD_SPAWN_NAME}` can only become an executable"
    );
    Ok(program)
}

fn compile(mut program: Program, settings: &Settings) -> Result<Image> {
    // The host cannot reach these. A table that the module never changes is then constant, and instances share it.
    program.module.exports.retain(|export| !matches!(export.entity, Entity::Table(_) | Entity::Tag(_)));
    let linkage = Linkage {
        addressing: Addressing::Hosted,
        store_types: None,
        host_imports: vec![true; program.module.imports.len()],
        has_threads: false,
        every_position: false,
    };
    codegen::compile(program, &linkage, settings)
}
