//! An executable's life, from the kernel's hand-over to its exit, with no C library.
//!
//! The compiler finds four statics here by name: `MANIFEST`, which it sets, and `IMPORTS`, `HELPERS` and
//! `EXCEPTIONS`, which it links to the generated code. `main.rs` is no module here, but the root of the
//! stub's crate, which `layout.ld` lays out.

mod builtins;
mod console;
mod host;
mod invoke;
mod kernel;
mod process;
mod setup;
mod start;
mod survey;
mod trap;
