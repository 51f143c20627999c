//! The x86-64 back end: a program in, an [`Image`] out. The target is x86-64-v3.

mod asm;
mod convention;
mod data;
mod disassemble;
mod emit;
mod generate;
mod glue;
mod image;
mod instantiate;
mod link;
mod mir;
mod products;
mod regalloc;
mod scans;
mod select;
mod switches;
#[cfg(test)]
mod tests;

pub use disassemble::disassemble;
pub use generate::{generate, prepare};
pub use image::*;
