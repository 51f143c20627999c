//! The jobs, each from a module's bytes to its output.

#[cfg(native)]
pub mod cache;
pub mod explain;
#[cfg(native)]
pub mod hosted;
pub mod input;
#[cfg(native)]
pub mod native;
pub mod rewrite;
