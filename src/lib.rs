//! A whole-program optimizer for WebAssembly.
//!
//! | To | Use |
//! |---|---|
//! | turn a WASI module or component into a small, static executable, or a module into an object file | [`Compiler`] |
//! | turn a module or component into a faster or smaller one | [`Optimizer`] |
//! | run plug-ins: many instances of a module, with WASI, limits and interrupts | [`Module`], [`Host`] and [`Plugin`] |
//! | run one instance on one thread, with host functions that need not be `Send` | [`Linker`] and [`Instance`] |
//!
//! Each takes a binary or a text module, compiles in parallel, and fails with an [`Error`]. [`Optimizer`] is
//! there on any host, and the others on x86-64 Linux.
//!
//! ```
//! use wasmelt::{Linker, Value::I64};
//!
//! let module = r#"(func (export "square") (param i64) (result i64) (i64.mul (local.get 0) (local.get 0)))"#;
//! let mut instance = Linker::new().instantiate(module)?;
//! assert_eq!(instance.call("square", &[I64(12)])?, [I64(144)]);
//! # Ok::<(), wasmelt::Error>(())
//! ```
//!
//! In the source, `examples/` has a program for each use, and `docs/architecture.md` is the map of the crate.

#![warn(missing_docs, missing_debug_implementations)]
// They panic when a stream is full or broken, and `support::output` does not.
#![deny(clippy::print_stdout, clippy::print_stderr)]
#![cfg_attr(
    not(native),
    allow(
        dead_code,
        unused_imports,
        unused_macros,
        reason = "much of what is portable serves only the back end"
    )
)]

mod analysis;
mod api;
mod cli;
#[cfg(native)]
mod codegen;
mod component;
mod debug;
mod decode;
mod driver;
mod encode;
mod ir;
#[cfg(native)]
mod load;
mod passes;
mod profile;
mod runtime;
mod settings;
mod support;
#[cfg(native)]
mod testing;

#[cfg(native)]
pub use api::{
    Caller, Capture, Compiler, Context, Executable, Export, Function, Grant, Host, HostResult, Import,
    Instance, Interrupt, ItemType, Linker, Module, ModuleOptions, Object, Plugin, Trap, Value, ValueType,
    Values, Wasi,
};
pub use api::{Error, Optimized, Optimizer, Profile};
// For this package's own binary only.
#[doc(hidden)]
pub use cli::main;
pub use settings::OptLevel;
