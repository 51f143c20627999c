//! The edges of a function, numbered densely and listed from both ends.

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::ir::{Block, Function, Value};
use crate::support::Grouped;

/// An edge, seen from its target.
#[derive(Clone, Copy, Debug)]
pub struct Pred {
    pub block: Block,
    /// The edge's position among those of `block`.
    pub position: usize,
}

impl Pred {
    /// The arguments that the edge carries.
    pub fn args(self, function: &Function) -> &[Value] {
        &function[function.blocks[self.block].edges[self.position].args]
    }
}

pub struct Cfg {
    targets: Grouped<Block, Block>,
    preds: Grouped<Block, Pred>,
}

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        Cfg::from_successors(function.blocks.values().map(|data| data.edges.iter().map(|edge| edge.target)))
    }

    /// The graph with the targets of each block's edges in `blocks`.
    pub fn from_successors(blocks: impl ExactSizeIterator<Item = impl Iterator<Item = Block>>) -> Cfg {
        let block_count = blocks.len();
        let mut targets = Grouped::with_capacity(block_count, block_count * 2);
        for successors in blocks {
            targets.push(successors);
        }
        let mut preds = Vec::with_capacity(targets.items().len());
        for block in (0..block_count).map(Block::new) {
            for (position, &target) in targets[block].iter().enumerate() {
                preds.push((target, Pred { block, position }));
            }
        }
        Cfg { targets, preds: Grouped::from_pairs(block_count, &preds) }
    }

    pub fn block_count(&self) -> usize {
        self.targets.key_count()
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + use<> {
        (0..self.block_count()).map(Block::new)
    }

    pub fn edge_count(&self) -> usize {
        self.targets.items().len()
    }

    /// The numbers of the edges that leave `block`, in order.
    pub fn edges(&self, block: Block) -> Range<usize> {
        self.targets.range(block)
    }

    /// The number of the edge that `pred` stands for.
    pub fn edge(&self, pred: Pred) -> usize {
        self.edges(pred.block).start + pred.position
    }

    pub fn target(&self, edge: usize) -> Block {
        self.targets.items()[edge]
    }

    pub fn succs(&self, block: Block) -> &[Block] {
        &self.targets[block]
    }

    /// The edges into `block`, sorted by their source.
    pub fn preds(&self, block: Block) -> &[Pred] {
        &self.preds[block]
    }
}
