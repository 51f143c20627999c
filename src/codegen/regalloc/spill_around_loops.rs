//! Making room in a loop, by spilling a *live-through* value: one that the loop carries but does not use.
//!
//! Such a value may be denser than all of the loop's own, if it is used somewhere hotter, and then `assign`
//! does not evict it. Yet leaving its register around the loop costs no more than a store and a load for each
//! entry. A loop is looked at once, and gives up each register once, so this is linear in the loops' sizes.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::assign::Unassigned;
use super::bundles::Bundles;
use super::coalesce::BundleId;
use super::occupancy::Occupancy;
use super::points::Points;
use crate::analysis::{Loop, LoopShape};
use crate::codegen::machine::asm::{Reg, RegSet};

/// The cost of a store and a load, for each entry into the loop. It is less than two, since the store is
/// often needed anyway, or is somewhere colder.
const SPILL_COST: f32 = 1.5;

/// What an unassigned bundle needs in one loop.
struct Need {
    id: Loop,
    weight: f32,
    /// The registers that are free wherever the loop uses the bundle.
    free: RegSet,
}

/// The bundles that hold a register throughout one loop, and that it does not use.
#[derive(Clone)]
struct LiveThrough {
    /// What spilling one of them around the loop costs.
    cost: f32,
    holders: SmallVec<[(Reg, BundleId); 4]>,
}

pub struct LoopSpiller<'a> {
    points: &'a Points<'a>,
    bundles: &'a Bundles,
    shapes: FxHashMap<Loop, LoopShape>,
    /// Found when a loop is first asked about.
    live_through: SecondaryMap<Loop, Option<LiveThrough>>,
}

impl<'a> LoopSpiller<'a> {
    pub fn new(points: &'a Points, bundles: &'a Bundles) -> Self {
        let shapes = points.flow.loops.shapes(&points.flow.cfg);
        let shapes = shapes.into_iter().map(|shape| (shape.id, shape)).collect();
        LoopSpiller { points, bundles, shapes, live_through: SecondaryMap::new() }
    }

    /// Frees a register in each loop where `unassigned` finds none, and gains more than that costs.
    pub fn make_room(&mut self, occupancy: &mut Occupancy, unassigned: &Unassigned) {
        for need in self.needs(occupancy, unassigned) {
            if need.free.is_empty()
                && let Some(around) = self.cheapest_loop_around(occupancy, &need)
                && let Some((reg, holder)) = self.live_through(occupancy, around).holders.pop()
            {
                for &block in &self.shapes[&around].blocks {
                    occupancy.release_from(holder, reg, self.points.span(block));
                }
            }
        }
    }

    /// What `unassigned` needs in each innermost loop that uses it.
    fn needs(&self, occupancy: &Occupancy, unassigned: &Unassigned) -> Vec<Need> {
        let mut of_uses = vec![];
        for use_point in self.bundles.uses_in_all(unassigned.bundle, &unassigned.spans) {
            if let Some(id) = self.points.flow.loops.innermost(self.points.block(use_point.span.start)) {
                let free = occupancy.free(&[use_point.span]) & occupancy.paid_for;
                of_uses.push(Need { id, weight: use_point.weight, free });
            }
        }
        of_uses.sort_by_key(|need| need.id);
        let mut needs: Vec<Need> = vec![];
        for need in of_uses {
            match needs.last_mut() {
                Some(last) if last.id == need.id => {
                    last.weight += need.weight;
                    last.free = last.free & need.free;
                }
                _ => needs.push(need),
            }
        }
        needs
    }

    /// Of the needy loop and those around it, the one that gives up a register at the least cost, if that
    /// cost is less than the need's weight.
    fn cheapest_loop_around(&mut self, occupancy: &Occupancy, need: &Need) -> Option<Loop> {
        let loops = &self.points.flow.loops;
        let mut cheapest = None;
        let mut cost_to_beat = need.weight;
        for around in loops.around(loops.header(need.id)) {
            let live_through = self.live_through(occupancy, around);
            if !live_through.holders.is_empty() && live_through.cost < cost_to_beat {
                cheapest = Some(around);
                cost_to_beat = live_through.cost;
            }
        }
        cheapest
    }

    fn live_through(&mut self, occupancy: &Occupancy, id: Loop) -> &mut LiveThrough {
        let (points, bundles, shape) = (self.points, self.bundles, &self.shapes[&id]);
        let live_through =
            self.live_through[id].get_or_insert_with(|| LiveThrough::find(points, bundles, occupancy, shape));
        // Some may have lost their registers since they were found.
        let start = points.first(shape.header);
        live_through.holders.retain(|&mut (reg, holder)| occupancy.holds(holder, reg, start));
        live_through
    }
}

impl LiveThrough {
    fn find(points: &Points, bundles: &Bundles, occupancy: &Occupancy, shape: &LoopShape) -> LiveThrough {
        let mut holders = SmallVec::new();
        for (reg, holder) in occupancy.holders(occupancy.all, points.first(shape.header)) {
            let is_idle_in = |&block| {
                occupancy.holds(holder, reg, points.first(block))
                    && bundles.uses_in(holder, points.span(block)).is_empty()
            };
            if shape.blocks.iter().all(is_idle_in) {
                holders.push((reg, holder));
            }
        }
        let flow = points.flow;
        let entries: f32 =
            shape.entries.iter().map(|&entry| flow.frequencies.edge(flow.cfg.edge(entry))).sum();
        LiveThrough { cost: entries * SPILL_COST, holders }
    }
}
