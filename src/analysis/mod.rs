//! Facts about the IR. Nothing here changes it, and all of it expects compact functions.

mod cfg;
mod dominators;
mod frequency;
mod liveness;
mod loops;
mod range;
mod tables;
mod uses;

pub use cfg::{Cfg, Pred};
pub use dominators::Dominators;
pub use frequency::Frequencies;
pub use liveness::{Live, Liveness};
pub use loops::{Loop, Loops};
pub use range::Range;
pub use tables::TableFacts;
pub use uses::use_counts;
