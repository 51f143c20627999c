//! Checking that the stub provides each import of a module.

use anyhow::{Result, bail, ensure};

use crate::analysis::import_effects;
use crate::decode::{THREAD_SPAWN, Unsupported};
use crate::ir::{Entity, Import, Module};
use crate::runtime::imports;

/// For each import, the position in `imports::FUNCTIONS` of the function that satisfies it.
pub fn resolve_all(module: &Module) -> Result<Vec<usize>> {
    if module.imports.iter().any(|import| import.is_named(THREAD_SPAWN)) {
        bail!(Unsupported::THREADS);
    }
    module.imports.iter().map(|import| resolve(module, import)).collect()
}

fn resolve(module: &Module, import: &Import) -> Result<usize> {
    let name = format!("`{}.{}`", import.module.escape_debug(), import.name.escape_debug());
    let Some(position) = find(import) else {
        bail!("unknown import {name}: an executable provides only the functions of `{}`", imports::MODULE);
    };
    let expected = import_effects::signature(&imports::FUNCTIONS[position]);
    let Entity::Func(func) = import.entity else {
        bail!("import {name} must be a function of type {expected}");
    };
    let found = module.signature(func);
    ensure!(*found == expected, "import {name} has type {found}, but must have {expected}");
    Ok(position)
}

fn find(import: &Import) -> Option<usize> {
    if import.module != imports::MODULE {
        return None;
    }
    imports::FUNCTIONS.iter().position(|function| function.name == import.name)
}
