//! Passes that work across calls.

pub mod common_values;
pub mod devirtualize;
pub mod inline;
pub mod propagate;
pub mod prune;
pub mod resumable;
pub mod signatures;
pub mod specialize;
