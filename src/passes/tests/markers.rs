//! The modules in `tests/markers`. A *marker* is a call of `env.missed` that the pipeline must prove dead.
//!
//! A pass that deleted every call would remove them too. So each module is also run, before and after
//! `opt`, and so is a twin in which every marker has moved to the other arm of its `if`, where it must stay.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

use super::case::{Case, check_all};
use crate::driver::rewrite;
use crate::ir::Type;
use crate::settings::OptLevel;
use crate::{Linker, Trap, Value, ValueType, passes};

const MODULES: &str = "tests/markers/*.wat";
const DEAD_MARKER: &str = "(then (call $missed))";
const LIVE_MARKER: &str = "(then) (else (call $missed))";
/// Each export is called with every combination of these.
const ARGUMENTS: [i32; 3] = [0, 1, 6];

#[test]
fn markers_are_proved_dead() {
    check_all(MODULES, |case| {
        let mut program = case.decode(&case.binaries()?[0])?;
        ensure!(program.to_string().contains("call missed"), "there is no marker");
        passes::run(&mut program, passes::Output::WebAssembly, &case.settings)?;
        ensure!(!program.to_string().contains("call missed"), "the marker is left:\n{program}");
        Ok(())
    });
}

#[test]
fn modules_behave_alike_without_their_dead_markers() {
    check_all(MODULES, |case| {
        let calls = compare_with_optimized(&case)?;
        ensure!(calls.iter().all(|call| call.markers_reached == 0), "a marker is not dead");
        Ok(())
    });
}

#[test]
fn live_markers_stay() {
    check_all(MODULES, |case| {
        let twin = Case { text: case.text.replace(DEAD_MARKER, LIVE_MARKER), ..case };
        let calls = compare_with_optimized(&twin)?;
        ensure!(calls.iter().any(|call| call.markers_reached > 0), "no call comes to a marker's `if`");
        Ok(())
    });
}

/// What one call of an export did.
#[derive(Debug, PartialEq)]
struct Behavior {
    outcome: Result<Vec<Value>, Option<Trap>>,
    markers_reached: u32,
}

/// Makes every call in the module and in what `opt` makes of it, and returns what both did.
fn compare_with_optimized(case: &Case) -> Result<Vec<Behavior>> {
    let original = case.binaries()?.swap_remove(0);
    let options =
        rewrite::Options { settings: case.settings.clone(), command: case.is_command, ..Default::default() };
    let optimized = rewrite::optimize(&original, &options)?.bytes;

    let module = case.decode(&original)?.module;
    let mut behaviors = vec![];
    for export in &module.exports {
        let Some(func) = export.entity.func() else { continue };
        for args in argument_lists(&module.signature(func).params)? {
            let expected = call(&original, &export.name, &args)?;
            let found = call(&optimized, &export.name, &args)?;
            ensure!(found == expected, "{}{args:?} gave {found:?} in place of {expected:?}", export.name);
            behaviors.push(expected);
        }
    }
    Ok(behaviors)
}

fn argument_lists(params: &[Type]) -> Result<Vec<Vec<Value>>> {
    let mut lists = vec![vec![]];
    for &ty in params {
        let mut longer = vec![];
        for number in ARGUMENTS {
            let value = match ty {
                Type::I32 => Value::I32(number),
                Type::F64 => Value::F64(number.into()),
                _ => bail!("there are no arguments of type {ty}"),
            };
            longer.extend(lists.iter().map(|list| [list, &[value][..]].concat()));
        }
        lists = longer;
    }
    Ok(lists)
}

/// Calls `export` in a new instance, compiled without any pass.
fn call(module: &[u8], export: &str, args: &[Value]) -> Result<Behavior> {
    use ValueType::{I32, I64};
    let reached = Rc::new(Cell::new(0));
    let counter = reached.clone();
    let mut linker = Linker::new();
    linker.level(OptLevel::O0);
    linker.function("env", "missed", &[], &[], move |_, _| {
        counter.set(counter.get() + 1);
        Ok(vec![])
    });
    linker.function("env", "log", &[I32], &[], |_, _| Ok(vec![]));
    linker.function("wasi_snapshot_preview1", "clock_time_get", &[I32, I64, I32], &[I32], |_, _| {
        Ok(vec![Value::I32(0)])
    });
    let mut instance = linker.instantiate(module).context("the module does not link")?;
    let outcome = instance.call(export, args).map_err(|error| error.trap());
    Ok(Behavior { outcome, markers_reached: reached.get() })
}
