//! Assigning registers to whole intervals. An interval is a bundle, or its part inside or outside loops.
//!
//! Long intervals go first, since they are the hardest to fit, and then those within one block, in
//! order. One that finds no free register evicts intervals whose uses are sparser. Failing that, each
//! outermost loop that mentions it becomes an interval of its own, which is denser and tries again.
//! Whatever still has no register is left over for `spill`.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::bundles::{Bundles, Hint, Mention};
use super::occupancy::{Occupancy, Owner};
use super::points::{Points, Span, Spans};
use super::shrink_wrap::{self, Stage};
use crate::analysis::Loop;
use crate::codegen::machine::asm::{Class, Reg, RegSet};
use crate::codegen::machine::convention::CALLER_SAVED;
use crate::ir::Block;

/// Added to an interval's length in its density, so that very short ones are not all but immovable.
const LENGTH_BIAS: f32 = 50.0;
/// An interval that has been evicted this often evicts no other, which bounds the work.
const MAX_EVICTIONS: u32 = 3;

/// The part of a bundle that has no register.
pub struct Leftover {
    pub bundle: Owner,
    pub spans: Spans,
    pub weight: f32,
}

struct Interval {
    bundle: Owner,
    spans: Spans,
    /// What it costs to keep in memory.
    weight: f32,
    /// Weight per point.
    density: f32,
    reg: Option<Reg>,
    evictions: u32,
    /// It is not split at loops of this depth or less.
    depth: u32,
}

struct Assigner<'a> {
    points: &'a Points<'a>,
    bundles: &'a Bundles,
    occupancy: &'a mut Occupancy,
    /// The first are the whole bundles, in order.
    intervals: Vec<Interval>,
    /// By length if it leaves its block, and then by its start.
    queue: BinaryHeap<(u32, Reverse<u32>, Owner)>,
    /// The register that each bundle got last.
    latest: Vec<Option<Reg>>,
    stages: Option<Vec<Stage>>,
}

/// Returns what is left over, heaviest first.
pub fn assign(
    points: &Points,
    bundles: &Bundles,
    occupancy: &mut Occupancy,
    banished: &[bool],
) -> Vec<Leftover> {
    let count = bundles.list.len();
    let stages = shrink_wrap::stages(points.mir, points.flow).filter(|_| bundles.class == Class::Gpr);
    let (intervals, queue) = (Vec::with_capacity(count), BinaryHeap::with_capacity(count));
    let mut assigner =
        Assigner { points, bundles, occupancy, intervals, queue, latest: vec![None; count], stages };
    for (index, bundle) in bundles.list.iter().enumerate() {
        assigner.add(index as Owner, bundle.spans.clone(), 0);
    }
    assigner.queue.retain(|&(.., id)| !banished[id as usize]);
    let mut failed = vec![];
    while let Some((.., id)) = assigner.queue.pop() {
        if !assigner.place(id) && !assigner.split_at_loops(id) {
            failed.push(id);
        }
    }

    let mut intervals = assigner.intervals;
    for interval in &intervals[count..] {
        if let Some(reg) = interval.reg {
            interval.spans.iter().for_each(|&span| occupancy.occupy(reg, span, interval.bundle));
        }
    }
    failed.sort_unstable_by_key(|&id| (intervals[id as usize].bundle, id));
    let mut leftovers: Vec<Leftover> = vec![];
    for id in failed {
        let Interval { bundle, ref mut spans, weight, .. } = intervals[id as usize];
        match leftovers.last_mut() {
            Some(last) if last.bundle == bundle => {
                last.spans.append(spans);
                last.weight += weight;
            }
            _ => leftovers.push(Leftover { bundle, spans: std::mem::take(spans), weight }),
        }
    }
    leftovers.iter_mut().for_each(|leftover| leftover.spans.sort_unstable());
    leftovers.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    leftovers
}

/// The weight of an interval per point.
pub fn density(weight: f32, spans: &[Span]) -> f32 {
    weight / (spans.iter().map(|span| span.len()).sum::<u32>() as f32 + LENGTH_BIAS)
}

/// The register among `regs` that the mentions' hints favour, or else the cheapest one to use.
pub fn favourite<'a>(
    regs: RegSet,
    mentions: impl Iterator<Item = &'a Mention>,
    resolve: impl Fn(&Mention, Hint) -> Option<Reg>,
) -> Option<Reg> {
    let mut scores = [0.0f32; 16];
    for mention in mentions {
        if let Some(reg) = mention.hint.and_then(|hint| resolve(mention, hint)) {
            scores[usize::from(reg.number())] += mention.weight;
        }
    }
    let score = |reg: Reg| scores[usize::from(reg.number())];
    let in_order = (regs & CALLER_SAVED).iter().chain((regs - CALLER_SAVED).iter());
    in_order.reduce(|best, reg| if score(reg) > score(best) { reg } else { best })
}

impl<'a> Assigner<'a> {
    fn add(&mut self, bundle: Owner, spans: Spans, depth: u32) {
        let weight = self.mentions(bundle, &spans).map(|mention| mention.weight).sum();
        let density = density(weight, &spans);
        self.intervals.push(Interval { bundle, spans, weight, density, reg: None, evictions: 0, depth });
        self.enqueue(self.intervals.len() as Owner - 1);
    }

    fn mentions<'s>(
        &self,
        bundle: Owner,
        spans: &'s [Span],
    ) -> impl Iterator<Item = &'a Mention> + use<'a, 's> {
        let bundles = self.bundles;
        spans.iter().flat_map(move |&span| bundles.mentions_in(bundle, span))
    }

    fn enqueue(&mut self, id: Owner) {
        let spans = &self.intervals[id as usize].spans;
        let (start, end) = (spans[0].start, spans[spans.len() - 1].end);
        let is_local = self.points.block(start) == self.points.block(end - 1);
        self.queue.push((
            if is_local { 0 } else { spans.iter().map(|span| span.len()).sum() },
            Reverse(start),
            id,
        ));
    }

    /// Gives the interval a register, or hands its work on to its parts. Says whether it did either.
    fn place(&mut self, id: Owner) -> bool {
        let mut free = self.occupancy.free(&self.intervals[id as usize].spans);
        if self.stage(self.intervals[id as usize].spans[0]) == Stage::Early {
            if !(free & CALLER_SAVED).is_empty() {
                free = free & CALLER_SAVED;
            } else if self.split_off_early(id) {
                return true;
            }
        }
        let interval = &self.intervals[id as usize];
        if !(free & self.occupancy.open).is_empty() || !free.is_empty() && !self.repays_saving(interval) {
            free = free & self.occupancy.open;
        }
        let latest = self.latest[interval.bundle as usize];
        let resolve = |_: &Mention, hint| match hint {
            Hint::Reg(reg) => Some(reg),
            Hint::Like(vreg) => self.latest[self.bundles.of(vreg)? as usize],
        };
        let reg = latest.filter(|&reg| free.contains(reg));
        let reg = reg.or_else(|| favourite(free, self.mentions(interval.bundle, &interval.spans), resolve));
        let Some(reg) = reg.or_else(|| self.evict_for(id)) else { return false };

        let interval = &mut self.intervals[id as usize];
        interval.spans.iter().for_each(|&span| self.occupancy.occupy(reg, span, id));
        interval.reg = Some(reg);
        self.latest[interval.bundle as usize] = Some(reg);
        true
    }

    fn stage(&self, span: Span) -> Stage {
        self.stages.as_ref().map_or(Stage::Late, |stages| stages[self.points.block(span.start).index()])
    }

    fn split_off_early(&mut self, id: Owner) -> bool {
        let Interval { bundle, ref spans, depth, .. } = self.intervals[id as usize];
        let mut parts = [Spans::new(), Spans::new()];
        for (_, span) in self.points.by_block(spans) {
            span.append_to(&mut parts[usize::from(self.stage(span) == Stage::Late)]);
        }
        let splits = !parts[1].is_empty();
        if splits {
            parts.into_iter().for_each(|part| self.add(bundle, part, depth));
        }
        splits
    }

    /// Whether saving and restoring one more register is cheaper than doing without.
    fn repays_saving(&self, interval: &Interval) -> bool {
        let saving = self.points.frequency(interval.spans[0].start).min(1.0);
        let points = interval.spans.iter().flat_map(|span| span.start..span.end);
        let calls = points.filter(|&point| {
            (self.occupancy.clobbered(point) & CALLER_SAVED) == CALLER_SAVED & self.occupancy.all
        });
        let crossings: f32 = calls.map(|point| self.points.frequency(point)).sum();
        interval.weight > saving && (crossings == 0.0 || crossings >= saving)
    }

    /// Frees the register whose densest holder is the sparsest, if that is sparser than interval `id`.
    fn evict_for(&mut self, id: Owner) -> Option<Reg> {
        let interval = &self.intervals[id as usize];
        if interval.evictions >= MAX_EVICTIONS {
            return None;
        }
        let mut candidates = self.occupancy.open;
        let mut densest = [0.0f32; 16];
        let mut victims: SmallVec<[(Reg, Owner); 32]> = SmallVec::new();
        for span in &interval.spans {
            for point in span.start..span.end {
                candidates -= self.occupancy.clobbered(point);
                let new =
                    if point == span.start { candidates } else { candidates & self.occupancy.changes(point) };
                for (reg, owner) in self.occupancy.owners(new, point) {
                    let (density, densest) =
                        (self.intervals[owner as usize].density, &mut densest[usize::from(reg.number())]);
                    *densest = densest.max(density);
                    if density >= interval.density {
                        candidates -= reg;
                    }
                    victims.push((reg, owner));
                }
                candidates.first()?;
            }
        }
        let cost = |reg: &Reg| densest[usize::from(reg.number())];
        let reg = candidates.iter().min_by(|a, b| cost(a).total_cmp(&cost(b)))?;
        for (_, owner) in victims.into_iter().filter(|&(held, _)| held == reg) {
            let victim = &mut self.intervals[owner as usize];
            if victim.reg.take().is_some() {
                victim.spans.iter().for_each(|&span| self.occupancy.release(reg, span));
                victim.evictions += 1;
                self.enqueue(owner);
            }
        }
        Some(reg)
    }

    /// Splits off the outermost loops that mention the interval and do not hold all of it.
    fn split_at_loops(&mut self, id: Owner) -> bool {
        let loops = &self.points.flow.loops;
        let Interval { bundle, ref spans, depth: mut level, .. } = self.intervals[id as usize];
        let mentioned = self.mentions(bundle, spans).map(|mention| self.points.block(mention.span.start));
        let mut mentioned: Vec<Block> = mentioned.filter(|&block| loops.depth(block) > level).collect();
        mentioned.dedup();
        loop {
            level += 1;
            let loop_of = |block| loops.around(block).nth(loops.depth(block).checked_sub(level)? as usize);
            // Part 0 is what lies outside these loops.
            let mut part_of: FxHashMap<Loop, usize> = FxHashMap::default();
            for id in mentioned.iter().filter_map(|&block| loop_of(block)) {
                let next = part_of.len() + 1;
                part_of.entry(id).or_insert(next);
            }
            if part_of.is_empty() {
                return false;
            }
            let mut parts = vec![Spans::new(); part_of.len() + 1];
            for (block, span) in self.points.by_block(spans) {
                span.append_to(
                    &mut parts[loop_of(block).and_then(|id| part_of.get(&id).copied()).unwrap_or(0)],
                );
            }
            parts.retain(|part| !part.is_empty());
            if parts.len() > 1 {
                parts.into_iter().for_each(|part| self.add(bundle, part, level));
                return true;
            }
        }
    }
}
