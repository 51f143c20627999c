//! Keeping the code that follows a legacy `try` out of its body.
//!
//! A pad is written after all else that its dominator dominates and that does not come later in the graph's
//! order. Where a `catch` ends in a `rethrow`, that would take in the rest of the function, whose every call
//! would then need a `delegate` to get past the handler. So a node that throws and comes after a pad gets an
//! imaginary edge from that pad's dominator, which makes it a later sibling of the pad:
//!
//! ```text
//! the graph                    without the edge a -> b           with it
//! a: call f -> b, pad          try                               try
//! pad: catch_all ...             call f                            call f
//! b: call g                      try call g delegate 1           catch_all ... end
//!                              catch_all ... end                 call g
//! ```
//!
//! No node is taken out of a loop or out of a `catch`. Near linear.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::graph::Graph;
use crate::analysis::{Cfg, Dominators, Loops};
use crate::encode::prepare::call_suffixes::Unwind;
use crate::ir::Block;
use crate::support::UnionFind;

/// The edges of a tidy, reducible graph, with the imaginary ones.
pub fn cfg(graph: &Graph) -> Cfg {
    let cfg = graph.cfg();
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg);
    let throwing = throwing_subtrees(graph, &dominators);
    let is_pad = |block: Block| graph.nodes[block].is_pad();

    // The nodes in the body of a `try` whose pad has been passed form a set, which the pad's dominator leads.
    let mut bodies = UnionFind::default();
    let mut leads_body = EntitySet::new();
    // The first node of the innermost `catch` around each node, or else the entry.
    let mut catches = SecondaryMap::with_default(Block::ENTRY);
    let mut imaginary: SecondaryMap<Block, Vec<Block>> = SecondaryMap::new();
    for block in cfg.blocks() {
        let Some(parent) = dominators.parent(block) else { continue };
        let begins_catch = is_pad(parent) && cfg.preds(block)[0].block == parent && !is_pad(block);
        catches[block] = if begins_catch { block } else { catches[parent] };
        let leader = bodies.find(parent);
        if is_pad(block) {
            leads_body.insert(leader);
            for pred in cfg.preds(block) {
                let mut member = bodies.find(pred.block);
                while member != leader {
                    bodies.merge_into(member, dominators.parent(member).expect("the leader dominates it"));
                    member = bodies.find(member);
                }
            }
        } else if leads_body.contains(leader)
            && throwing.contains(block)
            && catches[block] <= leader
            && stays_in_its_loops(&loops, block, leader)
        {
            imaginary[leader].push(block);
        }
    }
    let blocks = graph.nodes.iter();
    Cfg::from_successors(
        blocks.map(|(block, node)| node.successors().chain(imaginary[block].iter().copied())),
    )
}

/// The nodes that dominate one that throws.
fn throwing_subtrees(graph: &Graph, dominators: &Dominators) -> EntitySet<Block> {
    let mut throwing = EntitySet::new();
    for (block, node) in graph.nodes.iter().rev() {
        if node.unwind != Unwind::Never || throwing.contains(block) {
            throwing.insert(block);
            throwing.extend(dominators.parent(block));
        }
    }
    throwing
}

/// Whether an edge to `block` from `dominator` would enter no loop other than by its header.
fn stays_in_its_loops(loops: &Loops, block: Block, dominator: Block) -> bool {
    // Deeper loops are not told apart.
    if loops.depth(block) >= Loops::MAX_DEPTH {
        return false;
    }
    loops.around(block).map(|id| loops.header(id)).all(|header| header == block || header <= dominator)
}
