//! Rewrites of the IR that pay only in machine code, and so are not among the passes.

pub mod byte_scans;
pub mod schedule;
pub mod switches;
pub mod wide_multiply;
