//! From a graph of stack code to nested blocks, loops and ifs.

mod after_try;
pub mod branch_on;
pub mod build;
pub mod catches;
pub mod dead_writes;
pub mod graph;
mod guards;
pub mod nullability;
mod places;
pub mod reducible;
pub mod steps;
pub mod structure;
pub mod tails;
pub mod tidy;
pub mod waiting;
