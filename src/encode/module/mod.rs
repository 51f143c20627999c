//! Every part of the output that is not code.

pub mod custom;
mod declarations;
pub mod sections;
