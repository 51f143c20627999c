//! The pieces of code that a function is emitted as, and their order.
//!
//! Each block is a piece, and so is each edge that has work to do. Pieces are chained along their hottest
//! links first, so that those fall through (Pettis and Hansen, *Profile Guided Code Positioning*). Our
//! frequencies are guesses, so the input's own order gets a say. Paths to traps go last. O(n log n).

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use super::frame::Frame;
use crate::analysis::EdgeId;
use crate::codegen::mir::{Flow, Kind, Mir};
use crate::codegen::regalloc::Allocation;
use crate::ir::Block;

/// How much more a link counts if the input already fell through there.
const IN_ORDER: f32 = 2.0;
/// How much more a jump back to a loop's header counts. Falling through there rotates the loop.
const ROTATES: f32 = 3.0;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PieceId(u32);
entity_impl!(PieceId);

#[derive(Clone, Copy)]
pub enum Work {
    Block(Block),
    /// The edge's moves, after setting up the frame if it `sets_up`.
    Edge {
        edge: EdgeId,
        sets_up: bool,
    },
}

pub struct Piece {
    pub work: Work,
    /// Whether the frame is there at its start.
    pub framed: bool,
    /// Where it belongs in the input's order.
    pub home: Block,
    /// How often it runs per call of the function.
    pub frequency: f32,
    /// Positions in `Layout::links`.
    links: Range<usize>,
}

#[derive(Clone, Copy)]
struct Link {
    from: PieceId,
    to: PieceId,
    weight: f32,
}

pub struct Layout {
    /// The first are the blocks, in order.
    pub pieces: PrimaryMap<PieceId, Piece>,
    links: Vec<Link>,
    /// The pieces that can be reached, starting with the entry.
    pub order: Vec<PieceId>,
}

impl Layout {
    pub fn new(mir: &Mir, flow: &Flow, allocation: &Allocation, frame: &Frame) -> Layout {
        let cfg = &flow.cfg;
        let piece = |work, framed, home, frequency| Piece { work, framed, home, frequency, links: 0..0 };
        let pieces = cfg
            .blocks()
            .map(|block| {
                piece(Work::Block(block), frame.is_present(block), block, flow.frequencies.block(block))
            })
            .collect();
        let mut layout = Layout { pieces, links: Vec::with_capacity(cfg.edge_count() * 2), order: vec![] };
        let mut onward = vec![];
        for block in cfg.blocks() {
            let (from, framed, start) =
                (PieceId::new(block.index()), frame.is_present(block), layout.links.len());
            for edge in cfg.edges(block) {
                let (target, frequency) = (cfg.target(edge), flow.frequencies.edge(edge));
                let sets_up = !framed && frame.is_present_after(mir, cfg, allocation, edge);
                let mut to = PieceId::new(target.index());
                if frame.is_present(target) && !framed && !sets_up {
                    to = layout.pieces.push(piece(Work::Block(target), false, block, frequency));
                }
                let weight = |jumps: bool| match target.index().checked_sub(block.index()) {
                    Some(1) => frequency * IN_ORDER,
                    None | Some(0) if jumps => frequency * ROTATES,
                    None | Some(0) => 0.0,
                    _ => frequency,
                };
                let jumps = cfg.succs(block).len() == 1;
                if sets_up || !allocation.moves_on_edge(edge).is_empty() {
                    let home = if target > block && cfg.preds(target).len() == 1 { target } else { block };
                    let between =
                        layout.pieces.push(piece(Work::Edge { edge, sets_up }, framed, home, frequency));
                    layout.links.push(Link {
                        from,
                        to: between,
                        weight: if jumps { f32::MAX } else { weight(false) },
                    });
                    onward.push(Link { from: between, to, weight: weight(true) });
                } else {
                    layout.links.push(Link { from, to, weight: weight(jumps) });
                }
            }
            layout.pieces[from].links = start..layout.links.len();
        }
        for link in onward {
            layout.pieces[link.from].links = layout.links.len()..layout.links.len() + 1;
            layout.links.push(link);
        }
        layout.skip_empty_blocks(mir, allocation);
        layout.arrange(flow);
        layout
    }

    /// Where the piece's edge with this position leads.
    pub fn successor(&self, piece: PieceId, position: usize) -> PieceId {
        self.links[self.pieces[piece].links.start + position].to
    }

    pub fn successors(&self, piece: PieceId) -> impl Iterator<Item = PieceId> {
        self.links[self.pieces[piece].links.clone()].iter().map(|link| link.to)
    }

    fn skip_empty_blocks(&mut self, mir: &Mir, allocation: &Allocation) {
        let mut destinations: Vec<PieceId> = self.pieces.keys().collect();
        for (id, piece) in self.pieces.iter().rev() {
            let Work::Block(block) = piece.work else { continue };
            let insts = mir.block(block);
            let is_empty = insts.len() == 2 && allocation.moves_before(insts.end - 1).is_empty();
            if is_empty && matches!(mir.terminator(block), Kind::Jump) {
                destinations[id.index()] = destinations[self.successor(id, 0).index()];
            }
        }
        self.links.iter_mut().for_each(|link| link.to = destinations[link.to.index()]);
    }

    fn arrange(&mut self, flow: &Flow) {
        let count = self.pieces.len();
        let (mut reached, mut stack) = (vec![false; count], vec![PieceId(0)]);
        while let Some(piece) = stack.pop() {
            if !std::mem::replace(&mut reached[piece.index()], true) {
                stack.extend(self.successors(piece));
            }
        }
        let is_cold = |piece: PieceId| flow.frequencies.is_doomed(self.pieces[piece].home) && piece.0 != 0;
        let joins = |link: &&Link| {
            reached[link.from.index()] && link.weight > 0.0 && is_cold(link.from) == is_cold(link.to)
        };
        let mut links: Vec<&Link> = self.links.iter().filter(joins).collect();
        links.sort_by(|a, b| b.weight.total_cmp(&a.weight));

        // Each end of a chain knows the other.
        let mut other_end: Vec<PieceId> = self.pieces.keys().collect();
        let (mut next, mut is_head) = (vec![None; count], reached);
        for &Link { from, to, .. } in links {
            if next[from.index()].is_none() && is_head[to.index()] && other_end[from.index()] != to {
                let (head, tail) = (other_end[from.index()], other_end[to.index()]);
                (other_end[head.index()], other_end[tail.index()]) = (tail, head);
                (next[from.index()], is_head[to.index()]) = (Some(to), false);
            }
        }
        let chain = |head| std::iter::successors(Some(head), |piece: &PieceId| next[piece.index()]);
        let mut heads: Vec<PieceId> = self.pieces.keys().filter(|piece| is_head[piece.index()]).collect();
        heads[1..].sort_by_cached_key(|&head| {
            (is_cold(head), chain(head).map(|piece| self.pieces[piece].home).min())
        });
        self.order = heads.into_iter().flat_map(chain).collect();
    }
}
