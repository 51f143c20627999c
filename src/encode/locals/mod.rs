//! From the values that cannot stay on the stack to locals.
//!
//! `moves` lists what the edges ask for, and `ranges` where each value is live. `webs` joins the values that
//! can share a variable, `copies` places the moves that are left, and `assign` gives each web a local.

mod assign;
mod copies;
mod moves;
mod ranges;
mod webs;

pub use assign::Locals;
pub use copies::{Copies, WebCopy};

use crate::analysis::{Cfg, Dominators};
use crate::encode::prepare::call_suffixes::CallSuffixes;
use crate::encode::stack::stackify::StackBlocks;
use crate::ir::Function;
use moves::EdgeMoves;
use ranges::Points;
use webs::Webs;

pub fn allocate(
    function: &Function,
    cfg: &Cfg,
    dominators: &Dominators,
    blocks: &StackBlocks,
    suffixes: &CallSuffixes,
) -> (Locals, Copies) {
    let EdgeMoves { moves, reads } = EdgeMoves::new(function, blocks);
    let points = Points::new(cfg, blocks);
    let ranges = ranges::live_ranges(function, cfg, blocks, &points, &reads);
    let mut webs = Webs::new(function, cfg, suffixes, &points, &moves, ranges);
    let copies = copies::place(function, cfg, dominators, suffixes, &points, &mut webs, &moves);
    (assign::assign(function, blocks, webs), copies)
}
