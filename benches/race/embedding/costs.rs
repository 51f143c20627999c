//! What a call in, a call out and an instance cost.

use std::hint::black_box;
use std::time::Duration;

use anyhow::Result;
use fs_err as fs;
use wasmtime::{Engine, Linker, Store};
use wasmtime_wasi::WasiCtx;
use wasmtime_wasi::p1::{self, WasiP1Ctx};

use super::{Work, side_by_side};
use crate::manifest::Program;
use crate::table;

const CALLS: u32 = 100_000;
const INSTANCES: u32 = 200;
const TIME: Duration = Duration::from_millis(500);

const MODULE: &str = r#"(module
  (import "host" "next" (func $next (param i32) (result i32)))
  (memory 1)
  (func (export "in") (param i32) (result i32) (i32.add (local.get 0) (i32.const 1)))
  (func (export "out") (param $count i32) (result i32) (local $done i32)
    (loop (br_if 0 (i32.lt_u (local.tee $done (call $next (local.get $done))) (local.get $count))))
    (local.get $done)))"#;

pub fn run(engine: &Engine, sqlite: &Program) -> Result<()> {
    let mut lines = vec![["Cost", "wasmtime, ns", "wasmelt, ns", "ratio"].map(String::from).to_vec()];
    let mut measure = |name: &str, count: u32, works| -> Result<()> {
        let [theirs, ours] =
            side_by_side(works, TIME)?.map(|time| time.as_secs_f64() * 1e9 / f64::from(count));
        let [theirs_text, ours_text] = [theirs, ours].map(|time| table::number(Some(time), 1));
        lines.push(vec![name.into(), theirs_text, ours_text, table::ratio(Some(ours / theirs))]);
        Ok(())
    };
    measure("a call in", CALLS, calls(engine, "in", CALLS)?)?;
    measure("a call out", CALLS, calls(engine, "out", 1)?)?;

    let binary = fs::read(sqlite.wasm())?;
    let mut linker = Linker::<WasiP1Ctx>::new(engine);
    p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
    let prepared = linker.instantiate_pre(&wasmtime::Module::new(engine, &binary)?)?;
    let theirs = || {
        let mut store = Store::new(engine, WasiCtx::builder().build_p1());
        prepared.instantiate(&mut store)?;
        Ok(store)
    };
    let (host, module) = (wasmelt::Host::new(), wasmelt::Module::new(&binary)?);
    let ours = || Ok(host.instantiate(&module, ())?);
    measure("an instance of SQLite, made and dropped", INSTANCES, [making(&theirs, 1), making(&ours, 1)])?;
    measure(
        "the same, with 200 alive at once",
        INSTANCES,
        [making(&theirs, INSTANCES), making(&ours, INSTANCES)],
    )?;
    table::print(&lines);
    Ok(())
}

/// For each engine, work that calls `export` so many times.
fn calls(engine: &Engine, export: &str, count: u32) -> Result<[Work<'static>; 2]> {
    let binary = wast::parser::parse::<wast::Wat>(&wast::parser::ParseBuffer::new(MODULE)?)?.encode()?;
    let mut linker = Linker::new(engine);
    linker.func_wrap("host", "next", |number: u32| number + 1)?;
    let mut store = Store::new(engine, ());
    let instance = linker.instantiate(&mut store, &wasmtime::Module::new(engine, &binary)?)?;
    let function = instance.get_typed_func::<u32, u32>(&mut store, export)?;
    let theirs = move || {
        for _ in 0..count {
            black_box(function.call(&mut store, CALLS)?);
        }
        Ok(())
    };

    let module = wasmelt::Module::new(&binary)?;
    let mut host = wasmelt::Host::new();
    host.function("host", "next", |_, number: u32| Ok(number + 1));
    let (mut plugin, function) = (host.instantiate(&module, ())?, module.function::<u32, u32>(export)?);
    let ours = move || {
        for _ in 0..count {
            black_box(plugin.call_typed(&function, CALLS)?);
        }
        Ok(())
    };
    Ok([Box::new(theirs), Box::new(ours)])
}

/// Work that makes instances, and drops them each time that so many are `alive`.
fn making<T>(make: &(impl Fn() -> Result<T> + Sync), alive: u32) -> Work<'_> {
    Box::new(move || {
        for _ in 0..INSTANCES / alive {
            black_box((0..alive).map(|_| make()).collect::<Result<Vec<T>>>()?);
        }
        Ok(())
    })
}
