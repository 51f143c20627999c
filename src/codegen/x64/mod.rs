//! The steps that know x86-64's instructions: selection before register allocation, and emission after it.

pub mod c_glue;
pub mod check_flags;
pub mod disassemble;
pub mod emit;
pub mod glue;
pub mod heap_glue;
pub mod print;
pub mod select;
