//! Making room in a loop, by sending to memory a value that only passes through it.
//!
//! Such a value may be denser than all of the loop's own, if it is used somewhere hotter, and then `assign`
//! does not evict it. Yet leaving its register around the loop costs no more than a store and a load for each
//! entry. A loop is looked at once, and gives up each register once, so this is linear in the loops' sizes.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::assign::Leftover;
use super::bundles::Bundles;
use super::occupancy::{Occupancy, Owner};
use super::points::{Points, Span};
use crate::analysis::Loop;
use crate::codegen::machine::asm::{Reg, RegSet};
use crate::ir::Block;

/// The cost for each entry into the loop. The store is often needed anyway, or is somewhere colder.
const DETOUR: f32 = 1.5;

/// What a leftover needs in one loop.
struct Need {
    id: Loop,
    weight: f32,
    /// The registers that are free wherever the loop mentions it.
    free: RegSet,
}

#[derive(Clone)]
struct Passers {
    /// How often the loop is entered.
    entries: f32,
    /// The values that hold a register at its header, and that it does not mention.
    holders: SmallVec<[(Reg, Owner); 4]>,
}

pub struct Vacater<'a> {
    points: &'a Points<'a>,
    bundles: &'a Bundles,
    members: Vec<Vec<Block>>,
    passers: SecondaryMap<Loop, Option<Passers>>,
}

impl<'a> Vacater<'a> {
    pub fn new(points: &'a Points, bundles: &'a Bundles) -> Self {
        let mut members = vec![vec![]; points.flow.loops.bound()];
        for shape in points.flow.loops.shapes(&points.flow.cfg) {
            members[shape.id.index()] = shape.blocks.to_vec();
        }
        Vacater { points, bundles, members, passers: SecondaryMap::new() }
    }

    /// Frees a register in each loop where `leftover` finds none, and gains more than that costs.
    pub fn make_room(&mut self, occupancy: &mut Occupancy, leftover: &Leftover) {
        let loops = &self.points.flow.loops;
        for Need { id, weight, free } in self.needs(occupancy, leftover) {
            if !free.is_empty() {
                continue;
            }
            let choices = loops.around(loops.header(id)).filter_map(|around| {
                let passers = self.passers(occupancy, around);
                (!passers.holders.is_empty()).then_some((passers.entries * DETOUR, around))
            });
            let cheapest = choices.min_by(|a, b| a.0.total_cmp(&b.0));
            if let Some((_, around)) = cheapest.filter(|&(cost, _)| cost < weight)
                && let Some((reg, holder)) = self.passers(occupancy, around).holders.pop()
            {
                for &block in &self.members[around.index()] {
                    occupancy.release_from(holder, reg, self.points.span(block));
                }
            }
        }
    }

    fn needs(&self, occupancy: &Occupancy, leftover: &Leftover) -> Vec<Need> {
        let mut needs = vec![];
        for mention in leftover.spans.iter().flat_map(|&span| self.bundles.mentions_in(leftover.bundle, span))
        {
            let id = self.points.flow.loops.innermost(self.points.block(mention.span.start));
            let free = occupancy.free(&[mention.span]) & occupancy.open;
            needs.extend(id.map(|id| Need { id, weight: mention.weight, free }));
        }
        needs.sort_by_key(|need| need.id);
        needs.dedup_by(|next, kept| {
            if next.id == kept.id {
                (kept.weight, kept.free) = (kept.weight + next.weight, kept.free & next.free);
            }
            next.id == kept.id
        });
        needs
    }

    fn passers(&mut self, occupancy: &Occupancy, id: Loop) -> &mut Passers {
        let (flow, members) = (self.points.flow, &self.members[id.index()]);
        let start = self.points.span(members[0]).start;
        let passers = self.passers[id].get_or_insert_with(|| {
            let preds = members.iter().flat_map(|&block| flow.cfg.preds(block));
            let ways_in = preds.filter(|pred| !flow.loops.contains(id, pred.block));
            let is_idle = |&(reg, holder): &(Reg, Owner)| {
                members.iter().map(|&block| self.points.span(block)).all(|span: Span| {
                    occupancy.owner(reg, span.start) == Some(holder)
                        && self.bundles.mentions_in(holder, span).is_empty()
                })
            };
            Passers {
                entries: ways_in.map(|&pred| flow.frequencies.edge(flow.cfg.edge(pred))).sum(),
                holders: occupancy.owners(occupancy.all, start).filter(is_idle).collect(),
            }
        });
        passers.holders.retain(|&mut (reg, holder)| occupancy.owner(reg, start) == Some(holder));
        passers
    }
}
