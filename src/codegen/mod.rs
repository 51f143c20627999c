//! The back end: a program in, an [`Image`] out. The target is x86-64-v3.

mod clobbers;
mod data;
mod flow;
mod function;
mod generate;
mod image;
mod instantiate;
mod interface;
mod link;
mod lower;
mod machine;
mod mir;
mod pipeline;
mod regalloc;
mod routines;
#[cfg(test)]
mod tests;
mod x64;

pub use data::{ShapeTable, number_in_store, type_in_store};
pub use image::*;
pub use machine::asm::Code;
pub use pipeline::{compile, machine_ir, optimize};
pub use x64::c_glue;
pub use x64::disassemble::disassemble;
