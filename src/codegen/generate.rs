//! Generating a whole program's image. Each function is selected, allocated, emitted and freed in one go,
//! in parallel with the others and without regard to them.

use std::time::Instant;

use anyhow::{Context, Result};
use cranelift_entity::EntityRef;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::data::{self, Glue, Layout, Record};
use super::image::{Address, Call, Export, Image, Linkage, MemoryPlan};
use super::link::{Unit, link};
use super::lower::{byte_scans, switches};
use super::machine::asm::Code;
use super::machine::convention::Convention;
use super::mir::Flow;
use super::x64::{emit, glue, select};
use super::{instantiate, regalloc};
use crate::ir::{Entity, FuncId, Function, Module, Program};
use crate::runtime::abi::{Helper, Routine, Trap};
use crate::settings::{OptLevel, Settings};
use crate::support::escape::printable;

pub fn generate(mut program: Program, linkage: &Linkage, settings: &Settings) -> Result<Image> {
    data::check_sizes(&program.module)?;
    let initial = instantiate::prepare(&mut program);
    let (layout, data) = settings.timed("data", || data::lay_out(&program, &initial, linkage))?;
    let exports: Vec<_> = program.live_exports().cloned().collect();
    let Program { module, bodies, .. } = program;

    let start = Instant::now();
    settings.progress.begin("generating code", bodies.len());
    let bodies = Vec::from(bodies).into_par_iter().enumerate().inspect(|_| settings.progress.step());
    let units =
        bodies.map(|(index, body)| routine(&module, &layout, linkage, FuncId::new(index), body, settings));
    let mut units = units.collect::<Result<Vec<Unit>>>()?;
    settings.log("code", start, || {
        let total = |of: fn(&Code) -> usize| units.iter().map(|unit| of(&unit.code)).sum::<usize>();
        format!("{} bytes, {} spills", total(|code| code.bytes.len()), total(|code| code.spills as usize))
    });

    units[initial.function.index()].index = Routine::GLUE;
    let glue_unit = |name: &str, code| Unit { code, name: name.into(), index: Routine::GLUE, popped: 0 };
    units.extend(Glue::ALL.map(|glue| match glue {
        Glue::CallHost => glue_unit("call_host", glue::call_host()),
        Glue::Throw => {
            glue_unit("throw", glue::throw(layout.helper(Helper::Throw), layout.routine(Glue::CallHost)))
        }
        Glue::Uninitialized => glue_unit("uninitialized_element", glue::trap(Trap::UninitializedElement)),
        Glue::Mismatch => glue_unit("type_mismatch", glue::trap(Trap::IndirectCallTypeMismatch)),
    }));
    let mut entries = FxHashMap::default();
    for func in exports.iter().filter_map(|export| export.entity.func()).chain([initial.function]) {
        entries.entry(module.funcs[func].ty).or_insert_with(|| {
            units.push(glue_unit("entry", glue::entry(module.signature(func))));
            units.len() - 1
        });
    }

    let mut image = settings.timed("link", || link(units, data))?;
    let call = |func: FuncId| Call {
        entry: image.routines[entries[&module.funcs[func].ty]].start,
        code: image.routines[func.index()].start,
    };
    let address = |record| match record {
        Record::Own(offset) => Address::Image(image.data_offset + offset),
        Record::Imported(import) => Address::Import(import),
    };
    image.instantiate = call(initial.function);
    for export in exports {
        let record = match export.entity {
            Entity::Func(func) => Record::Own(layout.func_refs[&func]),
            Entity::Table(table) => layout.tables[table].record,
            Entity::Memory(memory) => layout.memories[memory],
            Entity::Global(global) => layout.globals[global],
            Entity::Tag(tag) => layout.tags[tag],
        };
        image.exports.push(Export {
            name: export.name,
            record: address(record),
            call: export.entity.func().map(call),
        });
    }
    for table in layout.tables.values() {
        if let Address::Image(record) = address(table.record) {
            image.tables.push(record);
        }
    }
    for (id, &record) in layout.memories.iter() {
        if let Address::Image(record) = address(record) {
            image.memories.push(MemoryPlan {
                record,
                fixed: layout.fixed_memory == Some(id),
                contents: initial.contents(id),
            });
        }
    }
    Ok(image)
}

fn routine(
    module: &Module,
    layout: &Layout,
    linkage: &Linkage,
    func: FuncId,
    body: Option<Function>,
    settings: &Settings,
) -> Result<Unit> {
    let (signature, name) = (module.signature(func), module.name(func));
    let (code, index) = match module.funcs[func].import {
        Some(import) if linkage.host_imports[import as usize] => (
            glue::host_import(signature, layout.import(import), layout.routine(Glue::CallHost)),
            Routine::GLUE,
        ),
        Some(import) => (glue::wasm_import(layout.import(import)), Routine::GLUE),
        None => {
            let code = compile(module, layout, func, body.expect("only an import has no body"), settings);
            (
                code.with_context(|| {
                    format!("internal error: wrong register allocation in {}", printable(&name))
                })?,
                func.as_u32(),
            )
        }
    };
    Ok(Unit { code, name, index, popped: Convention::of(signature).popped })
}

fn compile(
    module: &Module,
    layout: &Layout,
    func: FuncId,
    mut body: Function,
    settings: &Settings,
) -> Result<Code> {
    if body.has_call_suffixes() {
        body.settle_call_suffixes();
    }
    switches::lower(&mut body);
    if settings.level > OptLevel::O0 {
        byte_scans::widen(&mut body);
    }
    let flow = Flow::of(&body);
    let mir = select::select(module, layout, func, &body, &flow.cfg);
    drop(body);
    let allocation = regalloc::allocate(&mir, &flow);
    if settings.verify {
        regalloc::check(&mir, &flow.cfg, &allocation)?;
    }
    Ok(Code { spills: allocation.spill_count() as u32, ..emit::emit(&mir, &flow, &allocation) })
}
