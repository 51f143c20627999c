//! Coalescing: which values share a variable.
//!
//! A parameter and an argument join one *web* when their live ranges are disjoint and one type suits both. The move
//! between them then does nothing. Near linear in the size of the live ranges.
//!
//! No code can run between a throw and its pad, so a move on that edge must be made before the call. The
//! parameters of pads therefore come first, and each *reserves* the point of every call whose move is left.

use std::cmp::Reverse;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::bounds::Bounds;
use super::moves::Move;
use super::ranges::Points;
use crate::analysis::Cfg;
use crate::analysis::live_ranges::SpanSet;
use crate::encode::prepare::call_suffixes::CallSuffixes;
use crate::encode::stack::spelling::Operand;
use crate::ir::{Function, Types, Value};
use crate::support::UnionFind;

/// What it costs to keep a move, on an edge that goes forward and on one that goes around a loop.
const FORWARD_COST: u32 = 2;
const BACKWARD_COST: u32 = 3;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Web(u32);
entity_impl!(Web, "web");

pub struct WebData {
    pub bounds: Bounds,
    /// Where its local must not serve another web.
    pub range: SpanSet,
}

pub struct Webs {
    pub data: PrimaryMap<Web, WebData>,
    /// The web of each value that needs a local.
    pub of: SecondaryMap<Value, Web>,
}

/// Two values with moves between them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Pair {
    param: Value,
    arg: Value,
}

/// The pairs that may be joined, with those whose moves would cost the most first.
fn candidates(cfg: &Cfg, moves: &[Move]) -> Vec<Pair> {
    let mut costs: FxHashMap<Pair, u32> = FxHashMap::default();
    for &Move { edge, to: param, from } in moves {
        if let Operand::Value(arg) = from {
            let goes_back = cfg.target(cfg.edge(edge)) <= edge.block;
            *costs.entry(Pair { param, arg }).or_default() +=
                if goes_back { BACKWARD_COST } else { FORWARD_COST };
        }
    }
    let mut pairs: Vec<(Pair, u32)> = costs.into_iter().collect();
    pairs.sort_unstable_by_key(|&(pair, cost)| (Reverse(cost), pair));
    pairs.into_iter().map(|(pair, _)| pair).collect()
}

pub struct Coalescer<'a> {
    types: &'a Types,
    /// A set's leader has the ranges and the bounds of all its members.
    ranges: SecondaryMap<Value, SpanSet>,
    bounds: SecondaryMap<Value, Bounds>,
    sets: UnionFind<Value>,
    sizes: SecondaryMap<Value, u32>,
}

impl<'a> Coalescer<'a> {
    pub fn new(
        types: &'a Types,
        ranges: SecondaryMap<Value, SpanSet>,
        bounds: SecondaryMap<Value, Bounds>,
    ) -> Self {
        Coalescer { types, ranges, bounds, sets: UnionFind::default(), sizes: SecondaryMap::with_default(1) }
    }

    pub fn webs(
        mut self,
        function: &Function,
        cfg: &Cfg,
        suffixes: &CallSuffixes,
        points: &Points,
        moves: &[Move],
    ) -> Webs {
        let (mut unwinding, others): (Vec<Move>, Vec<Move>) =
            moves.iter().partition(|&&Move { edge, .. }| suffixes.catching.contains(edge.block));
        unwinding.sort_by_key(|unwinding| unwinding.to);
        for moves in unwinding.chunk_by(|a, b| a.to == b.to) {
            self.join_at_pad(points, moves);
        }
        for Pair { param, arg } in candidates(cfg, &others) {
            self.try_join(param, arg);
        }

        let mut webs =
            Webs { data: PrimaryMap::new(), of: SecondaryMap::with_capacity(function.value_count()) };
        // Only the leaders of the sets have kept their ranges.
        for (leader, range) in self.ranges.iter_mut() {
            if !range.is_empty() {
                webs.of[leader] =
                    webs.data.push(WebData { bounds: self.bounds[leader], range: std::mem::take(range) });
            }
        }
        for value in function.values() {
            webs.of[value] = webs.of[self.sets.find(value)];
        }
        webs
    }

    /// Joins the sets of two values unless they interfere, and says whether they are now one.
    fn try_join(&mut self, a: Value, b: Value) -> bool {
        let (a, b) = (self.sets.find(a), self.sets.find(b));
        if a == b {
            return true;
        }
        let Some(bounds) = self.bounds[a].merged(self.bounds[b], self.types) else { return false };
        if self.ranges[a].intersects(&self.ranges[b]) {
            return false;
        }
        let (small, large) = if self.sizes[a] < self.sizes[b] { (a, b) } else { (b, a) };
        let absorbed = std::mem::take(&mut self.ranges[small]);
        self.ranges[large].absorb(absorbed);
        self.bounds[large] = bounds;
        self.sizes[large] += self.sizes[small];
        self.sets.merge_into(small, large);
        true
    }

    /// `moves` are all those from calls to one parameter of a pad. That is still in a set of its own, since a
    /// pad comes before the calls that it dominates, and it is not live at any of its own calls.
    fn join_at_pad(&mut self, points: &Points, moves: &[Move]) {
        let param = moves[0].to;
        // The point of each call whose argument could be joined, after the leader of that.
        let mut calls = vec![];
        for &Move { edge, from, .. } in moves {
            let point = points.last(edge.block);
            self.ranges[param].insert(point);
            if let Operand::Value(arg) = from {
                calls.push((self.sets.find(arg), point));
            }
        }
        calls.sort_unstable();
        for calls in calls.chunk_by(|(a, _), (b, _)| a == b) {
            let (arg, _) = calls[0];
            let leader = self.sets.find(param);
            for (_, point) in calls {
                self.ranges[leader].remove(point.start);
            }
            if !self.try_join(param, arg) {
                for &(_, point) in calls {
                    self.ranges[leader].insert(point);
                }
            }
        }
    }
}
