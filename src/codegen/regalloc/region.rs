//! Region splitting: finding where an unassigned bundle is best kept in one register.
//!
//! The bundle is cut into *fragments*: its use points, and the stretches between them within a block.
//! Where control flows from one fragment into another there is a *border*. A fragment in the register saves
//! the weight of its uses, and a border between register and memory costs a load or a store.
//!
//! ```text
//! fragment     def | ... | use | ... call ... | use | ... | use
//! rax is free  yes   yes   yes       no         yes   yes   yes
//! place        rax   rax   rax      slot        rax   rax   rax
//!                              ^ store        ^ load
//! ```
//!
//! The best choice is a minimum cut. We approximate it by joining fragments into clusters across the hottest
//! borders first, unless each side gains more by going its own way than the border costs.
//!
//! Where calls block the register, this splits around them. Where a loop does, it splits at its edges.

use std::cmp::Reverse;

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use super::assign::Unassigned;
use super::bundles::Bundles;
use super::coalesce::BundleId;
use super::occupancy::Occupancy;
use super::points::{InstructionPoint, Point, Points, Span};
use super::use_points::{Hint, UsePoint, end_of, take_in};
use crate::analysis::EdgeId;
use crate::codegen::machine::asm::{PerReg, Reg, RegSet};
use crate::ir::Block;
use crate::support::UnionFind;

/// How many registers one bundle may be spread over.
const MAX_ROUNDS: usize = 4;
/// How many registers are tried in a round.
const MAX_CANDIDATES: usize = 3;
/// The cost of a border, per execution. Half of the crossings are stores, and many of those are not needed.
const CROSSING_COST: f32 = 0.7;
/// The share of that cost that is saved when the other side is in a register too.
const MOVE_SAVING: f32 = 0.6;

#[derive(Clone, Copy, PartialEq, Eq)]
struct FragmentId(u32);
entity_impl!(FragmentId);

impl FragmentId {
    /// Stands for every fragment for which no register is free.
    const IN_MEMORY: FragmentId = FragmentId(0);
}

struct Fragment {
    span: Span,
    frequency: f32,
    /// What having it in a register saves, with what its borders with settled neighbours save.
    gain: f32,
    /// What its borders cost with fragments for which no register is free.
    toll: f32,
    /// The registers that are free throughout it, and paid for. None are once it is placed.
    free: RegSet,
    /// Whether its value starts here.
    defines: bool,
    is_placed: bool,
}

impl Fragment {
    fn new(span: Span, frequency: f32, free: RegSet) -> Fragment {
        Fragment { span, frequency, gain: 0.0, toll: 0.0, free, defines: false, is_placed: false }
    }
}

#[derive(Clone, Copy)]
struct Border {
    from: FragmentId,
    to: FragmentId,
    cost: f32,
}

/// The fragments at a block's first point and at its last.
#[derive(Clone, Copy, Default)]
struct BlockEnds {
    first: Option<FragmentId>,
    last: Option<FragmentId>,
}

/// Some fragments, and what it gains to keep them in `reg`.
struct Region {
    reg: Reg,
    contains: PrimaryMap<FragmentId, bool>,
    gain: f32,
}

pub struct RegionSplitter<'a> {
    points: &'a Points<'a>,
    bundles: &'a Bundles,
    /// The fields below are for one bundle at a time.
    fragments: PrimaryMap<FragmentId, Fragment>,
    /// Those between fragments for which some register is free, hottest first.
    borders: Vec<Border>,
    blocks: Vec<Block>,
    ends: PrimaryMap<Block, BlockEnds>,
}

impl<'a> RegionSplitter<'a> {
    pub fn new(points: &'a Points, bundles: &'a Bundles) -> Self {
        RegionSplitter {
            points,
            bundles,
            fragments: PrimaryMap::new(),
            borders: vec![],
            blocks: vec![],
            ends: vec![BlockEnds::default(); points.flow.cfg.block_count()].into(),
        }
    }

    /// Puts parts of `unassigned` in free registers wherever that pays.
    pub fn place(&mut self, occupancy: &mut Occupancy, unassigned: &Unassigned) {
        self.cut(occupancy, unassigned);
        for _ in 0..MAX_ROUNDS {
            let could_gain = |fragment: &Fragment| fragment.gain > fragment.toll && !fragment.free.is_empty();
            if !self.fragments.values().any(could_gain) {
                return;
            }
            let mut best: Option<Region> = None;
            for reg in self.candidates(occupancy.paid_for, unassigned) {
                let to_beat = best.as_ref().map_or(0.0, |best| best.gain);
                best = self.region_gaining_more(reg, to_beat).or(best);
            }
            let Some(best) = best else { return };
            self.occupy(&best, occupancy, unassigned.bundle);
        }
    }

    /// Finds the fragments of `unassigned`, and their borders.
    fn cut(&mut self, occupancy: &Occupancy, unassigned: &Unassigned) {
        self.fragments.clear();
        self.borders.clear();
        self.fragments.push(Fragment::new(Span::at(0), 0.0, RegSet::EMPTY));
        let mut blocks = std::mem::take(&mut self.blocks);
        let mut later_uses = self.bundles.uses(unassigned.bundle);
        for (block, span) in self.points.by_block(&unassigned.spans) {
            let ends = self.cut_within_block(occupancy, take_in(&mut later_uses, span), span);
            let whole = self.points.span(block);
            if span.start == whole.start {
                self.ends[block].first = ends.first;
            }
            if span.end == whole.end {
                self.ends[block].last = ends.last;
            }
            blocks.push(block);
        }
        blocks.dedup();
        for &block in &blocks {
            self.add_edges(occupancy, unassigned.bundle, block);
        }
        for block in blocks.drain(..) {
            self.ends[block] = BlockEnds::default();
        }
        self.blocks = blocks;
        // The bits of positive floats are in their order.
        self.borders.sort_by_key(|border| Reverse(border.cost.to_bits()));
    }

    /// A border with a fragment that must stay in memory is only a cost to the other side.
    fn add_border(&mut self, from: FragmentId, to: FragmentId, cost: f32) {
        if from == FragmentId::IN_MEMORY || to == FragmentId::IN_MEMORY {
            self.fragments[from].toll += cost;
            self.fragments[to].toll += cost;
        } else {
            self.borders.push(Border { from, to, cost });
        }
    }

    /// Adds the fragments of `whole`, which lies in one block and has these `uses`. Returns the first and the last.
    fn cut_within_block(&mut self, occupancy: &Occupancy, uses: &[UsePoint], whole: Span) -> BlockEnds {
        let frequency = self.points.frequency(whole.start);
        let mut ends = BlockEnds::default();
        let mut add = |span: Span, gain: f32, defines: bool| {
            let free = occupancy.free(&[span]) & occupancy.paid_for;
            let id = if free.is_empty() {
                FragmentId::IN_MEMORY
            } else {
                self.fragments.push(Fragment { gain, defines, ..Fragment::new(span, frequency, free) })
            };
            if let Some(previous) = ends.last
                && !defines
            {
                self.add_border(previous, id, frequency * CROSSING_COST);
            }
            ends = BlockEnds { first: ends.first.or(Some(id)), last: Some(id) };
        };

        let mut groups = uses.chunk_by(UsePoint::starts_with).peekable();
        let mut done = whole.start;
        while let Some(group) = groups.next() {
            let start = group[0].span.start;
            let mut end = end_of(group);
            let next_start = groups.peek().map_or(whole.end, |next| next[0].span.start);
            // A value cannot enter a register at a writing point, so no fragment should start at one.
            if end.is_writing() && end < next_start && occupancy.clobbered(end).is_empty() {
                end += 1;
            }
            if done < start {
                add(Span { start: done, end: start }, 0.0, false);
            }
            let gain = group.iter().map(|use_point| use_point.weight).sum();
            add(Span { start: start.max(done), end }, gain, group[0].defines);
            done = end;
        }
        if done < whole.end {
            add(Span { start: done, end: whole.end }, 0.0, false);
        }
        ends
    }

    /// Accounts for the edges into and out of `block`. One between two fragments is a border. Across any
    /// other, the bundle either has a register already or is not live.
    fn add_edges(&mut self, occupancy: &Occupancy, bundle: BundleId, block: Block) {
        let (points, cfg) = (self.points, &self.points.flow.cfg);
        let cost = |edge: EdgeId| points.flow.frequencies.edge(edge) * CROSSING_COST;
        let saving = |edge: EdgeId, across: Point| match occupancy.register_of(bundle, across) {
            Some(_) => cost(edge) * MOVE_SAVING,
            None => 0.0,
        };
        if let Some(first) = self.ends[block].first {
            for &pred in cfg.preds(block) {
                let edge = cfg.edge(pred);
                match self.ends[pred.block].last {
                    Some(last) => self.add_border(last, first, cost(edge)),
                    None if first == FragmentId::IN_MEMORY => {}
                    None => self.fragments[first].gain += saving(edge, points.last(pred.block)),
                }
            }
        }
        if let Some(last) = self.ends[block].last
            && last != FragmentId::IN_MEMORY
        {
            let mut savings = 0.0;
            for edge in cfg.edges(block) {
                let target = cfg.target(edge);
                if self.ends[target].first.is_none() {
                    savings += saving(edge, points.first(target));
                }
            }
            self.fragments[last].gain += savings;
        }
    }

    /// The few of `regs` that are least in the way, and that would save the most moves.
    fn candidates(&self, regs: RegSet, unassigned: &Unassigned) -> SmallVec<[Reg; 16]> {
        let mut costs = PerReg::<f32>::default();
        for alike in self.fragments.as_values_slice().chunk_by(|a, b| a.free == b.free) {
            let unplaced = alike.iter().filter(|fragment| !fragment.is_placed);
            let cost: f32 = unplaced.map(|fragment| fragment.frequency + fragment.gain).sum();
            for blocked in (regs - alike[0].free).iter() {
                costs[blocked] += cost;
            }
        }
        for use_point in self.bundles.uses_in_all(unassigned.bundle, &unassigned.spans) {
            if let Some(Hint::Reg(reg)) = use_point.hint {
                costs[reg] -= use_point.weight * (1.0 - MOVE_SAVING);
            }
        }
        let mut candidates: SmallVec<[Reg; 16]> = regs.iter().collect();
        candidates.sort_by(|&a, &b| costs[a].total_cmp(&costs[b]));
        // Registers of equal cost are most likely free in the same fragments.
        candidates.dedup_by_key(|reg| costs[*reg]);
        candidates.truncate(MAX_CANDIDATES);
        candidates
    }

    /// The best region that we find for `reg`, if it gains more than `to_beat`.
    fn region_gaining_more(&self, reg: Reg, to_beat: f32) -> Option<Region> {
        let is_usable: PrimaryMap<FragmentId, bool> =
            self.fragments.values().map(|fragment| fragment.free.contains(reg)).collect();
        // What each fragment gains by being in the register, if all its neighbours that can be are there too.
        let mut gains: PrimaryMap<FragmentId, f32> =
            self.fragments.values().map(|fragment| fragment.gain - fragment.toll).collect();
        let is_inner = |border: &Border| is_usable[border.from] & is_usable[border.to];
        for border in self.borders.iter().filter(|border| !is_inner(border)) {
            gains[border.from] -= border.cost;
            gains[border.to] -= border.cost;
        }
        let gain_of_all = |included: &PrimaryMap<FragmentId, bool>, least: f32| -> f32 {
            let gains = gains.values().zip(included.values());
            gains.map(|(gain, &is_included)| if is_included { gain.max(least) } else { 0.0 }).sum()
        };
        if gain_of_all(&is_usable, 0.0) <= to_beat {
            return None;
        }

        let mut inner_borders = self.borders.clone();
        inner_borders.retain(is_inner);
        let contains = cluster(gains.clone(), &inner_borders, &is_usable);
        let crossed = inner_borders.iter().filter(|border| contains[border.from] != contains[border.to]);
        let gain = gain_of_all(&contains, f32::MIN) - crossed.map(|border| border.cost).sum::<f32>();
        if gain > to_beat { Some(Region { reg, contains, gain }) } else { None }
    }

    fn occupy(&mut self, region: &Region, occupancy: &mut Occupancy, bundle: BundleId) {
        let Region { reg, ref contains, .. } = *region;
        for (id, fragment) in self.fragments.iter_mut() {
            if !contains[id] {
                continue;
            }
            let mut span = fragment.span;
            // No move can bring the value in until the next instruction.
            if span.start.is_writing() && !fragment.defines && !occupancy.holds(bundle, reg, span.start - 1) {
                span.start += 1;
            }
            occupancy.occupy(reg, span, bundle);
            fragment.free = RegSet::EMPTY;
            fragment.is_placed = true;
        }
        for &Border { from, to, cost } in &self.borders {
            if contains[from] != contains[to] {
                let outside = if contains[from] { to } else { from };
                self.fragments[outside].gain += cost * MOVE_SAVING;
            }
        }
        self.borders.retain(|border| !contains[border.from] && !contains[border.to]);
    }
}

/// Joins usable fragments across `borders`, and says which are in a cluster that gains by being in the register.
fn cluster(
    mut gains: PrimaryMap<FragmentId, f32>,
    borders: &[Border],
    is_usable: &PrimaryMap<FragmentId, bool>,
) -> PrimaryMap<FragmentId, bool> {
    // A cluster's leader has the gain of all of it.
    let mut clusters = UnionFind::with_keys(gains.len());
    for &Border { from, to, cost } in borders {
        let (a, b) = (clusters.find(from), clusters.find(to));
        let (high, low) = if gains[a] > gains[b] { (a, b) } else { (b, a) };
        let are_better_apart = gains[high] > cost && gains[low] < -cost;
        if are_better_apart {
            gains[high] -= cost;
            gains[low] += cost;
        } else if high != low {
            clusters.merge_into(low, high);
            gains[high] += gains[low];
        }
    }
    is_usable.iter().map(|(id, &is_usable)| is_usable && gains[clusters.find(id)] > 0.0).collect()
}
