//! Facts about the IR. Nothing here changes it, and all of it expects compact functions.

mod accesses;
mod alias;
mod call_graph;
mod cfg;
mod constants;
mod dominators;
mod footprint;
mod frequency;
mod initial;
mod liveness;
mod loops;
mod mod_ref;
mod range;
mod reaching;
mod restored;
mod tables;
mod trips;
mod uses;
pub mod wasi;

pub use accesses::{Accesses, Location};
pub use alias::{Addresses, Place, Region, Within, offsets};
pub use call_graph::{CallGraph, Callee, Node};
pub use cfg::{Cfg, Pred};
pub use constants::{Fact, Progress, Site, Solution, Solver, Surroundings};
pub use dominators::{Dominators, immediate_dominators};
pub use footprint::{Footprint, Globals, Span};
pub use frequency::Frequencies;
pub use initial::InitialState;
pub use liveness::{Live, Liveness};
pub use loops::{Loop, Loops};
pub use mod_ref::ModRef;
pub use range::Range;
pub use reaching::{Answer, JoinId, Joins, Search, Source};
pub use tables::TableFacts;
pub use trips::ends;
pub use uses::{homes, use_counts};
