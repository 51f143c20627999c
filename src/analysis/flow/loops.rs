//! The loop forest, and the shape of each loop.
//!
//! A header is the target of an edge that goes back in reverse postorder, and its loop is the later
//! blocks that reach such an edge. For a reducible graph these are the natural loops. An irreducible
//! loop has other entries besides its header. The loop around it takes it in by its header alone, and so may
//! have other entries too. Near linear.

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

use crate::analysis::{Cfg, Pred};
use crate::ir::{Block, Function, Value};
use crate::support::UnionFind;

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
    innermost: SecondaryMap<Block, Option<Loop>>,
}

impl Loops {
    /// Loops nested deeper than this count as part of the loop around them, so that work per level of
    /// nesting stays linear.
    pub const MAX_DEPTH: u32 = 10;

    pub fn new(cfg: &Cfg) -> Loops {
        let mut forest = Loops { loops: PrimaryMap::new(), innermost: SecondaryMap::new() };
        let Some(last_header) = cfg.blocks().rfind(|&block| cfg.has_back_edge_to(block)) else {
            return forest;
        };
        forest.innermost.resize(cfg.block_count());
        // A block's leader is the header of the outermost loop that has been found around it so far.
        let mut collapsed = UnionFind::with_keys(cfg.block_count());
        let mut stack = vec![];
        for header in (0..=last_header.index()).rev().map(Block::new) {
            if !cfg.has_back_edge_to(header) {
                continue;
            }
            stack.extend(cfg.preds(header).iter().map(|pred| pred.block).filter(|&pred| pred >= header));
            let id = forest.loops.push(LoopData { header, parent: None, depth: 1 });
            forest.innermost[header] = Some(id);
            while let Some(block) = stack.pop() {
                let block = collapsed.find(block);
                if block <= header {
                    continue;
                }
                collapsed.merge_into(block, header);
                match forest.innermost[block] {
                    Some(inner) => forest.loops[inner].parent = Some(id),
                    None => forest.innermost[block] = Some(id),
                }
                stack.extend(cfg.preds(block).iter().map(|pred| pred.block));
            }
        }
        forest.limit_depth();
        forest
    }

    /// Finds each loop's depth, and gives the blocks of those that are too deep to a loop around them.
    fn limit_depth(&mut self) {
        let mut counts_as: PrimaryMap<Loop, Loop> = self.loops.keys().collect();
        for id in self.loops.keys().rev() {
            let Some(parent) = self.loops[id].parent else { continue };
            self.loops[id].depth = self.loops[parent].depth + 1;
            if self.loops[id].depth > Loops::MAX_DEPTH {
                counts_as[id] = counts_as[parent];
            }
        }
        for id in self.innermost.values_mut().flatten() {
            *id = counts_as[*id];
        }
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
        self.innermost[block]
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

    /// The loops that an edge from `source` to `target` leaves, from the inside out.
    pub fn left_between(&self, source: Block, target: Block) -> impl Iterator<Item = Loop> {
        self.around(source).take_while(move |&id| !self.contains(id, target))
    }

    /// The values that are used in a block with another innermost loop than their own.
    pub fn values_used_outside(&self, function: &Function) -> EntitySet<Value> {
        let homes = function.homes();
        let mut used = EntitySet::new();
        for block in function.blocks.keys() {
            for value in function.uses_in(block) {
                if self.innermost(homes[value]) != self.innermost(block) {
                    used.insert(value);
                }
            }
        }
        used
    }

    /// The shape of every loop, inner ones first.
    pub fn shapes(&self, cfg: &Cfg) -> Vec<LoopShape> {
        let empty_shape = |(id, data): (Loop, &LoopData)| LoopShape::empty(id, data.header);
        let mut shapes: Vec<LoopShape> = self.loops.iter().map(empty_shape).collect();
        if shapes.is_empty() {
            return shapes;
        }
        for target in cfg.blocks() {
            for id in self.around(target) {
                shapes[id.index()].blocks.push(target);
            }
            for &edge in cfg.preds(target) {
                if edge.block >= target {
                    for id in self.around(target) {
                        shapes[id.index()].add_back_edge(edge, target);
                    }
                }
                if self.innermost(edge.block) == self.innermost(target) {
                    continue;
                }
                for id in self.left_between(edge.block, target) {
                    shapes[id.index()].exits.push(edge);
                }
                for id in self.left_between(target, edge.block) {
                    shapes[id.index()].add_entry(edge, target);
                }
            }
        }
        shapes.retain(|shape| self.loops[shape.id].depth <= Loops::MAX_DEPTH);
        shapes
    }
}

/// The blocks of a loop, and the edges into it, round it and out of it.
///
/// ```text
///        | entry
///        v
///     header <--+
///        |      | latch
///       ...-----+
///        | exit
///        v
/// ```
pub struct LoopShape {
    pub id: Loop,
    pub header: Block,
    /// In order, so the header comes first. Those of inner loops are included.
    pub blocks: SmallVec<[Block; 4]>,
    /// The edges into it from outside.
    pub entries: SmallVec<[Pred; 1]>,
    /// The edges back to its header.
    pub latches: SmallVec<[Pred; 1]>,
    /// The edges that leave it.
    pub exits: SmallVec<[Pred; 2]>,
    /// Whether every entry leads to the header, which then dominates the loop.
    pub is_natural: bool,
    /// Whether the latches are its only edges that go back.
    pub is_innermost: bool,
}

impl LoopShape {
    /// Its values that are used after it, each with the block that defines it. `used_outside` is the answer of
    /// [`Loops::values_used_outside`].
    pub fn results(&self, function: &Function, used_outside: &EntitySet<Value>) -> Vec<(Block, Value)> {
        let mut results = vec![];
        for &block in &self.blocks {
            for value in function.defined_in(block) {
                if used_outside.contains(value) {
                    results.push((block, value));
                }
            }
        }
        results
    }

    fn empty(id: Loop, header: Block) -> LoopShape {
        LoopShape {
            id,
            header,
            blocks: SmallVec::new(),
            entries: SmallVec::new(),
            latches: SmallVec::new(),
            exits: SmallVec::new(),
            is_natural: true,
            is_innermost: true,
        }
    }

    fn add_back_edge(&mut self, edge: Pred, target: Block) {
        if target == self.header {
            self.latches.push(edge);
        } else {
            self.is_innermost = false;
        }
    }

    fn add_entry(&mut self, edge: Pred, target: Block) {
        self.entries.push(edge);
        self.is_natural &= target == self.header;
    }

    pub fn contains(&self, block: Block) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }

    /// The way in, if there is only one. A preheader goes on this edge.
    pub fn only_entry(&self) -> Option<Pred> {
        only(&self.entries)
    }

    pub fn only_latch(&self) -> Option<Pred> {
        only(&self.latches)
    }

    pub fn only_exit(&self) -> Option<Pred> {
        only(&self.exits)
    }

    /// The edges from the header round to the header, if there is only one such path and no block on it has
    /// parameters.
    pub fn only_path(&self, function: &Function, cfg: &Cfg) -> Option<SmallVec<[Pred; 4]>> {
        let mut path = SmallVec::new();
        for &block in &self.blocks[1..] {
            let (&[edge], []) = (cfg.preds(block), function.params(block)) else { return None };
            path.push(edge);
        }
        path.push(self.only_latch()?);
        Some(path)
    }
}

fn only(edges: &[Pred]) -> Option<Pred> {
    match *edges {
        [edge] => Some(edge),
        _ => None,
    }
}
