//! The machine: its registers, its instructions and their bytes. Nothing here knows the IR.

mod assembler;
mod encode;
pub mod opcodes;
mod reg;

pub use assembler::{Assembler, Code, Label};
pub use encode::{Fields, Mem, Rm, Symbol};
pub use opcodes::{Cc, Opcode, Size};
pub use reg::{Class, Reg, RegSet};
