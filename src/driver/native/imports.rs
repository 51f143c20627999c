//! Checking that the stub provides each import of a module.

use anyhow::{Result, bail, ensure};

use crate::analysis::import_effects;
use crate::decode::{THREAD_SPAWN, Unsupported};
use crate::ir::{Entity, Import, Module};
use crate::load::elf::Provider;
use crate::runtime::imports;

/// What satisfies each import. If `trap_unknown`, a function that WASI lacks is satisfied by a trap.
pub fn resolve_all(module: &Module, trap_unknown: bool) -> Result<Vec<Provider>> {
    let mut missing = vec![];
    for import in &module.imports {
        let may_trap = trap_unknown && import.entity.func().is_some();
        if find(import).is_none() && !may_trap {
            missing.push(import);
        }
    }
    if missing.is_empty() {
        return module.imports.iter().map(|import| resolve(module, import)).collect();
    }
    if module.imports.iter().any(|import| import.is_named(THREAD_SPAWN)) {
        bail!(Unsupported::THREADS);
    }
    bail!(describe_missing(&missing))
}

fn describe_missing(missing: &[&Import]) -> String {
    let noun = if missing.len() == 1 { "import" } else { "imports" };
    let names: Vec<_> = missing.iter().map(|import| format!("`{}`", name(import))).collect();
    let mut message = format!("unknown {noun} {}: ", names.join(", "));
    message += &format!("an executable provides only the functions of `{}`", imports::MODULE);
    if missing.iter().all(|import| import.entity.func().is_some()) {
        message += "; `--unknown-imports trap` makes a call of any other a trap";
    }
    message
}

fn resolve(module: &Module, import: &Import) -> Result<Provider> {
    let name = name(import);
    let Some(position) = find(import) else { return Ok(Provider::Trap { name }) };
    let expected = import_effects::signature(&imports::FUNCTIONS[position]);
    let Entity::Func(func) = import.entity else {
        bail!("import `{name}` must be a function of type {expected}");
    };
    let found = module.signature(func);
    ensure!(*found == expected, "import `{name}` has type {found}, but must have {expected}");
    Ok(Provider::Wasi(position))
}

fn name(import: &Import) -> String {
    format!("{}.{}", import.module.escape_debug(), import.name.escape_debug())
}

fn find(import: &Import) -> Option<usize> {
    if import.module != imports::MODULE {
        return None;
    }
    imports::FUNCTIONS.iter().position(|function| function.name == import.name)
}
