//! From the SSA values of each block to stack code.

pub mod instr;
mod order;
pub mod spelling;
pub mod stackify;
mod values;
