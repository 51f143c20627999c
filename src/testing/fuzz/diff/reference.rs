//! Running a WASI program under wasmtime, as `wasmtime run` would.

use anyhow::{Context, Result};
use wasmparser::Parser;
use wasmtime::{Config, Engine, Instance, Linker, Module, Store};
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::p2::pipe::{MemoryInputPipe, MemoryOutputPipe};
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtx};

use super::{Ending, Invocation, Run, component, threads};
use crate::driver::native::Grants;
use crate::runtime::abi::Trap;
use crate::runtime::imports::START;
use crate::testing::fuzz::oracle;

/// Each variable of `grants` has its value.
pub fn run(invocation: &Invocation, grants: &Grants) -> Result<Run> {
    let stdout = MemoryOutputPipe::new(usize::MAX);
    let stderr = MemoryOutputPipe::new(usize::MAX);
    let mut wasi = WasiCtx::builder();
    wasi.allow_blocking_current_thread(true).args(invocation.arguments);
    wasi.stdin(MemoryInputPipe::new(invocation.input.to_vec())).stdout(stdout.clone()).stderr(stderr.clone());
    for variable in &grants.variables {
        let (name, value) =
            variable.to_str().and_then(|text| text.split_once('=')).context("a variable is not UTF-8")?;
        wasi.env(name, value);
    }
    for directory in &grants.directories {
        wasi.preopened_dir(&directory.host, &directory.guest, FsPerms::ReadWrite)?;
    }

    let mut config = Config::new();
    config.wasm_wide_arithmetic(true).shared_memory(true).cranelift_debug_verifier(false);
    let (engine, binary) = (Engine::new(&config)?, invocation.module);
    let ending = if Parser::is_component(binary) {
        match component::run(&engine, binary, wasi.build())? {
            Ok(()) => Ending::Exit(0),
            Err(error) => ending(error, binary).unwrap_or(Ending::Refused),
        }
    } else {
        let module = Module::new(&engine, binary)?;
        let wasi = wasi.build_p1();
        let outcome = if threads::are_wanted(&module) {
            threads::run(&module, wasi, start)
        } else {
            run_alone(&module, wasi)
        };
        match outcome {
            Ok(()) => Ending::Exit(0),
            Err(error) => ending(error, binary)?,
        }
    };
    Ok(Run { stdout: stdout.contents().into(), stderr: stderr.contents().into(), ending })
}

/// How a run of the module `binary` ended, given the `error` that stopped it.
fn ending(error: wasmtime::Error, binary: &[u8]) -> Result<Ending> {
    if let Some(&I32Exit(code)) = error.downcast_ref() {
        return Ok(Ending::Exit(code));
    }
    if let Some(wasmtime::Trap::StackOverflow) = error.downcast_ref() {
        return Ok(Ending::Trap(Trap::StackExhausted));
    }
    Ok(Ending::Trap(oracle::trap(error, binary)?))
}

fn run_alone(module: &Module, wasi: WasiP1Ctx) -> wasmtime::Result<()> {
    let mut linker = Linker::new(module.engine());
    p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
    let mut store = Store::new(module.engine(), wasi);
    let instance = linker.instantiate(&mut store, module)?;
    start(&mut store, instance)
}

fn start<T>(store: &mut Store<T>, instance: Instance) -> wasmtime::Result<()> {
    if let Some(initialize) = instance.get_func(&mut *store, "_initialize") {
        initialize.call(&mut *store, &[], &mut [])?;
    }
    instance.get_typed_func::<(), ()>(&mut *store, START)?.call(store, ())
}
