//! What compiled code needs while it runs. It uses `core` only and knows nothing of the compiler.
//!
//! It is compiled twice: into the library, and with `--cfg stub` into the stub that every executable holds.

pub mod abi;
pub mod arch;
pub mod exceptions;
pub mod execution;
pub mod fault;
pub mod gc;
mod helpers;
pub mod huge_pages;
pub mod imports;
#[cfg(stub)]
mod lock;
pub mod manifest;
pub mod memory;
pub mod object;
#[cfg(any(not(stub), feature = "components"))]
pub mod preview2;
pub mod sites;
pub mod stack;
#[cfg(stub)]
mod standalone;
mod table;
pub mod unwind;
#[cfg(stub)]
mod wasi;
