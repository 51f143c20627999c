//! Coalescing: merging values into *bundles*, whose members never overlap and so can share one place.
//!
//! A block parameter joins its arguments, hottest edge first, and the result of a two-address instruction
//! joins a temporary that it overwrites. Each merge costs about as much as the shorter range is long.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};

use super::points::{InstructionPoint, Point, Points, Spans};
use crate::analysis::EdgeId;
use crate::analysis::live_ranges::SpanSet;
use crate::codegen::mir::{Tie, VReg};
use crate::support::UnionFind;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BundleId(u32);
entity_impl!(BundleId, "bundle");

/// The bundle of each value that has a live range.
pub type Membership = SecondaryMap<VReg, Option<BundleId>>;

struct Coalescer<'a> {
    points: &'a Points<'a>,
    sets: UnionFind<VReg>,
    /// Each leader has the spans of its whole set, and other values have none.
    spans: PrimaryMap<VReg, SpanSet>,
}

/// Returns where each bundle is live, and which values are in it.
pub fn coalesce(
    points: &Points,
    live_ranges: PrimaryMap<VReg, Spans>,
) -> (PrimaryMap<BundleId, Spans>, Membership) {
    let spans: Vec<SpanSet> = Vec::from(live_ranges).into_iter().map(SpanSet::List).collect();
    let mut coalescer = Coalescer { points, sets: UnionFind::default(), spans: spans.into() };
    coalescer.merge_transfers();
    for inst in 0..points.mir.insts.len() {
        coalescer.merge_tie(inst);
    }

    let mut bundles = PrimaryMap::with_capacity(points.mir.vregs.len());
    let mut membership = Membership::new();
    membership.resize(points.mir.vregs.len());
    for (leader, spans) in coalescer.spans.iter_mut() {
        if !spans.is_empty() {
            membership[leader] = Some(bundles.push(spans.take()));
        }
    }
    for vreg in points.mir.vregs.keys() {
        membership[vreg] = membership[coalescer.sets.find(vreg)];
    }
    (bundles, membership)
}

impl Coalescer<'_> {
    fn merge_transfers(&mut self) {
        let Points { mir, flow, .. } = *self.points;
        let edges = (0..flow.cfg.edge_count()).map(EdgeId::new);
        let mut edges: Vec<EdgeId> = edges.filter(|&edge| !mir.transfers(edge).is_empty()).collect();
        edges.sort_by(|&a, &b| flow.frequencies.edge(b).total_cmp(&flow.frequencies.edge(a)));
        for edge in edges {
            for transfer in mir.transfers(edge) {
                self.try_merge(transfer.param, transfer.arg);
            }
        }
    }

    fn merge_tie(&mut self, inst: usize) {
        let Some(Tie { result, start }) = self.points.mir.tie(inst) else { return };
        let candidates = [Some(start), self.points.mir.commuting_operand(inst)];
        for candidate in candidates.into_iter().flatten() {
            if self.sets.find(candidate) == self.sets.find(result) {
                return;
            }
        }
        let block_start = self.points.first(self.points.block(Point::reading(inst)));
        for candidate in candidates.into_iter().flatten() {
            if self.is_temporary(candidate, block_start) && self.try_merge(result, candidate) {
                return;
            }
        }
    }

    /// Whether the set of `vreg` has one span, which begins after `block_start`.
    fn is_temporary(&mut self, vreg: VReg, block_start: Point) -> bool {
        let leader = self.sets.find(vreg);
        self.spans[leader].sole().is_some_and(|span| span.start > block_start)
    }

    /// Merges two values' sets unless they overlap, and says whether it did.
    fn try_merge(&mut self, a: VReg, b: VReg) -> bool {
        let (a, b) = (self.sets.find(a), self.sets.find(b));
        let (small, large) = if self.spans[a].len() <= self.spans[b].len() { (a, b) } else { (b, a) };
        if small == large || self.spans[small].is_empty() || self.spans[small].intersects(&self.spans[large])
        {
            return false;
        }
        let absorbed = std::mem::take(&mut self.spans[small]);
        self.spans[large].absorb(absorbed);
        self.sets.merge_into(small, large);
        true
    }
}
