//! An executable's life, from the kernel's hand-over to its exit, with no C library.
//!
//! The compiler finds five statics here by name: `MANIFEST`, which it sets, and `IMPORTS`, `UNKNOWN_IMPORT`,
//! `HELPERS` and `EXCEPTIONS`, which it links to the generated code. `main.rs` is no module here, but the root
//! of the stub's crate, which `layout.ld` lays out.

mod backtrace;
mod builtins;
mod console;
mod hints;
mod host;
mod invoke;
mod kernel;
mod preopens;
mod process;
mod setup;
mod start;
mod survey;
mod trap;
mod whereabouts;
