//! The shape of a function's control flow, and what is live along it.

pub mod cfg;
pub mod dominators;
pub mod frequency;
pub mod live_ranges;
pub mod liveness;
pub mod loops;
#[cfg(test)]
mod tests;
