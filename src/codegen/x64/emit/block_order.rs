//! The pieces of code that a function is emitted as, and their order.
//!
//! Each block is a piece, and so is each edge that has work to do. Pieces are chained along their hottest
//! transitions first, so that those fall through (Pettis and Hansen, *Profile Guided Code Positioning*).
//! Where frequencies are guesses, the input's own order gets a say, and paths to traps go last. Where they are
//! measured, the hottest chains come first, and what training did not reach goes last. O(n log n).

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};

use super::frame::Frame;
use crate::analysis::EdgeId;
use crate::codegen::flow::Flow;
use crate::codegen::mir::{Kind, Mir};
use crate::codegen::regalloc::Allocation;
use crate::ir::Block;
use crate::support::reachable;

/// How much more a transition counts if the input already fell through there.
const IN_ORDER_BONUS: f32 = 2.0;
/// How much more a jump back to a loop's header counts. Falling through there rotates the loop.
const ROTATION_BONUS: f32 = 3.0;
/// Chains whose measured frequencies are within two to this power may keep the input's order.
const HEAT_STEP: f32 = 3.0;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PieceId(u32);
entity_impl!(PieceId);

const ENTRY: PieceId = PieceId(0);

#[derive(Clone, Copy)]
pub enum Work {
    Block(Block),
    /// The edge's moves, after setting up the frame if it is to.
    Edge {
        edge: EdgeId,
        sets_up_frame: bool,
    },
}

pub struct Piece {
    pub work: Work,
    /// Whether the frame is there at its start.
    pub has_frame: bool,
    /// Where it belongs in the input's order.
    pub home: Block,
    /// How often it runs per call of the function.
    pub frequency: f32,
    /// The indices in `BlockOrder::transitions` of the transitions that leave it.
    transitions: Range<usize>,
}

/// A way from one piece to another.
#[derive(Clone, Copy)]
struct Transition {
    from: PieceId,
    to: PieceId,
    /// What it is worth for `to` to come straight after `from`.
    weight: f32,
}

pub struct BlockOrder {
    /// The first are the blocks, in order.
    pub pieces: PrimaryMap<PieceId, Piece>,
    transitions: Vec<Transition>,
    /// The pieces that can be reached, starting with the entry.
    pub sequence: Vec<PieceId>,
    /// How many of `sequence` come before the first cold one.
    pub hot_len: usize,
}

/// The weight of a transition for the edge from `source` to `target`. A piece's only way out `is_jump`.
fn transition_weight(flow: &Flow, source: Block, target: Block, frequency: f32, is_jump: bool) -> f32 {
    if target.index() == source.index() + 1 && !flow.frequencies.are_measured() {
        frequency * IN_ORDER_BONUS
    } else if target > source {
        frequency
    } else if is_jump {
        frequency * ROTATION_BONUS
    } else {
        // A branch at the bottom of a loop is where it should be.
        0.0
    }
}

impl BlockOrder {
    pub fn new(mir: &Mir, flow: &Flow, allocation: &Allocation, frame: &Frame) -> BlockOrder {
        let mut order = BlockOrder {
            pieces: PrimaryMap::with_capacity(flow.cfg.block_count()),
            transitions: Vec::with_capacity(flow.cfg.edge_count() * 2),
            sequence: vec![],
            hot_len: 0,
        };
        for block in flow.cfg.blocks() {
            order.add_piece(
                Work::Block(block),
                frame.is_present(block),
                block,
                flow.frequencies.block(block),
            );
        }
        order.add_transitions(mir, flow, allocation, frame);
        order.skip_empty_blocks(mir, allocation);
        order.sequence = order.arrange(flow);
        order.hot_len = order.sequence.partition_point(|&piece| !order.is_cold(flow, piece));
        order
    }

    /// Where the piece's edge with this number leads.
    pub fn successor(&self, piece: PieceId, edge: u32) -> PieceId {
        self.transitions[self.pieces[piece].transitions.start + edge as usize].to
    }

    fn add_piece(&mut self, work: Work, has_frame: bool, home: Block, frequency: f32) -> PieceId {
        self.pieces.push(Piece { work, has_frame, home, frequency, transitions: 0..0 })
    }

    /// Adds the transitions of every edge, and the pieces that edges need.
    fn add_transitions(&mut self, mir: &Mir, flow: &Flow, allocation: &Allocation, frame: &Frame) {
        let cfg = &flow.cfg;
        let mut from_edge_pieces = vec![];
        for block in cfg.blocks() {
            let from = PieceId::new(block.index());
            let has_frame = frame.is_present(block);
            let is_jump = cfg.succs(block).len() == 1;
            let first_transition = self.transitions.len();
            for edge in cfg.edges(block) {
                let (target, frequency) = (cfg.target(edge), flow.frequencies.edge(edge));
                let sets_up_frame = !has_frame && frame.is_set_up_on(mir, cfg, allocation, edge);
                let needs_frameless_copy = frame.is_present(target) && !has_frame && !sets_up_frame;
                let to = if needs_frameless_copy {
                    self.add_piece(Work::Block(target), false, block, frequency)
                } else {
                    PieceId::new(target.index())
                };
                if !sets_up_frame && allocation.moves_on_edge(edge).is_empty() {
                    self.transitions.push(Transition {
                        from,
                        to,
                        weight: transition_weight(flow, block, target, frequency, is_jump),
                    });
                    continue;
                }
                let home = if target > block && cfg.preds(target).len() == 1 { target } else { block };
                let between = self.add_piece(Work::Edge { edge, sets_up_frame }, has_frame, home, frequency);
                // The moves on a block's only edge always come straight after the block.
                let weight =
                    if is_jump { f32::MAX } else { transition_weight(flow, block, target, frequency, false) };
                self.transitions.push(Transition { from, to: between, weight });
                from_edge_pieces.push(Transition {
                    from: between,
                    to,
                    weight: transition_weight(flow, block, target, frequency, true),
                });
            }
            self.pieces[from].transitions = first_transition..self.transitions.len();
        }
        for transition in from_edge_pieces {
            self.pieces[transition.from].transitions = self.transitions.len()..self.transitions.len() + 1;
            self.transitions.push(transition);
        }
    }

    /// Sends each transition past the blocks that only jump.
    fn skip_empty_blocks(&mut self, mir: &Mir, allocation: &Allocation) {
        let mut destinations: PrimaryMap<PieceId, PieceId> = self.pieces.keys().collect();
        for (id, piece) in self.pieces.iter().rev() {
            let Work::Block(block) = piece.work else { continue };
            let insts = mir.after_label(block);
            let is_empty = insts.len() == 1 && allocation.moves_before(insts.start).is_empty();
            if is_empty && matches!(mir.terminator(block), Kind::Jump) {
                destinations[id] = destinations[self.successor(id, 0)];
            }
        }
        for transition in &mut self.transitions {
            transition.to = destinations[transition.to];
        }
    }

    fn is_cold(&self, flow: &Flow, piece: PieceId) -> bool {
        let Piece { home, frequency, .. } = self.pieces[piece];
        if piece == ENTRY {
            false
        } else if flow.frequencies.are_measured() {
            flow.frequencies.is_cold(frequency)
        } else {
            flow.frequencies.is_doomed(home)
        }
    }

    fn arrange(&self, flow: &Flow) -> Vec<PieceId> {
        let reached = reachable([ENTRY], |piece, successors| {
            successors.extend(
                self.transitions[self.pieces[piece].transitions.clone()]
                    .iter()
                    .map(|transition| transition.to),
            );
        });
        let is_cold = |piece: PieceId| self.is_cold(flow, piece);
        let may_fall_through = |transition: &&Transition| {
            reached.contains(transition.from)
                && transition.weight > 0.0
                && is_cold(transition.from) == is_cold(transition.to)
        };
        let mut transitions: Vec<&Transition> = self.transitions.iter().filter(may_fall_through).collect();
        transitions.sort_by(|a, b| b.weight.total_cmp(&a.weight));

        let mut chains = Chains::new(self.pieces.len());
        for transition in transitions {
            chains.try_join(transition.from, transition.to);
        }
        let mut heads: Vec<PieceId> = reached.iter().filter(|&piece| !chains.has_previous[piece]).collect();
        // The entry's chain stays first.
        heads[1..].sort_by_cached_key(|&head| {
            let earliest = chains.starting_at(head).map(|piece| self.pieces[piece].home).min();
            let mut heat = 0;
            if flow.frequencies.are_measured() && !is_cold(head) {
                let hottest =
                    chains.starting_at(head).map(|piece| self.pieces[piece].frequency).fold(0.0, f32::max);
                heat = (hottest.log2() / HEAT_STEP).floor() as i32;
            }
            (is_cold(head), Reverse(heat), earliest)
        });
        heads.into_iter().flat_map(|head| chains.starting_at(head)).collect()
    }
}

/// Runs of pieces that fall through into each other. Each piece starts as a chain of its own.
struct Chains {
    next: SecondaryMap<PieceId, Option<PieceId>>,
    has_previous: SecondaryMap<PieceId, bool>,
    /// For the piece at either end of a chain, the piece at the other end.
    other_end: PrimaryMap<PieceId, PieceId>,
}

impl Chains {
    fn new(piece_count: usize) -> Chains {
        Chains {
            next: SecondaryMap::with_capacity(piece_count),
            has_previous: SecondaryMap::with_capacity(piece_count),
            other_end: (0..piece_count).map(PieceId::new).collect(),
        }
    }

    /// Puts `to` after `from`, if one chain ends at `from` and another starts at `to`.
    fn try_join(&mut self, from: PieceId, to: PieceId) {
        if self.next[from].is_some() || self.has_previous[to] || self.other_end[from] == to {
            return;
        }
        let (head, tail) = (self.other_end[from], self.other_end[to]);
        self.other_end[head] = tail;
        self.other_end[tail] = head;
        self.next[from] = Some(to);
        self.has_previous[to] = true;
    }

    fn starting_at(&self, head: PieceId) -> impl Iterator<Item = PieceId> {
        std::iter::successors(Some(head), |&piece| self.next[piece])
    }
}
