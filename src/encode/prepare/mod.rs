//! The first stages of a body, which rewrite its IR into what WebAssembly can say.

pub mod call_suffixes;
mod legacy_pads;
pub mod references;
mod table_pads;
pub mod wide;
