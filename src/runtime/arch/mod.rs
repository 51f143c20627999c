//! What the runtime knows of a processor. No other part of it holds assembly or names a register.

pub mod x64;
