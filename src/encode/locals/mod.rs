//! From the values that cannot stay on the stack to locals.
//!
//! `moves` lists what the edges ask for, `ranges` where each value is live, and `bounds` which types suit it.
//! `webs` joins the values that can share a variable, `copies` places the moves that are left, and `assign` gives
//! each web a local.

mod assign;
mod bounds;
mod copies;
mod moves;
mod precedents;
mod ranges;
mod webs;

pub use assign::{Locals, group_by_type};
pub use copies::{Copies, WebCopy};

use crate::analysis::{Cfg, Dominators};
use crate::encode::context::Context;
use crate::encode::prepare::call_suffixes::CallSuffixes;
use crate::encode::stack::stackify::StackBlocks;
use crate::ir::{Function, Signature};
use moves::EdgeMoves;
use ranges::Points;
use webs::Coalescer;

pub fn allocate(
    context: &Context,
    signature: &Signature,
    function: &Function,
    cfg: &Cfg,
    dominators: &Dominators,
    blocks: &StackBlocks,
    suffixes: &CallSuffixes,
) -> (Locals, Copies) {
    let EdgeMoves { moves, reads } = EdgeMoves::new(function, blocks);
    let points = Points::new(cfg, blocks);
    let ranges = ranges::live_ranges(function, cfg, blocks, &points, &reads);
    let bounds = bounds::of_values(context, signature, function, blocks);
    let coalescer = Coalescer::new(&context.module.types, ranges, bounds);
    let mut webs = coalescer.webs(function, cfg, suffixes, &points, &moves);
    let copies = copies::place(function, cfg, dominators, suffixes, &points, &mut webs, &moves);
    (assign::assign(context, function, blocks, webs), copies)
}
