//! A whole-program optimizer for WebAssembly. `docs/architecture.md` is the map of this crate.

mod cli;
mod ir;
mod runtime;
mod settings;
mod text;
mod x64;

pub use cli::main;
