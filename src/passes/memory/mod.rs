//! Passes that remove loads and stores.

pub mod dead_stores;
pub mod forward_loads;
pub mod shadow_stack;
