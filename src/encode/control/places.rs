//! Where each node of a tidy, reducible graph goes in structured code.
//!
//! Code is laid out along the dominator tree. A node that only one branch leads to is *inline*: it becomes an
//! arm of an `if`, or follows a `br_if`. Any other, and any pad, is a *follower* of its immediate dominator, and comes
//! after that node's code, in reverse postorder with its siblings. Linear, apart from sorting predecessors.

use std::ops::Index;

use cranelift_entity::SecondaryMap;

use super::graph::{Graph, Node, Transfer};
use crate::analysis::{Cfg, Dominators};
use crate::ir::Block;

#[derive(Clone, Default)]
pub struct Place {
    pub is_inline: bool,
    pub followers: Vec<Block>,
    /// For a pad, the first node other than a pad that is written after its clauses, if it dominates one.
    pub after_catches: Option<Block>,
    /// How many edges go back to it.
    pub back_edges: usize,
    /// Its position in the dominator tree's preorder.
    preorder: usize,
    /// In that preorder.
    preds: Vec<Block>,
}

pub struct Places {
    places: SecondaryMap<Block, Place>,
    dominators: Dominators,
    /// The node that returns, if any does. It is neither inline nor a follower.
    pub exit: Option<Block>,
}

impl Places {
    /// `cfg` has the edges of `graph`, and may have more.
    pub fn new(graph: &Graph, cfg: &Cfg, for_size: bool) -> Places {
        let dominators = Dominators::new(cfg);
        let mut places: SecondaryMap<Block, Place> = SecondaryMap::with_capacity(cfg.block_count());
        for (position, &block) in dominators.preorder().iter().enumerate() {
            places[block].preorder = position;
        }

        let mut exit = None;
        for block in cfg.blocks() {
            let mut preds: Vec<Block> = cfg.preds(block).iter().map(|pred| pred.block).collect();
            let forward_edges = preds.partition_point(|&pred| pred < block);
            places[block].back_edges = preds.len() - forward_edges;
            preds.sort_unstable_by_key(|&pred| places[pred].preorder);
            places[block].preds = preds;

            if graph.nodes[block].transfer == Transfer::Return {
                exit = Some(block);
            } else if let Some(parent) = dominators.parent(block) {
                if forward_edges == 1
                    && !graph.nodes[block].is_pad()
                    && may_be_inline(block, parent, &graph.nodes[parent], for_size)
                {
                    places[block].is_inline = true;
                } else {
                    places[parent].followers.push(block);
                }
            }
        }
        for pad in cfg.blocks().rev().filter(|&block| graph.nodes[block].is_pad()) {
            let first_in = |&follower: &Block| {
                if graph.nodes[follower].is_pad() { places[follower].after_catches } else { Some(follower) }
            };
            places[pad].after_catches = places[pad].followers.iter().find_map(first_in);
        }
        Places { places, dominators, exit }
    }

    /// Whether an edge leads to `target` from a node that `root` dominates.
    pub fn reaches(&self, root: Block, target: Block) -> bool {
        let preds = &self[target].preds;
        let first = preds.partition_point(|&pred| self[pred].preorder < self[root].preorder);
        preds.get(first).is_some_and(|&pred| self.dominators.dominates(root, pred))
    }
}

/// Whether `block`, which only `parent` leads to, may be written as part of it. To keep the order of the
/// graph, which is what speed wants, only the nearest of the later targets may.
fn may_be_inline(block: Block, parent: Block, node: &Node, for_size: bool) -> bool {
    if node.is_pad() {
        return true;
    }
    match node.transfer {
        Transfer::Jump | Transfer::Branch(_) => {}
        Transfer::BranchOn(_) if block == node.targets[1] => {}
        _ => return false,
    }
    for_size || !node.targets.iter().any(|&target| parent < target && target < block)
}

impl Index<Block> for Places {
    type Output = Place;

    fn index(&self, block: Block) -> &Place {
        &self.places[block]
    }
}
