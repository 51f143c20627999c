//! An executable's life, from the kernel's hand-over to its exit, with no C library.
//!
//! The compiler finds four statics here by name: `MANIFEST`, which it sets, and `IMPORTS`, `HELPERS` and
//! `EXCEPTIONS`, which it links to the generated code.

mod builtins;
mod console;
mod host;
mod invoke;
mod kernel;
mod load;
mod process;
mod start;
mod trap;
