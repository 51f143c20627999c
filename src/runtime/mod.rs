//! What compiled code needs while it runs. It uses `core` only and knows nothing of the compiler.

pub mod abi;
pub mod bulk;
pub mod fault;
mod helpers;
mod memory;
pub mod stack;
mod table;
pub mod unwind;
