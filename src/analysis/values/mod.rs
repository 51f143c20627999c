//! What values a function's integers can take.

pub mod constants;
pub mod induction;
pub mod range;
pub mod ranges;
#[cfg(test)]
mod tests;
