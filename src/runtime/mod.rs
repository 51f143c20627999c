//! What compiled code needs while it runs. It uses `core` only and knows nothing of the compiler.
//!
//! It is compiled twice: into the library, and with `--cfg stub` into the stub that every executable holds.
//! On a host that is not `native`, the library has only what the optimizer needs to know of it.

pub mod abi;
#[cfg(native)]
pub mod arch;
#[cfg(native)]
pub mod exceptions;
#[cfg(native)]
pub mod execution;
#[cfg(native)]
pub mod fault;
#[cfg(native)]
pub mod gc;
#[cfg(native)]
mod helpers;
#[cfg(native)]
pub mod huge_pages;
pub mod imports;
#[cfg(stub)]
mod lock;
#[cfg(native)]
pub mod manifest;
#[cfg(native)]
pub mod memory;
pub mod object;
#[cfg(any(not(stub), feature = "components"))]
pub mod preview2;
#[cfg(any(not(stub), feature = "training"))]
pub mod profile;
#[cfg(native)]
pub mod sites;
#[cfg(native)]
pub mod stack;
#[cfg(stub)]
mod standalone;
#[cfg(native)]
mod table;
#[cfg(native)]
pub mod unwind;
#[cfg(stub)]
mod wasi;
