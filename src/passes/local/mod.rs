//! Passes that clean up one function's instructions and control flow.

pub mod dead_code;
pub mod if_conversion;
pub mod jump_threading;
pub mod simplify;
pub mod tidy;
pub mod truncations;
