//! Every part of the output that is not code.

pub mod custom;
mod declarations;
mod expressions;
pub mod hints;
pub mod sections;
mod types;
