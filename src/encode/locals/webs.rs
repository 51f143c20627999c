//! Coalescing: which values share a variable.
//!
//! A parameter and an argument join one *web* when their live ranges are disjoint, and the move between them
//! then does nothing. Near linear in the size of the live ranges.

use std::cmp::Reverse;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::moves::Move;
use crate::analysis::Cfg;
use crate::analysis::live_ranges::SpanSet;
use crate::encode::stack::spelling::Operand;
use crate::ir::{Function, Type, Value};
use crate::support::UnionFind;

/// What it costs to keep a move, on an edge that goes forward and on one that goes around a loop.
const FORWARD_COST: u32 = 2;
const BACKWARD_COST: u32 = 3;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Web(u32);
entity_impl!(Web, "web");

pub struct WebData {
    pub ty: Type,
    /// Where its local must not serve another web.
    pub range: SpanSet,
}

pub struct Webs {
    pub data: PrimaryMap<Web, WebData>,
    /// The web of each value that needs a local.
    pub of: SecondaryMap<Value, Web>,
}

impl Webs {
    /// `ranges` has the live range of each value.
    pub fn new(
        function: &Function,
        cfg: &Cfg,
        moves: &[Move],
        mut ranges: SecondaryMap<Value, SpanSet>,
    ) -> Webs {
        let mut sets = coalesce(&candidates(function, cfg, moves), &mut ranges);
        let mut webs =
            Webs { data: PrimaryMap::new(), of: SecondaryMap::with_capacity(function.value_count()) };
        // Only the leaders of the sets have kept their ranges.
        for (leader, range) in ranges.iter_mut() {
            if !range.is_empty() {
                webs.of[leader] =
                    webs.data.push(WebData { ty: function.ty(leader), range: std::mem::take(range) });
            }
        }
        for value in function.values() {
            webs.of[value] = webs.of[sets.find(value)];
        }
        webs
    }
}

/// Two values with moves between them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Pair {
    param: Value,
    arg: Value,
}

/// The pairs that may be joined, with those whose moves would cost the most first.
fn candidates(function: &Function, cfg: &Cfg, moves: &[Move]) -> Vec<Pair> {
    let mut costs: FxHashMap<Pair, u32> = FxHashMap::default();
    for &Move { edge, to: param, from } in moves {
        if let Operand::Value(arg) = from
            && function.ty(arg) == function.ty(param)
        {
            let goes_back = cfg.target(cfg.edge(edge)) <= edge.block;
            *costs.entry(Pair { param, arg }).or_default() +=
                if goes_back { BACKWARD_COST } else { FORWARD_COST };
        }
    }
    let mut pairs: Vec<(Pair, u32)> = costs.into_iter().collect();
    pairs.sort_unstable_by_key(|&(pair, cost)| (Reverse(cost), pair));
    pairs.into_iter().map(|(pair, _)| pair).collect()
}

/// Joins the sets of each pair in turn, unless they interfere. A set's leader takes over all of its ranges.
fn coalesce(pairs: &[Pair], ranges: &mut SecondaryMap<Value, SpanSet>) -> UnionFind<Value> {
    let mut sets = UnionFind::default();
    let mut sizes = SecondaryMap::with_default(1u32);
    for pair in pairs {
        let a = sets.find(pair.param);
        let b = sets.find(pair.arg);
        if a == b || ranges[a].intersects(&ranges[b]) {
            continue;
        }
        let (small, large) = if sizes[a] < sizes[b] { (a, b) } else { (b, a) };
        let absorbed = std::mem::take(&mut ranges[small]);
        ranges[large].absorb(absorbed);
        sizes[large] += sizes[small];
        sets.merge_into(small, large);
    }
    sets
}
