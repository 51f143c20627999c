//! The commands that test wasmelt itself: the script runner and the differential tester.

mod component_value;
#[cfg(feature = "fuzz")]
pub mod fuzz;
pub mod wast;
