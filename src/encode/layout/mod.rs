//! Which types and globals a module with garbage collection is written with, and in what order.

pub mod globals;
pub mod groups;
mod ranking;
