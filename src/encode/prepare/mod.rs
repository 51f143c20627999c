//! The first stages of a body, which rewrite its IR into what WebAssembly can say, or can say in fewer bytes.

pub mod call_suffixes;
mod legacy_pads;
pub mod offsets;
pub mod references;
pub mod sink;
mod table_pads;
pub mod wide;
