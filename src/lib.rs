//! A whole-program optimizer for WebAssembly. `docs/architecture.md` is the map of this crate.

mod analysis;
mod cli;
mod compile;
mod decode;
mod elf;
mod encode;
mod executable;
mod explain;
#[cfg(feature = "fuzz")]
mod fuzz;
mod ir;
mod opt;
mod output;
mod passes;
mod runtime;
mod settings;
mod store;
mod text;
mod wast;
mod x64;

pub use cli::main;
