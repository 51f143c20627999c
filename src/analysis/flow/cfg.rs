//! The edges of a function, numbered densely and listed from both ends.

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::ir::{Block, Function, Value};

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
    targets: Vec<Block>,
    target_starts: Vec<u32>,
    preds: Vec<Pred>,
    pred_starts: Vec<u32>,
}

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        Cfg::from_successors(function.blocks.values().map(|data| data.edges.iter().map(|edge| edge.target)))
    }

    /// The graph with the targets of each block's edges in `blocks`.
    pub fn from_successors(blocks: impl ExactSizeIterator<Item = impl Iterator<Item = Block>>) -> Cfg {
        let mut targets = Vec::with_capacity(blocks.len() * 2);
        let mut target_starts = Vec::with_capacity(blocks.len() + 1);
        let mut pred_starts = vec![0; blocks.len() + 1];
        for successors in blocks {
            target_starts.push(targets.len() as u32);
            targets.extend(successors);
        }
        target_starts.push(targets.len() as u32);

        // A counting sort by target: each entry first marks its block's end, and moves down to its start.
        targets.iter().for_each(|target| pred_starts[target.index()] += 1);
        (1..pred_starts.len()).for_each(|i| pred_starts[i] += pred_starts[i - 1]);
        let mut preds = vec![Pred { block: Block::ENTRY, position: 0 }; targets.len()];
        for (block, edges) in target_starts.windows(2).enumerate().rev() {
            for (position, target) in targets[edges[0] as usize..edges[1] as usize].iter().enumerate().rev() {
                pred_starts[target.index()] -= 1;
                preds[pred_starts[target.index()] as usize] = Pred { block: Block::new(block), position };
            }
        }
        Cfg { targets, target_starts, preds, pred_starts }
    }

    pub fn block_count(&self) -> usize {
        self.target_starts.len() - 1
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + use<> {
        (0..self.block_count()).map(Block::new)
    }

    pub fn edge_count(&self) -> usize {
        self.targets.len()
    }

    /// The numbers of the edges that leave `block`, in order.
    pub fn edges(&self, block: Block) -> Range<usize> {
        self.target_starts[block.index()] as usize..self.target_starts[block.index() + 1] as usize
    }

    /// The number of the edge that `pred` stands for.
    pub fn edge(&self, pred: Pred) -> usize {
        self.edges(pred.block).start + pred.position
    }

    pub fn target(&self, edge: usize) -> Block {
        self.targets[edge]
    }

    pub fn succs(&self, block: Block) -> &[Block] {
        &self.targets[self.edges(block)]
    }

    /// The edges into `block`, sorted by their source.
    pub fn preds(&self, block: Block) -> &[Pred] {
        &self.preds[self.pred_starts[block.index()] as usize..self.pred_starts[block.index() + 1] as usize]
    }
}
