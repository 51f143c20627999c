//! Placing the moves that coalescing has left.
//!
//! A copy on a conditional edge would need a block of its own, so it is hoisted before the branch if its web
//! is dead there. It may rise further, to serve several edges. A zero needs no copy at all where the web has
//! held nothing since the function began, because locals start as zeros.
//!
//! ```text
//! br_if a { x = 1; br end }          x = 1
//! br_if b { x = 1; br end }    =>    br_if a end
//!                                    br_if b end
//! ```
//!
//! A copy on the edge from a call to its pad is always hoisted, to just before the call, where `webs` has
//! reserved its web. The call touches no local, so that is as good as before the block's exit.
//!
//! Hoisting is sound because the range over which the web then holds the operand is checked against, and
//! added to, the web's own. The searches share a budget that is linear in the function's size.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::moves::Move;
use super::ranges::Points;
use super::webs::{Web, Webs};
use crate::analysis::live_ranges::{Span, SpanSet};
use crate::analysis::{Cfg, Dominators, EdgeId, Pred};
use crate::encode::prepare::call_suffixes::CallSuffixes;
use crate::encode::stack::spelling::Operand;
use crate::ir::{Block, Exit, Function};

/// How many blocks one hoisted copy may be live across.
const MAX_HOLD: usize = 200;
/// How many blocks the searches may visit for each edge of the function.
const STEPS_PER_EDGE: usize = 64;
/// What they may visit besides, so that small functions never run out.
const SPARE_STEPS: usize = 1 << 17;

/// Gives `to` the value of `from`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct WebCopy {
    pub to: Web,
    pub from: Operand,
}

/// The copies at one place happen all at once.
#[derive(Default)]
pub struct Copies {
    pub before_exit: SecondaryMap<Block, Vec<WebCopy>>,
    pub on_edge: SecondaryMap<EdgeId, Vec<WebCopy>>,
}

/// The ranges of `webs` grow to cover the copies that are hoisted.
pub fn place(
    function: &Function,
    cfg: &Cfg,
    dominators: &Dominators,
    suffixes: &CallSuffixes,
    points: &Points,
    webs: &mut Webs,
    moves: &[Move],
) -> Copies {
    let mut demands = demands(webs, moves);
    demands.sort_by_key(|demand| Reverse(demand.edges.len()));
    let mut placer = Placer {
        function,
        cfg,
        dominators,
        suffixes,
        points,
        webs,
        copies: Copies::default(),
        held: SpanSet::default(),
        budget: SPARE_STEPS + STEPS_PER_EDGE * cfg.edge_count(),
    };
    for demand in &demands {
        placer.place(demand);
    }
    placer.copies
}

/// A copy, and all the edges that need it, in the order of their sources.
struct Demand {
    copy: WebCopy,
    edges: Vec<Pred>,
}

fn demands(webs: &Webs, moves: &[Move]) -> Vec<Demand> {
    let mut demands = vec![];
    let mut positions = FxHashMap::default();
    for &Move { edge, to, from } in moves {
        let copy = WebCopy { to: webs.of[to], from };
        if matches!(from, Operand::Value(from) if webs.of[from] == copy.to) {
            continue;
        }
        let position = *positions.entry(copy).or_insert(demands.len());
        if position == demands.len() {
            demands.push(Demand { copy, edges: vec![] });
        }
        demands[position].edges.push(edge);
    }
    demands
}

struct Placer<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    suffixes: &'a CallSuffixes,
    points: &'a Points,
    webs: &'a mut Webs,
    copies: Copies,
    /// Where the web of the present demand is known to hold its operand.
    held: SpanSet,
    /// Once this is spent, a copy rises no further than the source of its edge.
    budget: usize,
}

impl Placer<'_> {
    fn place(&mut self, &Demand { copy, ref edges }: &Demand) {
        for edge in edges {
            if self.suffixes.catching.contains(edge.block) {
                self.webs.data[copy.to].range.remove(self.points.last(edge.block).start);
            }
        }
        for (position, &edge) in edges.iter().enumerate() {
            let next = edges.get(position + 1).map(|next| next.block);
            if !self.hoist(copy, edge.block, next) {
                self.copies.on_edge[self.cfg.edge(edge)].push(copy);
            }
        }
        self.webs.data[copy.to].range.absorb(std::mem::take(&mut self.held));
    }

    /// Tries to spare an edge from `block` its copy. `next` is the source of the next edge that needs it.
    fn hoist(&mut self, copy: WebCopy, block: Block, next: Option<Block>) -> bool {
        if self.budget > 0 {
            // An earlier copy may serve this edge too.
            if self.hold(copy, &[block], None) {
                return true;
            }
            if let Some(next) = next
                && self.hold(copy, &[block, next], Some(self.common_dominator(block, next)))
            {
                return true;
            }
        }
        let is_conditional = self.function.blocks[block].exit != Exit::Jump;
        is_conditional && self.hold(copy, &[block], Some(block))
    }

    /// Tries to have the web hold the operand at the end of each of `blocks`, with a new copy before the exit
    /// of `host`. It searches backward, and every path must end at `host`, where the operand is held already,
    /// or at the entry if the operand is zero.
    fn hold(&mut self, copy: WebCopy, blocks: &[Block], host: Option<Block>) -> bool {
        let mut stack = blocks.to_vec();
        let mut seen = FxHashSet::default();
        let mut spans = vec![];
        while let Some(block) = stack.pop() {
            self.budget = self.budget.saturating_sub(1);
            if self.held.overlaps(self.points.last(block)) || !seen.insert(block) {
                continue;
            }
            let is_host = host == Some(block);
            let span = if is_host { self.span_as_host(copy, block) } else { self.span_through(copy, block) };
            let Some(span) = span else { return false };
            if seen.len() + stack.len() > MAX_HOLD {
                return false;
            }
            spans.push(span);
            if !is_host {
                let preds = self.cfg.preds(block);
                if stack.len() + preds.len() > MAX_HOLD {
                    return false;
                }
                stack.extend(preds.iter().map(|pred| pred.block));
            }
        }

        for span in spans {
            self.held.insert(span);
        }
        if let Some(host) = host
            && seen.contains(&host)
        {
            self.copies.before_exit[host].push(copy);
        }
        true
    }

    /// What the web must hold of `block` if the copy goes before its exit, unless that cannot be.
    fn span_as_host(&self, copy: WebCopy, block: Block) -> Option<Span> {
        // A pad has no place for code.
        if self.suffixes.pads[block].is_some() {
            return None;
        }
        self.unless_taken(copy.to, self.points.last(block))
    }

    /// What the web must hold of `block` if the operand is to pass through it, unless that cannot be.
    fn span_through(&self, copy: WebCopy, block: Block) -> Option<Span> {
        if block == Block::ENTRY && !copy.from.is_zero() {
            return None;
        }
        self.unless_taken(copy.to, self.points.of(block))
    }

    fn unless_taken(&self, web: Web, span: Span) -> Option<Span> {
        if self.webs.data[web].range.overlaps(span) { None } else { Some(span) }
    }

    /// The nearest block that dominates both. It gives up, and says `a`, if that is far away.
    fn common_dominator(&self, a: Block, b: Block) -> Block {
        let ancestors = std::iter::successors(Some(a), |&block| self.dominators.parent(block));
        ancestors.take(MAX_HOLD).find(|&block| self.dominators.dominates(block, b)).unwrap_or(a)
    }
}
