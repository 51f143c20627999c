//! Splitting a join that has many edges into a tree of small joins.
//!
//! With N locals, each set before one of N exits from a block, the block's end needs N parameters on each of
//! N edges. The same goes for the header of an interpreter's loop whose arms each set a local. But from one
//! edge to the next only a local or two differ. So neighbouring edges first meet in a block of their own,
//! which needs parameters only for those, and so on up a tree. That takes N log N phi operands.
//!
//! ```text
//! a=1 -> end(1, 0, 0, 0)        a=1 -> left(0)      left(b)  -> end(1, b, 0, 0)
//! b=2 -> end(1, 2, 0, 0)   =>   b=2 -> left(2)
//! c=3 -> end(1, 2, 3, 0)        c=3 -> right(0)     right(d) -> end(1, 2, 3, d)
//! d=4 -> end(1, 2, 3, 4)        d=4 -> right(4)
//! ```
//!
//! The new blocks only jump, so they change no behaviour. Each comes with a [`Stretch`], by which the search
//! for a local passes over a subtree that does not write it.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use crate::analysis::{Cfg, Pred};
use crate::decode::budget::{Budget, TooComplex};
use crate::ir::{Block, Function, Type};

/// A join is *wide* if it has more edges than this. A function's wide joins are split only once one of them
/// needs more parameters than this too, which compiled C and C++ seldom ask for.
pub const MAX_WIDTH: usize = 128;
/// How many edges meet at each block of a tree.
const FAN_IN: usize = 4;
/// A stretch that is entered from more blocks than this saves the search too little.
const MAX_ENTRIES: usize = 8;

pub type Entries = SmallVec<[Block; MAX_ENTRIES]>;

/// The blocks after `after` up to `last`, from which the edges of a subtree come.
///
/// Every path to one of those edges comes from one of the `entries`, and then stays within the stretch. So a
/// local that the stretch does not write, and that has one value at all entries, has it on all those edges.
#[derive(Clone)]
pub struct Stretch {
    pub after: Block,
    pub last: Block,
    /// None is later than `after`, so the search only ever goes backward.
    pub entries: Entries,
}

/// The stretch of each block in a tree, if it has one.
pub type Stretches = SecondaryMap<Block, Option<Stretch>>;

/// An edge that is yet to be led into the tree.
#[derive(Clone, Copy)]
struct Inlet {
    edge: Pred,
    /// Where its stretch begins: at the source of the original edge before those that it stands for.
    after: Block,
}

pub fn split_wide_joins(function: &mut Function, budget: &mut Budget) -> Result<Stretches, TooComplex> {
    let cfg = Cfg::new(function);
    let mut splitter = Splitter { function, cfg: &cfg, budget, stretches: Stretches::new() };
    for join in cfg.blocks() {
        let edges = cfg.preds(join);
        if edges.len() > MAX_WIDTH {
            // A loop's header has one edge from before the loop, which stays as it is.
            let edges = if cfg.has_back_edge_to(join) { &edges[1..] } else { edges };
            splitter.split(join, edges)?;
        }
    }
    Ok(splitter.stretches)
}

struct Splitter<'a, 'r> {
    function: &'a mut Function,
    /// The graph before any join was split.
    cfg: &'a Cfg,
    budget: &'a mut Budget<'r>,
    stretches: Stretches,
}

impl Splitter<'_, '_> {
    fn split(&mut self, join: Block, edges: &[Pred]) -> Result<(), TooComplex> {
        let mut inlets = vec![];
        for (index, &edge) in edges.iter().enumerate() {
            let after = edges[index.saturating_sub(1)].block;
            inlets.push(Inlet { edge, after });
        }
        let mut leaves_per_group = 1;
        while inlets.len() > FAN_IN {
            leaves_per_group *= FAN_IN;
            let mut outlets = vec![];
            for (group, leaves) in inlets.chunks(FAN_IN).zip(edges.chunks(leaves_per_group)) {
                outlets.push(self.merge(join, group, leaves)?);
            }
            inlets = outlets;
        }
        Ok(())
    }

    /// Leads the edges of `group`, which stand for the original `leaves`, to a new block that jumps to
    /// `join`.
    fn merge(&mut self, join: Block, group: &[Inlet], leaves: &[Pred]) -> Result<Inlet, TooComplex> {
        let function = &mut *self.function;
        let types: Vec<Type> = function.params(join).iter().map(|&param| function.ty(param)).collect();
        self.budget.spend(types.len())?;
        let block = function.add_block(&types);
        let params = function.params(block).to_vec();
        function.jump(block, join, &params);
        for inlet in group {
            inlet.edge.redirect(function, block);
        }
        let after = group[0].after;
        self.stretches[block] = self.stretch(after, leaves)?;
        Ok(Inlet { edge: Pred { block, position: 0 }, after })
    }

    fn stretch(&mut self, after: Block, leaves: &[Pred]) -> Result<Option<Stretch>, TooComplex> {
        let last = leaves[leaves.len() - 1].block;
        let inside = (after.index() + 1..=last.index()).map(Block::new);
        let mut entries = Entries::new();
        for edge in inside.flat_map(|block| self.cfg.preds(block)).chain(leaves) {
            // Wide joins may be nested, and then each of them looks at the same edges.
            self.budget.spend(1)?;
            if edge.block > last {
                return Ok(None);
            }
            if edge.block <= after && !entries.contains(&edge.block) {
                if entries.len() == MAX_ENTRIES {
                    return Ok(None);
                }
                entries.push(edge.block);
            }
        }
        Ok(Some(Stretch { after, last, entries }))
    }
}
