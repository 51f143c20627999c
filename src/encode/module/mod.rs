//! Every part of the output that is not code.

pub mod custom;
pub mod sections;
