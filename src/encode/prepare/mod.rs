//! The first stages of a body, which rewrite its IR into what WebAssembly can say.

pub mod call_suffixes;
pub mod references;
pub mod wide;
