//! Passes that run only when the aim is size.

pub mod merge;
pub mod pack_data;
