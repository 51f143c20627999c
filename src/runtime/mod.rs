//! What compiled code needs while it runs. It uses `core` only and knows nothing of the compiler.

pub mod abi;
