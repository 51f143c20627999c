//! Small tools that know nothing of WebAssembly.

pub mod escape;
pub mod output;
pub mod progress;
