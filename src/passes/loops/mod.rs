//! Passes over loops.

pub mod dead_loops;
pub mod hoist;
pub mod unroll;
pub mod unswitch;
