//! The edges of a function, numbered densely and listed from both ends.

use cranelift_entity::{EntityRef, entity_impl};

use crate::ir::{Block, Edge, Exit, Function, List, Value};
use crate::support::Grouped;

/// An edge's number in its [`Cfg`]. Those of one block are consecutive.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EdgeId(u32);
entity_impl!(EdgeId, "edge");

/// An edge, named by the block that it leaves.
#[derive(Clone, Copy, Debug)]
pub struct Pred {
    pub block: Block,
    /// The edge's position among those of `block`.
    pub position: usize,
}

impl Pred {
    pub fn edge(self, function: &Function) -> Edge {
        function.blocks[self.block].edges[self.position]
    }

    /// The arguments that the edge carries.
    #[inline]
    pub fn args(self, function: &Function) -> &[Value] {
        &function[function.blocks[self.block].edges[self.position].args]
    }

    /// Makes the edge lead to `target`, with the same arguments and weight.
    pub fn redirect(self, function: &mut Function, target: Block) {
        function.blocks[self.block].edges[self.position].target = target;
    }

    /// Puts a new, empty block on the edge, and returns it. On the only edge into a loop, that is a preheader.
    pub fn split(self, function: &mut Function) -> Block {
        let old = self.edge(function);
        let block = function.add_block(&[]);
        function.set_exit(block, Exit::Jump, &[], &[old]);
        function.blocks[self.block].edges[self.position] =
            Edge { target: block, args: List::default(), ..old };
        block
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
        Cfg { preds: Grouped::reversed(&targets, |block, position| Pred { block, position }), targets }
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

    /// The edges that leave `block`, in order.
    pub fn edges(&self, block: Block) -> impl DoubleEndedIterator<Item = EdgeId> + ExactSizeIterator + use<> {
        self.targets.range(block).map(EdgeId::new)
    }

    /// The number of the edge that `pred` stands for.
    pub fn edge(&self, pred: Pred) -> EdgeId {
        EdgeId::new(self.targets.range(pred.block).start + pred.position)
    }

    pub fn target(&self, edge: EdgeId) -> Block {
        self.targets.items()[edge.index()]
    }

    /// Whether an edge goes back to `block`, which makes it the header of a loop.
    pub fn has_back_edge_to(&self, block: Block) -> bool {
        self.preds(block).last().is_some_and(|pred| pred.block >= block)
    }

    pub fn succs(&self, block: Block) -> &[Block] {
        &self.targets[block]
    }

    /// The edges into `block`, sorted by their source.
    pub fn preds(&self, block: Block) -> &[Pred] {
        &self.preds[block]
    }
}
