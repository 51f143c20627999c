//! Generating a whole program's image. Each function is selected, allocated, emitted and freed in one go,
//! in parallel with the others of its wave.

use std::time::Instant;

use anyhow::Result;
use cranelift_entity::PrimaryMap;

use super::clobbers::{Compiled, compile_in_waves};
use super::data::{self, Data, DataLayout, routine_of};
use super::function::FunctionCompiler;
use super::image::{Image, Linkage};
use super::instantiate::{self, Initial};
use super::interface::Describer;
use super::link::{Placement, Unit, link};
use super::machine::asm::RoutineId;
use super::routines;
use crate::analysis::order_by_heat;
use crate::ir::{FuncId, Function, Module, Program};
use crate::runtime::abi::Routine;
use crate::settings::Settings;

pub fn generate(mut program: Program, linkage: &Linkage, settings: &Settings) -> Result<Image> {
    let (initial, layout, data) = lay_out_instance(&mut program, linkage, settings)?;
    let exports: Vec<_> = program.live_exports().cloned().collect();
    let mut funcs: Vec<FuncId> = program.bodies.keys().collect();
    if program.measurements.is_some() {
        order_by_heat(&program, &mut funcs);
    }
    let Program { module, bodies, inlinings, .. } = program;

    let mut units = compile_functions(&module, &layout, linkage, settings, bodies)?;
    // It is no function of the module, so backtraces leave it out.
    units[routine_of(initial.function)].index = Routine::GLUE;
    routines::add_glue(&mut units, &layout);
    let exported = exports.iter().filter_map(|export| export.entity.func());
    let entries = routines::add_entries(&mut units, &module, &layout, exported.chain([initial.function]));

    settings.timed("link", || {
        let glue = units.keys().skip(funcs.len());
        let order: Vec<RoutineId> = funcs.into_iter().map(routine_of).chain(glue).collect();
        let placement = Placement::new(&units, &order, &data)?;
        let describer =
            Describer { module: &module, layout: &layout, placement: &placement, entries: &entries };
        let interface = describer.describe(&initial, exports);
        Ok(link(units, data, &placement, interface, inlinings))
    })
}

/// The machine IR that [`generate`] would emit for each function, as text.
pub fn list_machine_ir(mut program: Program, linkage: &Linkage, settings: &Settings) -> Result<String> {
    let (_, layout, _) = lay_out_instance(&mut program, linkage, settings)?;
    let Program { module, bodies, inlinings, .. } = program;
    let listings = compile_in_waves(bodies, |func, body, clobbers| match body {
        Some(body) => FunctionCompiler { module: &module, layout: &layout, clobbers, settings }
            .list(func, body, &inlinings),
        None => Ok(Compiled { product: String::new(), changed: clobbers.of(func) }),
    })?;
    Ok(listings.concat())
}

/// Adds the instantiating function to `program`, and lays out the data that its code refers to.
fn lay_out_instance(
    program: &mut Program,
    linkage: &Linkage,
    settings: &Settings,
) -> Result<(Initial, DataLayout, Data)> {
    data::check_initial_sizes(&program.module)?;
    let initial = instantiate::prepare(program);
    let (layout, data) = settings.timed("data", || data::lay_out(program, &initial, linkage))?;
    Ok((initial, layout, data))
}

fn compile_functions(
    module: &Module,
    layout: &DataLayout,
    linkage: &Linkage,
    settings: &Settings,
    bodies: PrimaryMap<FuncId, Option<Function>>,
) -> Result<PrimaryMap<RoutineId, Unit>> {
    let start = Instant::now();
    settings.progress.begin("generating code", bodies.len());
    let units = compile_in_waves(bodies, |func, body, clobbers| {
        settings.progress.step();
        routines::for_function(&FunctionCompiler { module, layout, clobbers, settings }, linkage, func, body)
    })?;
    settings.log("code", start, || {
        let bytes: usize = units.iter().map(|unit| unit.code.bytes.len()).sum();
        let spills: usize = units.iter().map(|unit| unit.code.spills).sum();
        format!("{bytes} bytes, {spills} spills")
    });
    Ok(units.into())
}
