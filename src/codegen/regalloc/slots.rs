//! Spill slots. A bundle has its slot from its first point to its last, and then another of the same
//! width may take it over.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use cranelift_entity::PrimaryMap;

use super::bundles::Bundles;
use super::coalesce::BundleId;
use super::occupancy::Occupancy;
use super::points::{Point, hull, total_len};
use crate::codegen::machine::asm::Width;
use crate::codegen::mir::SpillSlot;

pub struct Slots {
    slots: PrimaryMap<BundleId, Option<SpillSlot>>,
}

impl Slots {
    /// Gives a slot to each bundle that is ever live outside a register. New slots start at `spill_bytes`,
    /// which grows by their size.
    pub fn new(bundles: &Bundles, occupancy: &Occupancy, spill_bytes: &mut u32) -> Slots {
        let mut points_in_memory: PrimaryMap<BundleId, u32> =
            bundles.spans.values().map(|spans| total_len(spans)).collect();
        occupancy.for_each_holding(|bundle, _, span| points_in_memory[bundle] -= span.len());
        let mut spilled: Vec<BundleId> =
            bundles.spans.keys().filter(|&bundle| points_in_memory[bundle] > 0).collect();
        spilled.sort_unstable_by_key(|&bundle| (bundles.spans[bundle][0].start, bundle));

        let mut slots = PrimaryMap::from(vec![None; bundles.spans.len()]);
        let mut taken: BTreeMap<Width, BinaryHeap<Reverse<(Point, SpillSlot)>>> = BTreeMap::new();
        for bundle in spilled {
            let (lifetime, width) = (hull(&bundles.spans[bundle]), bundles.widths[bundle]);
            let taken_until = taken.entry(width).or_default();
            let slot = match taken_until.peek() {
                Some(&Reverse((end, slot))) if end <= lifetime.start => {
                    taken_until.pop();
                    slot
                }
                _ => {
                    let slot = SpillSlot { offset: *spill_bytes };
                    *spill_bytes += width.bytes();
                    slot
                }
            };
            taken_until.push(Reverse((lifetime.end, slot)));
            slots[bundle] = Some(slot);
        }
        Slots { slots }
    }

    /// The bundle's slot, if it is spilled anywhere.
    pub fn of(&self, bundle: BundleId) -> Option<SpillSlot> {
        self.slots[bundle]
    }
}
