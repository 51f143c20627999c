//! Register allocation: a greedy allocator that coalesces and splits. Each class is allocated alone.
//!
//! | Step | What it does |
//! |---|---|
//! | `bundles` | Finds live ranges, and merges those that moves would join, hottest first. |
//! | `crowd` | Where far too many bundles are live at once, leaves the sparsest in memory. |
//! | `assign` | Gives whole bundles registers, evicts lighter ones, and splits at loops and `early` returns. |
//! | `vacate` | Where what is left finds no register in a loop, frees one that the loop does not use. |
//! | `region`, `spill` | Fit what is left into the registers' gaps, and make room for each use. |
//! | `resolve` | Adds moves wherever a value changes place, and chooses where to store it. |
//! | `speculate` | Makes an edge's moves before its branch, where that saves a jump. |
//! | `check` | Proves, knowing none of the above, that each use finds its value. |
//!
//! The steps meet in one table, `Occupancy`, which says what each register holds at each point. A live
//! value that is in no register is in its slot. Constants are never live: selection loads them afresh.

mod assign;
mod bundles;
mod check;
mod hoist_edge_moves;
mod moves;
mod occupancy;
mod points;
mod pressure_limit;
mod region;
mod resolve;
mod shrink_wrap;
mod spill;
mod spill_around_loops;
#[cfg(test)]
mod tests;

pub use check::check;
pub use moves::Move;

use cranelift_entity::EntityRef;

use super::machine::asm::{Class, Reg, RegSet};
use super::mir::{Flow, Location, Mir};
use crate::analysis::EdgeId;

pub struct Allocation {
    /// The place of each operand.
    pub locations: Vec<Location>,
    /// The moves before each instruction, and then those on each edge.
    moves: Vec<Move>,
    move_starts: Vec<u32>,
    inst_count: usize,
    pub spill_bytes: u32,
}

impl Allocation {
    pub fn moves_before(&self, inst: usize) -> &[Move] {
        &self.moves[self.move_starts[inst] as usize..self.move_starts[inst + 1] as usize]
    }

    /// How many moves and operands touch a spill slot.
    pub fn spill_count(&self) -> usize {
        let is_slot = |location: &Location| matches!(location, Location::Spill(_));
        let spills =
            |step: &&Move| matches!(step, Move::Copy { from, to, .. } if is_slot(from) || is_slot(to));
        self.moves.iter().filter(spills).count()
            + self.locations.iter().filter(|location| is_slot(location)).count()
    }

    pub fn moves_on_edge(&self, edge: EdgeId) -> &[Move] {
        self.moves_before(self.inst_count + edge.index())
    }
}

pub fn allocate(mir: &Mir, flow: &Flow) -> Allocation {
    let points = points::Points::new(mir, flow);
    let mut output = resolve::Output {
        locations: vec![Location::Reg(Reg::RSP); mir.operands.len()],
        moves: vec![],
        last_moves: vec![],
        spill_bytes: 0,
        held_on_entry: vec![RegSet::EMPTY; flow.cfg.block_count()],
    };
    for class in [Class::Gpr, Class::Xmm] {
        if mir.vregs.values().any(|vreg| vreg.class == class) {
            let bundles = bundles::Bundles::new(&points, class);
            let mut occupancy = occupancy::Occupancy::new(mir, class);
            let banished = pressure_limit::banished(&points, &bundles);
            let leftovers = assign::assign(&points, &bundles, &mut occupancy, &banished);
            spill::place_leftovers(&points, &bundles, &mut occupancy, leftovers, &banished);
            resolve::resolve(&points, &bundles, &occupancy, &mut output);
        }
    }

    output.moves.append(&mut output.last_moves);
    output.moves.sort_by_key(|&(site, _)| site);
    hoist_edge_moves::speculate(mir, flow, &mut output);
    output.moves.sort_by_key(|&(site, _)| site);
    let mut move_starts = vec![0; mir.insts.len() + flow.cfg.edge_count() + 1];
    output.moves.iter().for_each(|&(site, _)| move_starts[site + 1] += 1);
    (1..move_starts.len()).for_each(|site| move_starts[site] += move_starts[site - 1]);
    Allocation {
        locations: output.locations,
        moves: output.moves.into_iter().map(|(_, step)| step).collect(),
        move_starts,
        inst_count: mir.insts.len(),
        spill_bytes: output.spill_bytes,
    }
}
