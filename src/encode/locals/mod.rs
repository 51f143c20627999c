//! From the values that cannot stay on the stack to locals.

pub mod assign;
pub mod ranges;
pub mod webs;
