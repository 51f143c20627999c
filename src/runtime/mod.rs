//! What compiled code needs while it runs. It uses `core` only and knows nothing of the compiler.
//!
//! It is compiled into the library, with `--cfg stub` into the stub that every executable holds, and with the
//! feature `object` into the runtime that every object file holds.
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
#[cfg(all(native, not(stub)))]
pub mod hosted;
#[cfg(native)]
pub mod huge_pages;
pub mod imports;
#[cfg(native)]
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
#[cfg(native)]
#[cfg_attr(
    not(stub),
    allow(dead_code, unused_imports, reason = "a hosted instance is confined, and embeds nothing")
)]
mod wasi;
