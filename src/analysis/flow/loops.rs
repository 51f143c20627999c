//! The loop forest.
//!
//! A header is the target of an edge that goes back in reverse postorder, and its loop is the later
//! blocks that reach such an edge. For a reducible graph these are the natural loops. An irreducible
//! loop has other entries besides its header, which then does not dominate it. Near linear.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use crate::analysis::Cfg;
use crate::ir::Block;

/// A loop. Each comes after the loops that it contains.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

struct LoopData {
    header: Block,
    parent: Option<Loop>,
    depth: u32,
}

pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    innermost: Vec<Option<Loop>>,
}

impl Loops {
    /// Loops nested deeper than this count as part of the loop around them, so that work per level of
    /// nesting stays linear.
    pub const MAX_DEPTH: u32 = 10;

    pub fn new(cfg: &Cfg) -> Loops {
        let mut loops: PrimaryMap<Loop, LoopData> = PrimaryMap::new();
        let mut innermost = vec![None; cfg.block_count()];
        // Leads, in steps, from a block to the header of the outermost loop found around it so far.
        let mut outer: Vec<Block> = cfg.blocks().collect();
        let mut stack = vec![];
        for header in cfg.blocks().rev() {
            stack.extend(cfg.preds(header).iter().map(|pred| pred.block).filter(|&pred| pred >= header));
            if stack.is_empty() {
                continue;
            }
            let id = loops.push(LoopData { header, parent: None, depth: 1 });
            innermost[header.index()] = Some(id);
            while let Some(mut block) = stack.pop() {
                while outer[block.index()] != block {
                    outer[block.index()] = outer[outer[block.index()].index()];
                    block = outer[block.index()];
                }
                if block > header {
                    outer[block.index()] = header;
                    match innermost[block.index()] {
                        Some(inner) => loops[inner].parent = Some(id),
                        None => innermost[block.index()] = Some(id),
                    }
                    stack.extend(cfg.preds(block).iter().map(|pred| pred.block));
                }
            }
        }

        let mut kept: Vec<Loop> = loops.keys().collect();
        for id in loops.keys().rev() {
            if let Some(parent) = loops[id].parent {
                loops[id].depth = loops[parent].depth + 1;
                if loops[id].depth > Loops::MAX_DEPTH {
                    kept[id.index()] = kept[parent.index()];
                }
            }
        }
        innermost.iter_mut().flatten().for_each(|id| *id = kept[id.index()]);
        Loops { loops, innermost }
    }

    /// Every loop, inner ones first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Loop> {
        self.loops.keys().filter(|&id| self.loops[id].depth <= Loops::MAX_DEPTH)
    }

    /// One more than the greatest loop's index.
    pub fn bound(&self) -> usize {
        self.loops.len()
    }

    pub fn header(&self, id: Loop) -> Block {
        self.loops[id].header
    }

    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block.index()]
    }

    /// The loop that `block` is the header of.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&id| self.header(id) == block)
    }

    /// The loops around `block`, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.innermost(block), |&id| self.loops[id].parent)
    }

    /// How many loops are around `block`.
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |id| self.loops[id].depth)
    }

    pub fn contains(&self, id: Loop, block: Block) -> bool {
        self.around(block).any(|around| around == id)
    }

    /// For each loop's index, its blocks in order, with those of inner loops.
    pub fn members(&self) -> Vec<Vec<Block>> {
        let mut members = vec![vec![]; self.bound()];
        for block in (0..self.innermost.len()).map(Block::new) {
            self.around(block).for_each(|id| members[id.index()].push(block));
        }
        members
    }
}
