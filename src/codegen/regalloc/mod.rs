//! Register allocation: a greedy allocator that coalesces and splits. Each class is allocated alone.
//! `docs/allocator.md` explains the terms, and follows one function through the steps.
//!
//! | Step | What it does |
//! |---|---|
//! | `live_ranges`, `coalesce` | Find where each value is live, and merge values that moves would join. |
//! | `pressure_limit` | Where far too many bundles are live at once, leaves the sparsest in memory. |
//! | `assign` | Gives whole bundles registers, evicts lighter ones, and splits at loops. |
//! | `shrink_wrap` | Tells `assign` where to split so that an early return needs no frame. |
//! | `spill_around_loops` | Frees a register in a loop, by spilling a value that only lives through it. |
//! | `region`, `spill` | Fit unassigned bundles into the registers' gaps, and make room for each use. |
//! | `slots`, `resolve` | Give spilled bundles slots, and add moves wherever a value changes place. |
//! | `hoist_edge_moves` | Makes an edge's moves before its branch, where that saves a jump. |
//! | `check` | Proves, knowing none of the above, that each use finds its value. |
//!
//! The steps meet in one table, `Occupancy`, which says what each register holds at each point. A live
//! value that is in no register is in its slot. Constants are never live: selection loads them afresh.

mod allocation;
mod assign;
mod bundles;
mod check;
mod coalesce;
mod hoist_edge_moves;
mod live_ranges;
mod moves;
mod occupancy;
mod points;
mod pressure_limit;
mod region;
mod report;
mod resolve;
mod shrink_wrap;
mod slots;
mod spill;
mod spill_around_loops;
#[cfg(test)]
mod tests;
mod use_points;

pub use allocation::Allocation;
pub use check::check;
pub use moves::Move;
pub use points::{InstructionPoint, Point};
pub use report::Report;

use self::bundles::Bundles;
use self::points::Points;
use self::resolve::Resolution;
use self::slots::Slots;
use super::flow::Flow;
use super::machine::asm::Class;
use super::mir::Mir;

/// Allocates registers, and adds the live ranges and their places to `report` if there is one.
pub fn allocate(mir: &Mir, flow: &Flow, mut report: Option<&mut Report>) -> Allocation {
    let points = Points::new(mir, flow);
    let mut resolution = Resolution::new(mir, flow);
    let mut spill_bytes = 0;
    for class in [Class::Gpr, Class::Xmm] {
        if !mir.has_class(class) {
            continue;
        }
        let bundles = Bundles::new(&points, class);
        let pre_spilled = pressure_limit::pre_spilled(&points, &bundles);
        let (mut occupancy, unassigned) = assign::assign(&points, &bundles, &pre_spilled);
        spill::place_unassigned(&points, &bundles, &mut occupancy, &unassigned);
        spill::place_pre_spilled(&points, &bundles, &mut occupancy, &pre_spilled);
        let slots = Slots::new(&bundles, &occupancy, &mut spill_bytes);
        resolve::resolve(&points, &bundles, &occupancy, &slots, &mut resolution);
        if let Some(report) = &mut report {
            report.add_class(mir, &bundles, &pre_spilled, &occupancy, &slots);
        }
    }

    let Resolution { locations, mut moves, mut fixed_use_moves, held_on_entry } = resolution;
    moves.append(&mut fixed_use_moves);
    let mut allocation = Allocation::new(mir, &flow.cfg, locations, &moves, spill_bytes);
    hoist_edge_moves::run(mir, flow, &held_on_entry, &mut allocation);
    allocation
}
