//! Checking that the stub provides each import of a module.

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashSet;

use crate::analysis::import_effects;
use crate::ir::{Entity, Import, Module, Signature, Type};
use crate::load::elf::Provider;
use crate::runtime::imports::{self, THREAD_SPAWN_NAME, THREAD_START};
use crate::support::escape::printable;

/// What satisfies each import. If `trap_unknown`, a function that we lack is satisfied by a trap.
///
/// WASI 0.2 and the canonical ABI's traps are only for a linked component, which imports nothing of preview 1.
pub fn resolve_all(module: &Module, is_component: bool, trap_unknown: bool) -> Result<Vec<Provider>> {
    let can_spawn = match check_threads(module) {
        Ok(()) => true,
        Err(_) if trap_unknown => false,
        Err(error) => return Err(error),
    };
    let mut providers = vec![];
    let mut missing = vec![];
    for import in &module.imports {
        if is_component && let Some(number) = import_effects::preview2_number(import) {
            providers.push(Provider::Preview2(number));
        } else if let Some(number) = import_effects::number(import) {
            providers.push(Provider::Wasi(number));
        } else if import.is_thread_spawn() && can_spawn {
            providers.push(Provider::ThreadSpawn);
        } else if module.is_shared_memory(import) {
            providers.push(Provider::Memory);
        } else if is_component && import.is_canonical_trap() {
            providers.push(Provider::Trap {
                name: import.module.clone(),
                reason: printable(&import.name).to_string(),
            });
        } else if trap_unknown && import.entity.func().is_some() {
            providers.push(Provider::Trap { name: name(import), reason: "unknown import".into() });
        } else {
            missing.push(import);
        }
    }
    ensure!(missing.is_empty(), describe_missing(&missing));

    let mut memory_names = FxHashSet::default();
    for (import, provider) in module.imports.iter().zip(&providers) {
        match *provider {
            Provider::Wasi(number) => check_type(module, import, &imports::FUNCTIONS[number])?,
            Provider::ThreadSpawn => check_type(module, import, &imports::THREAD_SPAWN)?,
            Provider::Memory => ensure!(
                memory_names.insert((&import.module, &import.name)),
                "the memory `{}` is imported twice, and an executable makes one for each import",
                name(import)
            ),
            // The linker has checked the component's imports against the table.
            Provider::Preview2(_) | Provider::Trap { .. } => {}
        }
    }
    Ok(providers)
}

/// Checks that `module`, if it spawns threads, can have an instance in each.
fn check_threads(module: &Module) -> Result<()> {
    if !module.spawns_threads() {
        return Ok(());
    }
    ensure!(
        module.memories.values().all(|memory| memory.import.is_some()),
        "it imports `{THREAD_SPAWN_NAME}` but defines a memory, which its threads would not share; \
         link it with `--import-memory --export-memory --shared-memory`"
    );
    if let Some(Entity::Func(func)) = module.export(THREAD_START) {
        let found = module.signature(func);
        let expected = Signature { params: vec![Type::I32; 2], results: vec![] };
        ensure!(*found == expected, "`{THREAD_START}` has type {found}, but must have {expected}");
    }
    Ok(())
}

fn describe_missing(missing: &[&Import]) -> String {
    let noun = if missing.len() == 1 { "import" } else { "imports" };
    let names: Vec<_> = missing.iter().map(|import| format!("`{}`", name(import))).collect();
    let mut message = format!("unknown {noun} {}: ", names.join(", "));
    message += &format!(
        "an executable provides only the functions of `{}`, `{}` and shared memories",
        imports::MODULE,
        THREAD_SPAWN_NAME
    );
    if missing.iter().all(|import| import.entity.func().is_some()) {
        message += "; `--unknown-imports trap` makes a call of any other function a trap";
    }
    message
}

fn check_type(module: &Module, import: &Import, row: &imports::Function) -> Result<()> {
    let (name, expected) = (name(import), import_effects::signature(row));
    let Entity::Func(func) = import.entity else {
        bail!("import `{name}` must be a function of type {expected}");
    };
    let found = module.signature(func);
    ensure!(*found == expected, "import `{name}` has type {found}, but must have {expected}");
    Ok(())
}

fn name(import: &Import) -> String {
    format!("{}.{}", import.module.escape_debug(), import.name.escape_debug())
}
