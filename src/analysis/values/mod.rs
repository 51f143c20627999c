//! What values a function's integers can take.

pub mod constants;
pub mod fact;
pub mod induction;
pub mod range;
pub mod ranges;
pub mod references;
#[cfg(test)]
mod tests;
