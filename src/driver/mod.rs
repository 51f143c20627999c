//! The jobs, each from a module's bytes to its output.

pub mod explain;
pub mod input;
#[cfg(native)]
pub mod native;
pub mod rewrite;
