//! The functions by which the host enters a linked component.

use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use wasm_encoder::{BlockType, Function, ValType};

use super::abi::{Abi, Lifted, Passing};
use super::merge::Generated;
use super::types::{FuncType, MAX_FLAT_PARAMS, Scalar, Shape, Type, TypeId};
use super::without_compatible_version;
use crate::ir::Entity;
use crate::runtime::imports::START;
use crate::support::escape::first_few;

pub type Functions = [(String, Rc<Lifted>)];

/// The `run` of `wasi:cli/run`.
pub fn find_run(functions: &Functions) -> Option<&Lifted> {
    let is_run =
        |name: &str| name.strip_suffix("#run").and_then(without_compatible_version) == Some("wasi:cli/run");
    functions.iter().find(|(name, _)| is_run(name)).map(|(_, lifted)| &**lifted)
}

/// Exports `_start`, which calls `run`, and exits with a failure if that returns one.
pub fn export_command(abi: &mut Abi, functions: &Functions) -> Result<()> {
    let Some(run) = find_run(functions) else {
        bail!(
            "the component is not a command: it exports no `wasi:cli/run` of version 0.2{}",
            alternatives(abi, functions)
        );
    };
    let status = abi.types.intern(Type::Result(None, None));
    ensure!(
        run.ty == abi.types.func(vec![], Some(status)),
        "`wasi:cli/run` does not have the type that WASI 0.2 gives it"
    );
    let host = abi.host()?;
    let run = abi.adapter("run", run, host, Passing::Canonical)?;
    let exit = abi.merger.import("wasi:cli/exit", "exit", wasm_encoder::FuncType::new([ValType::I32], []));

    let mut function = Function::new([]);
    let mut code = function.instructions();
    code.call(run.as_u32()).if_(BlockType::Empty).i32_const(1).call(exit.as_u32()).end().end();
    let ty = wasm_encoder::FuncType::new([], []);
    let start =
        abi.merger.add_function(Generated { name: START.into(), ty, body: function.into_raw_body() })?;
    abi.merger.export(START, Entity::Func(start));
    Ok(())
}

/// Exports the function `name`, with its flattened type.
pub fn export_function(abi: &mut Abi, functions: &Functions, name: &str) -> Result<()> {
    let Some((_, lifted)) = functions.iter().find(|(found, _)| found == name) else {
        bail!("the component exports no function named `{name}`{}", alternatives(abi, functions));
    };
    ensure!(
        suits_command_line(abi, lifted.ty),
        "`{name}` takes or returns something other than a few numbers, which a command line cannot handle"
    );
    let host = abi.host()?;
    let adapter = abi.adapter(name, lifted, host, Passing::Canonical)?;
    abi.merger.export(&export_name(name), Entity::Func(adapter));
    Ok(())
}

/// Exports each function, to take the addresses of its arguments and of its results in the exchange memory.
pub fn export_all(abi: &mut Abi, functions: &Functions) -> Result<()> {
    let host = abi.host()?;
    for (name, lifted) in functions {
        let adapter = abi.adapter(name, lifted, host, Passing::Pointers)?;
        abi.merger.export(&export_name(name), Entity::Func(adapter));
    }
    Ok(())
}

/// What the linked module exports a function of the component as. It cannot be the name of anything else.
pub fn export_name(function: &str) -> String {
    format!("{function}()")
}

fn suits_command_line(abi: &Abi, ty: FuncType) -> bool {
    let is_number = |ty: TypeId| match abi.types.layout(ty).shape {
        Shape::Scalar(scalar) => !matches!(scalar, Scalar::Own(_) | Scalar::Borrow(_)),
        _ => false,
    };
    [ty.params, ty.results].into_iter().all(|tuple| match &abi.types[tuple] {
        Type::Tuple(fields) => fields.len() <= MAX_FLAT_PARAMS && fields.iter().copied().all(is_number),
        _ => false,
    })
}

/// The end of a message: the first few functions that `--invoke` could name.
fn alternatives(abi: &Abi, functions: &Functions) -> String {
    let callable = functions.iter().filter(|(_, lifted)| suits_command_line(abi, lifted.ty));
    match first_few(callable.map(|(name, _)| name.as_str())) {
        names if names.is_empty() => names,
        names => format!("; `--invoke` can call {names}"),
    }
}
