//! From a graph of stack code to nested blocks, loops and ifs.

pub mod catches;
pub mod graph;
pub mod reducible;
pub mod structure;
pub mod tails;
