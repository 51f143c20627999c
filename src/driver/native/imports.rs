//! Checking that the stub provides each import of a module.

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashSet;

use crate::analysis::import_effects;
use crate::ir::{Entity, Import, Module, Signature, Type};
use crate::load::elf::Provider;
use crate::runtime::imports::{self, THREAD_SPAWN_NAME, THREAD_START};
use crate::runtime::preview2;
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
            Provider::Wasi(number) => {
                check_type(module, import, import_effects::signature(&imports::FUNCTIONS[number]))?
            }
            Provider::Preview2(number) => {
                check_type(module, import, lifted_signature(&preview2::FUNCTIONS[number]))?
            }
            Provider::ThreadSpawn => {
                check_type(module, import, import_effects::signature(&imports::THREAD_SPAWN))?
            }
            Provider::Memory => ensure!(
                memory_names.insert((&import.module, &import.name)),
                "the memory `{}` is imported twice, and an executable makes one for each import",
                name(import)
            ),
            Provider::Trap { .. } => {}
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

fn check_type(module: &Module, import: &Import, expected: Signature) -> Result<()> {
    let name = name(import);
    let Entity::Func(func) = import.entity else {
        bail!("import `{name}` must be a function of type {expected}");
    };
    let found = module.signature(func);
    ensure!(*found == expected, "import `{name}` has type {found}, but must have {expected}");
    Ok(())
}

/// The core type of a function of WASI 0.2. A result of several values is returned by address.
fn lifted_signature(row: &preview2::Function) -> Signature {
    let mut results: Vec<_> = row.result.iter().flat_map(flatten).collect();
    if results.len() > 1 {
        results = vec![Type::I32];
    }
    Signature { params: row.params.iter().flat_map(flatten).collect(), results }
}

/// The table's types nest only a few deep, and hold no floats.
fn flatten(ty: &preview2::Type) -> Vec<Type> {
    use preview2::Type::*;
    let payloads = match *ty {
        Bool | U8 | U16 | U32 | Enum(_) | Flags(_) | Own(_) | Borrow(_) => return vec![Type::I32],
        U64 => return vec![Type::I64],
        String | List(_) => return vec![Type::I32; 2],
        Tuple(fields) => return fields.iter().flat_map(flatten).collect(),
        Record(fields) => return fields.iter().flat_map(|(_, field)| flatten(field)).collect(),
        Variant(cases) => cases.iter().map(|&(_, payload)| payload).collect(),
        Option(&some) => vec![Some(some)],
        Result { ok, error } => vec![*ok, *error],
    };
    let mut flat = vec![Type::I32];
    for payload in payloads.iter().flatten() {
        for (position, ty) in (1..).zip(flatten(payload)) {
            if position == flat.len() {
                flat.push(ty);
            } else if ty == Type::I64 {
                flat[position] = ty;
            }
        }
    }
    flat
}

fn name(import: &Import) -> String {
    format!("{}.{}", import.module.escape_debug(), import.name.escape_debug())
}
