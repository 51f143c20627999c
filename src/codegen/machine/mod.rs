//! The machine that we generate code for: its registers, its encodings and our calling convention.

pub mod asm;
pub mod convention;
