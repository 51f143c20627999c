//! Differential testing against wasmtime. `docs/testing.md` says what is compared.
//!
//! A generator makes a case. The oracle runs it, and what it saw becomes a `.wast` script, which
//! `wasmelt wast` must pass along each route from a module to its execution.
//!
//! Nearly every case passes, so a campaign first *screens* cases in batches, as cheaply as it can. A case
//! that does not get through is *investigated*: it is tested again with more care, and if it still fails, it
//! is reduced and saved as a script.

mod campaign;
mod case;
mod child;
mod closed;
mod components;
mod configuration;
pub mod diff;
mod exnref_form;
mod finding;
mod generate;
mod oracle;
mod reduce;
mod screen;
mod script;
mod sexp;
mod subject;

pub use campaign::Campaign;
pub use generate::{Generator, Origin};
pub use screen::screen_here;
