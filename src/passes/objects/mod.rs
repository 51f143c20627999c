//! Passes on the structs and arrays that a function makes.

pub mod initialize;
pub mod scalar_replace;
mod unbox;
