//! The time of whole programs, each from the making of its instance to its end.

use std::time::Duration;

use anyhow::{Result, ensure};
use fs_err as fs;
use wasmelt::{Capture, Grant, Host, Wasi};
use wasmtime::{Engine, Linker, Store};
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::{FsPerms, WasiCtx};

use super::{Work, side_by_side};
use crate::manifest::Program;
use crate::{digest, table};

pub fn run(engine: &Engine, programs: &[Program]) -> Result<()> {
    let mut lines = vec![["Run time", "wasmtime, s", "plug-in"].map(String::from).to_vec()];
    let mut logarithms = 0.0;
    for program in programs {
        eprintln!("running {}", program.name);
        let binary = fs::read(program.wasm())?;
        let works = [under_wasmtime(engine, program, &binary)?, as_plugin(program, &binary)?];
        let [theirs, ours] = side_by_side(works, Duration::from_secs(1))?.map(|time| time.as_secs_f64());
        lines.push(vec![
            program.name.clone(),
            table::number(Some(theirs), 2),
            table::ratio(Some(ours / theirs)),
        ]);
        logarithms += (ours / theirs).ln();
    }
    let mean = (logarithms / programs.len() as f64).exp();
    lines.push(vec!["geometric mean".into(), String::new(), table::ratio(Some(mean))]);
    table::print(&lines);
    Ok(())
}

fn under_wasmtime<'a>(engine: &'a Engine, program: &'a Program, binary: &[u8]) -> Result<Work<'a>> {
    let mut linker = Linker::<WasiP1Ctx>::new(engine);
    p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
    let prepared = linker.instantiate_pre(&wasmtime::Module::new(engine, binary)?)?;
    Ok(Box::new(move || {
        let output = MemoryOutputPipe::new(usize::MAX);
        let mut wasi = WasiCtx::builder();
        wasi.allow_blocking_current_thread(true)
            .arg(&program.name)
            .args(&program.args)
            .stdout(output.clone());
        wasi.preopened_dir(program.home(), ".", FsPerms::ReadOnly)?;
        let mut store = Store::new(engine, wasi.build_p1());
        let instance = prepared.instantiate(&mut store)?;
        instance.get_typed_func::<(), ()>(&mut store, "_start")?.call(&mut store, ())?;
        check(program, &output.contents())
    }))
}

fn as_plugin<'a>(program: &'a Program, binary: &[u8]) -> Result<Work<'a>> {
    let module = wasmelt::Module::new(binary)?;
    let output = Capture::new(usize::MAX);
    let mut wasi = Wasi::new();
    wasi.grant(Grant::new(program.home(), ".").read_only(true)).stdout(&output);
    for argument in [&program.name].into_iter().chain(&program.args) {
        wasi.argument(argument);
    }
    Ok(Box::new(move || {
        Host::new().wasi(&wasi).instantiate(&module, ())?.call("_start", &[])?;
        check(program, &output.take())
    }))
}

fn check(program: &Program, output: &[u8]) -> Result<()> {
    ensure!(digest::of_stream(output)? == program.stdout_sha256, "wrong output from {}", program.name);
    Ok(())
}
