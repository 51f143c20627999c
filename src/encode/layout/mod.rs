//! The order of a module's functions and, with garbage collection, which types and globals it has, in what order.

pub mod constants;
pub mod functions;
pub mod globals;
pub mod groups;
mod ranking;
