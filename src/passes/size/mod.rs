//! Passes that run only when the aim is size.

pub mod merge;
pub mod merge_similar;
mod outline;
pub mod pack_data;
mod thunk;
