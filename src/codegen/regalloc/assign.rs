//! Assigning registers to whole intervals. An *interval* is a bundle, or a part that was split off one.
//!
//! Long intervals go first, since they are the hardest to fit, and then those within one block, in
//! order. One that finds no free register evicts intervals whose uses are sparser. Failing that, each
//! outermost loop that uses it becomes an interval of its own, which is denser and tries again.
//! Whatever is still unassigned is left to `spill`.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::bundles::{Bundles, density};
use super::coalesce::BundleId;
use super::occupancy::Occupancy;
use super::points::{Point, Points, Span, Spans, hull, total_len};
use super::shrink_wrap::{self, Zone};
use super::use_points::preferred_register;
use crate::analysis::{Loop, Loops};
use crate::codegen::machine::asm::{Class, PerReg, Reg, RegSet};
use crate::codegen::machine::convention::CALLER_SAVED;
use crate::ir::Block;

/// An interval that has been evicted this often evicts no other, which bounds the work.
const MAX_EVICTIONS: u32 = 3;

/// The part of a bundle that has no register.
pub struct Unassigned {
    pub bundle: BundleId,
    pub spans: Spans,
    /// What it costs to keep in memory.
    weight: f32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct IntervalId(u32);
entity_impl!(IntervalId);

struct Interval {
    bundle: BundleId,
    spans: Spans,
    /// What it costs to keep in memory.
    weight: f32,
    density: f32,
    reg: Option<Reg>,
    evictions: u32,
    /// It is not split again at loops of this depth or less.
    split_depth: u32,
}

/// An interval that waits for a register. The greatest goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Waiting {
    /// Zero for an interval within one block.
    length: u32,
    start: Reverse<Point>,
    id: IntervalId,
}

struct Assigner<'a> {
    points: &'a Points<'a>,
    bundles: &'a Bundles,
    occupancy: Occupancy<IntervalId>,
    /// Each whole bundle has the interval with its own index. The parts come after those.
    intervals: PrimaryMap<IntervalId, Interval>,
    queue: BinaryHeap<Waiting>,
    /// The register that each bundle got last.
    latest: SecondaryMap<BundleId, Option<Reg>>,
    zones: Option<SecondaryMap<Block, Zone>>,
}

/// Returns the registers' holders, and what is unassigned, heaviest first.
pub fn assign(
    points: &Points,
    bundles: &Bundles,
    pre_spilled: &EntitySet<BundleId>,
) -> (Occupancy, Vec<Unassigned>) {
    let count = bundles.spans.len();
    let has_callee_saved_registers = bundles.class == Class::Gpr;
    let mut assigner = Assigner {
        points,
        bundles,
        occupancy: Occupancy::new(points, bundles.class),
        intervals: PrimaryMap::with_capacity(count),
        queue: BinaryHeap::with_capacity(count),
        latest: SecondaryMap::with_capacity(count),
        zones: if has_callee_saved_registers { shrink_wrap::zones(points.mir, points.flow) } else { None },
    };
    for (bundle, spans) in bundles.spans.iter() {
        let id = assigner.add_interval(bundle, spans.clone(), 0);
        if !pre_spilled.contains(bundle) {
            assigner.enqueue(id);
        }
    }
    let mut failed = vec![];
    while let Some(Waiting { id, .. }) = assigner.queue.pop() {
        if !assigner.place(id) && !assigner.split_at_loops(id) {
            failed.push(id);
        }
    }

    let Assigner { occupancy, intervals, .. } = assigner;
    let mut occupancy = occupancy.into_bundles();
    for part in intervals.values().skip(count) {
        let Some(reg) = part.reg else { continue };
        for &span in &part.spans {
            occupancy.occupy(reg, span, part.bundle);
        }
    }
    (occupancy, join_by_bundle(&intervals, failed))
}

/// Joins the `failed` intervals of each bundle, and puts the heaviest first.
fn join_by_bundle(
    intervals: &PrimaryMap<IntervalId, Interval>,
    mut failed: Vec<IntervalId>,
) -> Vec<Unassigned> {
    failed.sort_unstable_by_key(|&id| (intervals[id].bundle, id));
    let mut joined = vec![];
    for parts in failed.chunk_by(|&a, &b| intervals[a].bundle == intervals[b].bundle) {
        let mut spans: Spans = parts.iter().flat_map(|&id| &intervals[id].spans).copied().collect();
        spans.sort_unstable();
        let weight = parts.iter().map(|&id| intervals[id].weight).sum();
        joined.push(Unassigned { bundle: intervals[parts[0]].bundle, spans, weight });
    }
    joined.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    joined
}

/// The loop of this depth that `block` is in.
fn loop_at_depth(loops: &Loops, block: Block, depth: u32) -> Option<Loop> {
    let levels_out = loops.depth(block).checked_sub(depth)?;
    loops.around(block).nth(levels_out as usize)
}

impl Assigner<'_> {
    fn add_interval(&mut self, bundle: BundleId, spans: Spans, split_depth: u32) -> IntervalId {
        let weight = self.bundles.weight(bundle, &spans);
        let density = density(weight, &spans);
        self.intervals.push(Interval { bundle, spans, weight, density, reg: None, evictions: 0, split_depth })
    }

    fn enqueue(&mut self, id: IntervalId) {
        let spans = &self.intervals[id].spans;
        let Span { start, end } = hull(spans);
        let is_local = self.points.block(start) == self.points.block(end - 1);
        let length = if is_local { 0 } else { total_len(spans) };
        self.queue.push(Waiting { length, start: Reverse(start), id });
    }

    /// Lets `parts` of interval `id` wait for registers in its place.
    fn split(&mut self, id: IntervalId, parts: impl IntoIterator<Item = Spans>, split_depth: u32) {
        for spans in parts {
            let part = self.add_interval(self.intervals[id].bundle, spans, split_depth);
            self.enqueue(part);
        }
    }

    /// Gives the interval a register, or hands its work on to its parts. Says whether it did either.
    fn place(&mut self, id: IntervalId) -> bool {
        let mut free = self.occupancy.free(&self.intervals[id].spans);
        if self.zone(self.intervals[id].spans[0].start) == Zone::BeforeCalls {
            if !(free & CALLER_SAVED).is_empty() {
                free = free & CALLER_SAVED;
            } else if self.split_before_calls(id) {
                return true;
            }
        }
        let Some(reg) = self.choose(&self.intervals[id], free).or_else(|| self.evict_for(id)) else {
            return false;
        };
        let interval = &mut self.intervals[id];
        for &span in &interval.spans {
            self.occupancy.occupy(reg, span, id);
        }
        interval.reg = Some(reg);
        self.latest[interval.bundle] = Some(reg);
        true
    }

    /// The best of the `free` registers for `interval`, if any is worth taking.
    fn choose(&self, interval: &Interval, free: RegSet) -> Option<Reg> {
        let mut candidates = free & self.occupancy.paid_for;
        if candidates.is_empty() {
            if free.is_empty() || !self.repays_saving(interval) {
                return None;
            }
            candidates = free;
        }
        // In the register of the bundle's last part, this one may need no move.
        if let Some(latest) = self.latest[interval.bundle]
            && candidates.contains(latest)
        {
            return Some(latest);
        }
        let uses = self.bundles.uses_in_all(interval.bundle, &interval.spans);
        preferred_register(candidates, uses, |vreg, _| self.latest[self.bundles.of(vreg)?])
    }

    fn zone(&self, point: Point) -> Zone {
        match &self.zones {
            Some(zones) => zones[self.points.block(point)],
            None => Zone::FromCalls,
        }
    }

    /// Splits an interval that starts before the calls, if it reaches one. Says whether it did.
    fn split_before_calls(&mut self, id: IntervalId) -> bool {
        let mut frameless = Spans::new();
        let mut framed = Spans::new();
        for (_, span) in self.points.by_block(&self.intervals[id].spans) {
            match self.zone(span.start) {
                Zone::BeforeCalls | Zone::SharedReturn => span.append_to(&mut frameless),
                Zone::FromCalls => span.append_to(&mut framed),
            }
        }
        if framed.is_empty() {
            return false;
        }
        self.split(id, [frameless, framed], self.intervals[id].split_depth);
        true
    }

    /// Whether saving and restoring one more register is cheaper than doing without. The other ways are to
    /// stay in memory, and to be spilled around each call.
    fn repays_saving(&self, interval: &Interval) -> bool {
        // The frame is set up at most once in a call of the function.
        let cost = self.points.frequency(interval.spans[0].start).min(1.0);
        if interval.weight <= cost {
            return false;
        }
        let caller_saved = CALLER_SAVED & self.occupancy.all;
        let mut calls_crossed = 0.0;
        for span in &interval.spans {
            for point in span.start..span.end {
                if (self.occupancy.clobbered(point) & CALLER_SAVED) == caller_saved {
                    calls_crossed += self.points.frequency(point);
                    if calls_crossed >= cost {
                        return true;
                    }
                }
            }
        }
        calls_crossed == 0.0
    }

    /// Frees the register whose densest holder is the sparsest, if that is sparser than interval `id`.
    fn evict_for(&mut self, id: IntervalId) -> Option<Reg> {
        let interval = &self.intervals[id];
        if interval.evictions >= MAX_EVICTIONS {
            return None;
        }
        let mut candidates = self.occupancy.paid_for;
        let mut densest = PerReg::<f32>::default();
        let mut in_the_way: SmallVec<[(Reg, IntervalId); 32]> = SmallVec::new();
        for span in &interval.spans {
            for point in span.start..span.end {
                candidates -= self.occupancy.clobbered(point);
                let unseen =
                    if point == span.start { candidates } else { candidates & self.occupancy.changes(point) };
                for (reg, holder) in self.occupancy.holders(unseen, point) {
                    let density = self.intervals[holder].density;
                    densest[reg] = densest[reg].max(density);
                    if density >= interval.density {
                        candidates -= reg;
                    }
                    in_the_way.push((reg, holder));
                }
                if candidates.is_empty() {
                    return None;
                }
            }
        }
        let chosen = candidates.iter().min_by(|&a, &b| densest[a].total_cmp(&densest[b]))?;
        for (reg, holder) in in_the_way {
            if reg == chosen {
                self.evict(holder);
            }
        }
        Some(chosen)
    }

    /// Sends an interval back to the queue, unless it is there already.
    fn evict(&mut self, id: IntervalId) {
        let interval = &mut self.intervals[id];
        let Some(reg) = interval.reg.take() else { return };
        for &span in &interval.spans {
            self.occupancy.release(reg, span);
        }
        interval.evictions += 1;
        self.enqueue(id);
    }

    /// Splits off the outermost loops that use the interval and do not hold all of it. Says whether there
    /// were any.
    fn split_at_loops(&mut self, id: IntervalId) -> bool {
        let loops = &self.points.flow.loops;
        let interval = &self.intervals[id];
        let mut using_blocks = vec![];
        for use_point in self.bundles.uses_in_all(interval.bundle, &interval.spans) {
            let block = self.points.block(use_point.span.start);
            if loops.depth(block) > interval.split_depth && using_blocks.last() != Some(&block) {
                using_blocks.push(block);
            }
        }
        let deepest = using_blocks.iter().map(|&block| loops.depth(block)).max().unwrap_or(0);
        for depth in interval.split_depth + 1..=deepest {
            let parts = self.parts_at_depth(&self.intervals[id].spans, &using_blocks, depth);
            if parts.len() > 1 {
                self.split(id, parts, depth);
                return true;
            }
        }
        false
    }

    /// Divides `spans` among the loops of this depth that hold one of `using_blocks`. What lies outside all
    /// of those loops comes first.
    fn parts_at_depth(&self, spans: &[Span], using_blocks: &[Block], depth: u32) -> Vec<Spans> {
        const OUTSIDE: usize = 0;
        let loops = &self.points.flow.loops;
        let mut parts = vec![Spans::new()];
        let mut part_of: FxHashMap<Loop, usize> = FxHashMap::default();
        for &block in using_blocks {
            if let Some(id) = loop_at_depth(loops, block, depth)
                && !part_of.contains_key(&id)
            {
                part_of.insert(id, parts.len());
                parts.push(Spans::new());
            }
        }
        for (block, span) in self.points.by_block(spans) {
            let part = loop_at_depth(loops, block, depth).and_then(|id| part_of.get(&id).copied());
            span.append_to(&mut parts[part.unwrap_or(OUTSIDE)]);
        }
        parts.retain(|part| !part.is_empty());
        parts
    }
}
