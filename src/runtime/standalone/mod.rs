//! An executable's life, from the kernel's hand-over to its exit, with no C library.
//!
//! The compiler finds six statics here by name: `MANIFEST`, which it sets, and `IMPORTS`, `THREAD_SPAWN`,
//! `UNKNOWN_IMPORT`, `HELPERS` and `EXECUTION`, which it links to the generated code. `main.rs` is no module
//! here, but the root of the stub's crate, which `layout.ld` lays out.

mod backtrace;
mod builtins;
mod console;
mod ending;
mod hints;
mod host;
mod invoke;
mod kernel;
mod preopens;
mod process;
mod setup;
mod spares;
mod spawn;
mod start;
mod storage;
mod survey;
mod thread;
#[cfg(feature = "training")]
mod training;
mod trap;
mod waiters;
mod whereabouts;
