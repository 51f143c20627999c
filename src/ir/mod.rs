//! The intermediate representation: a whole module in SSA form, whose operators are WebAssembly's.

mod atomic;
mod build;
mod call_suffix;
mod clone_region;
mod effects;
mod eval;
mod function;
mod module;
mod op;
mod position;
mod prim;
mod print;
mod program;
mod reference;
mod rewrite;
mod types;
mod uses;
mod verify;
mod weight;

pub use atomic::*;
pub use call_suffix::Clause;
pub use effects::{Effects, State};
pub use eval::{evaluate, fold, truncation_bounds};
pub use function::*;
pub use module::*;
pub use op::*;
pub use position::{InlinedPositions, Inlinings, Position};
pub use prim::*;
pub use print::Notes;
pub use program::*;
pub use reference::*;
pub use rewrite::{Substitution, reverse_postorder};
pub use types::*;
pub use verify::verify;
pub use weight::{Weight, WeightSource};
