//! The machine: its registers, its instructions and their bytes. Of the IR it knows only positions.

mod assembler;
mod encode;
pub mod opcodes;
mod reg;
mod symbol;

pub use assembler::{Assembler, Code, Label};
pub use encode::{Fields, Mem, POINTER_SHIFT, Rm, Segment, encode};
pub use opcodes::{Cc, FlagEffect, Opcode, Size};
pub use reg::{Class, PerReg, Reg, RegSet, Width};
pub use symbol::{DataOffset, RoutineId, Symbol};
