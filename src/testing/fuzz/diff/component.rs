//! Running a WASI 0.2 command under wasmtime.

use wasmtime::component::{Component, Linker, ResourceTable};
use wasmtime::{Engine, Store};
use wasmtime_wasi::p2::bindings::sync::CommandPre;
use wasmtime_wasi::{I32Exit, WasiCtx, WasiCtxView, WasiView};

struct State {
    wasi: WasiCtx,
    table: ResourceTable,
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

/// The outer error is that it could not be linked, and the inner one is what stopped it.
pub fn run(engine: &Engine, binary: &[u8], wasi: WasiCtx) -> wasmtime::Result<wasmtime::Result<()>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
    let command = CommandPre::new(linker.instantiate_pre(&Component::new(engine, binary)?)?)?;
    let mut store = Store::new(engine, State { wasi, table: ResourceTable::new() });
    let status =
        command.instantiate(&mut store).and_then(|command| command.wasi_cli_run().call_run(&mut store));
    Ok(status.and_then(|status| status.map_err(|()| I32Exit(1).into())))
}
