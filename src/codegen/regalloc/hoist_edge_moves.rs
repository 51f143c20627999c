//! Making an edge's moves before its branch, where they harm nothing on the other edge.
//!
//! Moves on an edge into a join need a piece of code of their own, and so an extra jump. A move or two that
//! may be wasted cost less. They go before the comparison, so that it stays next to its branch. Linear.
//!
//! ```text
//!     cmp a, b                   mov c, d
//!     jae other                  cmp a, b
//!     mov c, d         =>        jb join
//!     jmp join               other:
//! other:
//! ```

use cranelift_entity::SecondaryMap;

use super::allocation::Allocation;
use super::moves::Move;
use crate::analysis::{EdgeId, Pred};
use crate::codegen::flow::Flow;
use crate::codegen::machine::asm::RegSet;
use crate::codegen::mir::{Kind, Location, Mir, Role};
use crate::ir::Block;

const MAX_MOVES: usize = 2;
/// The least share of its block's runs that the edge must have.
const MIN_CHANCE: f32 = 0.3;

struct Hoister<'a> {
    mir: &'a Mir,
    flow: &'a Flow,
    held_on_entry: &'a SecondaryMap<Block, RegSet>,
    allocation: &'a Allocation,
}

pub fn run(mir: &Mir, flow: &Flow, held_on_entry: &SecondaryMap<Block, RegSet>, allocation: &mut Allocation) {
    let hoister = Hoister { mir, flow, held_on_entry, allocation };
    let hoists: Vec<_> = flow.cfg.blocks().filter_map(|block| hoister.find_hoist(block)).collect();
    if !hoists.is_empty() {
        allocation.hoist(&hoists);
    }
}

impl Hoister<'_> {
    /// An edge of `block` whose moves should go before its comparison, and that comparison.
    fn find_hoist(&self, block: Block) -> Option<(EdgeId, usize)> {
        let Kind::Branch(_) = self.mir.terminator(block) else { return None };
        let branch = self.mir.block(block).end - 1;
        let comparison = branch - 1;
        let [taken, not_taken] = [0, 1].map(|position| self.flow.cfg.edge(Pred { block, position }));
        for (edge, other) in [(taken, not_taken), (not_taken, taken)] {
            if self.pays(block, edge) && self.is_harmless(edge, other, comparison) {
                return Some((edge, comparison));
            }
        }
        None
    }

    fn pays(&self, block: Block, edge: EdgeId) -> bool {
        let Flow { cfg, frequencies, .. } = self.flow;
        let leads_to_join = cfg.preds(cfg.target(edge)).len() > 1;
        (1..=MAX_MOVES).contains(&self.allocation.moves_on_edge(edge).len())
            && leads_to_join
            && frequencies.edge(edge) >= frequencies.block(block) * MIN_CHANCE
    }

    /// Whether the moves on `edge` do the same before `comparison`, and go unnoticed on the `other` edge.
    fn is_harmless(&self, edge: EdgeId, other: EdgeId, comparison: usize) -> bool {
        // Nothing that the moves pass may change what they read.
        let only_reads = self.mir.operands(comparison).iter().all(|it| matches!(it.role, Role::Use { .. }));
        if !only_reads || !self.allocation.moves_before(comparison + 1).is_empty() {
            return false;
        }
        // They may overwrite only registers that neither the comparison nor the other edge needs.
        let mut needed = self.needed_on(other);
        for location in self.allocation.locations_of(self.mir, comparison) {
            needed |= location.registers();
        }
        self.allocation.moves_on_edge(edge).iter().all(|step| match *step {
            Move::Copy { to: Location::Reg(to), .. } => !needed.contains(to),
            Move::Copy { .. } | Move::Swap(..) => false,
        })
    }

    /// The registers that must be as they are when a branch takes `edge`.
    fn needed_on(&self, edge: EdgeId) -> RegSet {
        let mut needed = self.held_on_entry[self.flow.cfg.target(edge)];
        for &step in self.allocation.moves_on_edge(edge).iter().rev() {
            needed = match step {
                Move::Copy { from, to, .. } => (needed - to.registers()) | from.registers(),
                Move::Swap(a, b) => needed | a | b,
            };
        }
        needed
    }
}
