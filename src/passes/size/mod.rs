//! Passes that run only when the aim is size.

pub mod dead_fields;
pub mod merge;
pub mod merge_objects;
pub mod merge_similar;
pub mod merge_types;
mod outline;
pub mod pack_data;
mod thunk;
