//! The commands that test wasmelt itself: the script runner and the differential tester.

#[cfg(feature = "fuzz")]
pub mod fuzz;
pub mod wast;
