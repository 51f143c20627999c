//! Differential testing against wasmtime. `docs/testing.md` says what is compared.
//!
//! A generator makes a case. The oracle runs it, and what it saw becomes a `.wast` script, which
//! `wasmelt wast` must pass along each route from a module to its execution. A case that fails is reduced
//! and saved as that same kind of script.

mod campaign;
mod case;
mod child;
pub mod diff;
mod finding;
mod generate;
mod host;
mod oracle;
mod reduce;
mod sexp;
mod subject;

pub use campaign::Campaign;
pub use generate::Origin;
