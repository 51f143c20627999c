//! The routines of an image, in order: one for each function, then the glue, then the host's entries.

use anyhow::Result;
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use super::clobbers::Compiled;
use super::data::{DataLayout, Glue};
use super::function::FunctionCompiler;
use super::image::Linkage;
use super::link::Unit;
use super::machine::asm::{Code, RoutineId};
use super::machine::convention::{CALLER_SAVED, Convention};
use super::x64::{glue, heap_glue};
use crate::ir::{FuncId, Function, Module, TypeId};
use crate::runtime::abi::{Helper, Routine, Trap};

/// The function's own code, or the code that calls it if it is an import.
pub fn for_function(
    compiler: &FunctionCompiler,
    linkage: &Linkage,
    func: FuncId,
    body: Option<Function>,
) -> Result<Compiled<Unit>> {
    let FunctionCompiler { module, layout, .. } = *compiler;
    let signature = module.signature(func);
    let mut changed = CALLER_SAVED;
    let (code, index) = match module.funcs[func].import {
        Some(import) if linkage.host_imports[import as usize] => {
            (glue::host_import(signature, layout, import), Routine::GLUE)
        }
        Some(import) => (glue::wasm_import(layout.import(import)), Routine::GLUE),
        None => {
            let body = body.expect("only an import has no body");
            let compiled = compiler.compile(func, body, linkage.every_position)?;
            changed = compiled.changed;
            (compiled.product, func.as_u32())
        }
    };
    let unit = Unit { code, name: module.name(func), index, popped: Convention::of(signature).popped };
    Ok(Compiled { product: unit, changed })
}

pub fn add_glue(units: &mut PrimaryMap<RoutineId, Unit>, layout: &DataLayout) {
    for kind in Glue::ALL {
        let code = match kind {
            Glue::Refill if let Some(span) = layout.span => heap_glue::refill(layout, span),
            Glue::Remember if layout.span.is_some() => heap_glue::remember(layout),
            Glue::Refill | Glue::Remember => break,
            Glue::CallHost => glue::call_host(layout),
            Glue::Throw => glue::throw(layout.helper(Helper::Throw), layout.glue(Glue::CallHost)),
            Glue::Uninitialized => glue::trap(Trap::UninitializedElement),
            Glue::Mismatch => glue::trap(Trap::IndirectCallTypeMismatch),
        };
        units.push(glue_unit(kind.name(), code));
    }
}

/// Adds an `Entry` for each signature among the functions that the host may call, and returns those.
pub fn add_entries(
    units: &mut PrimaryMap<RoutineId, Unit>,
    module: &Module,
    layout: &DataLayout,
    callable: impl Iterator<Item = FuncId>,
) -> FxHashMap<TypeId, RoutineId> {
    let mut entries = FxHashMap::default();
    for func in callable {
        let add = || units.push(glue_unit("entry", glue::entry(module.signature(func), layout)));
        entries.entry(module.funcs[func].ty).or_insert_with(add);
    }
    entries
}

fn glue_unit(name: &str, code: Code) -> Unit {
    Unit { code, name: name.into(), index: Routine::GLUE, popped: 0 }
}
