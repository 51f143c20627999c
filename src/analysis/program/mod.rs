//! Facts about the whole program: who calls whom, and the state that it starts in.

pub mod after_trap;
pub mod call_graph;
pub mod entry_counts;
pub mod exposure;
pub mod heat;
pub mod import_effects;
pub mod initial;
pub mod outside;
pub mod tables;
