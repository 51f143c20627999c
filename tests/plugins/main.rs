//! Plug-ins, as another crate sees them. The official suite runs in the same mode, and so tests the code itself.

mod calls;
mod instances;
mod interrupts;
mod process;
mod wasi;

use wasmelt::{Host, Module, Plugin};

fn module(text: &str) -> Module {
    Module::new(text).unwrap()
}

/// A plug-in that is given nothing.
fn plugin(text: &str) -> Plugin<()> {
    Host::new().instantiate(&module(text), ()).unwrap()
}

/// Calls an export that takes nothing and returns an `i32`.
fn get<T>(plugin: &mut Plugin<T>, export: &str) -> i32 {
    let function = plugin.module().function::<(), i32>(export).unwrap();
    plugin.call_typed(&function, ()).unwrap()
}
