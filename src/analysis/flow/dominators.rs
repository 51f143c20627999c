//! The dominator tree, by the Semi-NCA algorithm (Georgiadis, Tarjan and Werneck). Near linear.

use cranelift_entity::EntityRef;

use crate::analysis::Cfg;
use crate::ir::Block;

pub struct Dominators {
    parents: Vec<Block>,
    /// Each block's subtree, as a range of positions in `preorder`.
    subtrees: Vec<(u32, u32)>,
    preorder: Vec<Block>,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Dominators {
        let parents = immediate_dominators(cfg);
        // A block's number is greater than its dominator's, so plain loops go up and down the tree.
        let mut sizes = vec![1; parents.len()];
        (1..parents.len()).rev().for_each(|block| sizes[parents[block].index()] += sizes[block]);
        let mut subtrees = vec![(0, 1); parents.len()];
        let mut preorder = vec![Block::ENTRY; parents.len()];
        for block in 1..parents.len() {
            let start = subtrees[parents[block].index()].1;
            subtrees[parents[block].index()].1 += sizes[block];
            subtrees[block] = (start, start + 1);
            preorder[start as usize] = Block::new(block);
        }
        Dominators { parents, subtrees, preorder }
    }

    /// The immediate dominator, which the entry lacks.
    pub fn parent(&self, block: Block) -> Option<Block> {
        (block != Block::ENTRY).then(|| self.parents[block.index()])
    }

    /// Whether every path to `b` goes through `a`. A block dominates itself.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (start, end) = self.subtrees[a.index()];
        (start..end).contains(&self.subtrees[b.index()].0)
    }

    /// The blocks in a depth-first order of the tree, with siblings in reverse postorder.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }
}

/// For each block's index, its parent in the tree. Blocks may be numbered in any order.
pub fn immediate_dominators(cfg: &Cfg) -> Vec<Block> {
    // Until the last step, a block goes by its number in a depth-first preorder.
    let mut numbers = vec![usize::MAX; cfg.block_count()];
    let (mut blocks, mut parents) = (vec![], vec![]);
    let mut stack = vec![(Block::ENTRY, 0)];
    while let Some((block, parent)) = stack.pop() {
        if numbers[block.index()] == usize::MAX {
            numbers[block.index()] = blocks.len();
            stack.extend(cfg.succs(block).iter().map(|&succ| (succ, blocks.len())));
            blocks.push(block);
            parents.push(parent);
        }
    }

    // `least[v]` is the least semidominator on the path from `v` up to, but not at, `ancestors[v]`.
    let mut semis: Vec<usize> = (0..blocks.len()).collect();
    let (mut least, mut ancestors, mut path) = (semis.clone(), parents.clone(), vec![]);
    for node in (1..blocks.len()).rev() {
        for pred in cfg.preds(blocks[node]) {
            let pred = numbers[pred.block.index()];
            let mut top = pred;
            while ancestors[top] > node {
                path.push(top);
                top = ancestors[top];
            }
            while let Some(below) = path.pop() {
                least[below] = least[below].min(least[top]);
                ancestors[below] = ancestors[top];
                top = below;
            }
            semis[node] = semis[node].min(least[pred]);
        }
        least[node] = semis[node];
    }

    let mut dominators = vec![Block::ENTRY; cfg.block_count()];
    for node in 1..blocks.len() {
        while parents[node] > semis[node] {
            parents[node] = parents[parents[node]];
        }
        dominators[blocks[node].index()] = blocks[parents[node]];
    }
    dominators
}
