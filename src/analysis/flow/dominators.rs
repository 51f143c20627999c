//! The dominator tree, by the Semi-NCA algorithm (Georgiadis, Tarjan and Werneck). Near linear.

use std::cell::OnceCell;
use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::analysis::Cfg;
use crate::ir::Block;

pub struct Dominators {
    parents: Vec<Block>,
    /// Each block's subtree, as positions in `preorder`.
    subtrees: Vec<Range<u32>>,
    preorder: Vec<Block>,
}

/// A dominator tree that is built when it is first asked something.
pub struct LazyDominators<'a> {
    cfg: &'a Cfg,
    tree: OnceCell<Dominators>,
}

impl<'a> LazyDominators<'a> {
    pub fn new(cfg: &'a Cfg) -> Self {
        LazyDominators { cfg, tree: OnceCell::new() }
    }

    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.tree.get_or_init(|| Dominators::new(self.cfg)).dominates(a, b)
    }
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Dominators {
        let parents = immediate_dominators(cfg);
        // A block's number is greater than its dominator's, so plain loops go up and down the tree.
        let mut sizes = vec![1; parents.len()];
        for block in (1..parents.len()).rev() {
            sizes[parents[block].index()] += sizes[block];
        }
        // Each subtree starts as its root alone, and grows by each child's in turn.
        let mut subtrees = vec![0..1; parents.len()];
        let mut preorder = vec![Block::ENTRY; parents.len()];
        for block in 1..parents.len() {
            let start = subtrees[parents[block].index()].end;
            subtrees[parents[block].index()].end += sizes[block];
            subtrees[block] = start..start + 1;
            preorder[start as usize] = Block::new(block);
        }
        Dominators { parents, subtrees, preorder }
    }

    /// The immediate dominator, which the entry lacks.
    pub fn parent(&self, block: Block) -> Option<Block> {
        if block == Block::ENTRY { None } else { Some(self.parents[block.index()]) }
    }

    /// Whether every path to `b` goes through `a`. A block dominates itself.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.subtrees[a.index()].contains(&self.subtrees[b.index()].start)
    }

    /// Whether each edge that goes back, in reverse postorder, goes to a block that dominates its source.
    pub fn is_reducible(&self, cfg: &Cfg) -> bool {
        cfg.blocks()
            .all(|block| cfg.succs(block).iter().all(|&succ| succ > block || self.dominates(succ, block)))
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
    let mut blocks = Vec::with_capacity(cfg.block_count());
    let mut parents = Vec::with_capacity(cfg.block_count());
    let mut stack = Vec::with_capacity(cfg.block_count());
    stack.push((Block::ENTRY, 0));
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
