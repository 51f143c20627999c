//! The `spectest` module, which every script may import from.

use std::path::Path;

use anyhow::Result;

use crate::codegen::Addressing;
use crate::debug::Source;
use crate::decode;
use crate::ir::World;
use crate::load::instance::{Caller, InstanceId, Store, Value};
use crate::settings::Settings;
use crate::support::output;

pub const NAME: &str = "spectest";

pub const MEMORY_COUNT: u64 = 2;

/// Each of its imports is [`print`].
const MODULE: &str = r#"(module
  (func (export "print") (import "" ""))
  (func (export "print_i32") (import "" "") (param i32))
  (func (export "print_i64") (import "" "") (param i64))
  (func (export "print_f32") (import "" "") (param f32))
  (func (export "print_f64") (import "" "") (param f64))
  (func (export "print_i32_f32") (import "" "") (param i32 f32))
  (func (export "print_f64_f64") (import "" "") (param f64 f64))
  (global (export "global_i32") i32 (i32.const 666))
  (global (export "global_i64") i64 (i64.const 666))
  (global (export "global_f32") f32 (f32.const 666.6))
  (global (export "global_f64") f64 (f64.const 666.6))
  (table (export "table") 10 20 funcref)
  (table (export "table64") i64 10 20 funcref)
  (memory (export "memory") 1 2)
  (memory (export "shared_memory") 1 2 shared))"#;

pub fn binary() -> Result<Vec<u8>> {
    decode::text::to_binary(Path::new(NAME), MODULE.into())
}

pub fn instantiate(store: &mut Store, settings: &Settings) -> Result<InstanceId> {
    let binary = binary()?;
    let program = decode::program(&binary, World::Open, settings)?;
    let mut imports = vec![];
    for func in program.module.imports.iter().filter_map(|import| import.entity.func()) {
        imports.push(store.host_function(program.module.signature(func).clone(), print));
    }
    // The fixed address is left to the script's own modules.
    store.instantiate(program, &Source::read(&binary), &imports, Addressing::Based)
}

fn print(_: Caller, args: &[Value]) -> Result<Vec<Value>> {
    for arg in args {
        output::print_line(arg)?;
    }
    Ok(vec![])
}
