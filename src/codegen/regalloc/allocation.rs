//! What the allocator decides: a place for each operand, and the moves between instructions and on edges.

use cranelift_entity::{EntityRef, entity_impl};
use rustc_hash::FxHashMap;

use super::moves::Move;
use crate::analysis::{Cfg, EdgeId};
use crate::codegen::mir::{Location, Mir};
use crate::support::Grouped;

/// Where moves can go. First comes the site before each instruction, and then the site on each edge.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MoveSite(u32);
entity_impl!(MoveSite);

impl MoveSite {
    pub fn before(inst: usize) -> MoveSite {
        MoveSite::new(inst)
    }

    /// The site on `edge`, in a function of `inst_count` instructions.
    pub fn on_edge(edge: EdgeId, inst_count: usize) -> MoveSite {
        MoveSite::new(inst_count + edge.index())
    }
}

pub struct Allocation {
    /// The place of each of [`Mir::operands`].
    pub locations: Vec<Location>,
    pub(super) moves: Grouped<MoveSite, Move>,
    inst_count: usize,
    /// The room that the spill slots take.
    pub spill_bytes: u32,
}

impl Allocation {
    /// The moves of each site are made in the order that they have in `moves`.
    pub(super) fn new(
        mir: &Mir,
        cfg: &Cfg,
        locations: Vec<Location>,
        moves: &[(MoveSite, Move)],
        spill_bytes: u32,
    ) -> Allocation {
        let inst_count = mir.insts.len();
        let moves = Grouped::from_pairs(inst_count + cfg.edge_count(), moves);
        Allocation { locations, moves, inst_count, spill_bytes }
    }

    /// The place of each of the instruction's operands.
    pub fn locations_of(&self, mir: &Mir, inst: usize) -> &[Location] {
        &self.locations[mir.operand_indices(inst)]
    }

    pub fn moves_before(&self, inst: usize) -> &[Move] {
        &self.moves[MoveSite::before(inst)]
    }

    pub fn moves_on_edge(&self, edge: EdgeId) -> &[Move] {
        &self.moves[MoveSite::on_edge(edge, self.inst_count)]
    }

    /// How many moves and operands touch a spill slot.
    pub fn spill_count(&self) -> usize {
        let touches_slot = |step: &&Move| step.locations().into_iter().any(Location::is_spill_slot);
        let moves = self.moves.items().iter().filter(touches_slot).count();
        let operands = self.locations.iter().filter(|location| location.is_spill_slot()).count();
        moves + operands
    }

    /// Takes the moves off each edge in `hoists`, and makes them last before the instruction paired with it.
    pub(super) fn hoist(&mut self, hoists: &[(EdgeId, usize)]) {
        let mut new_sites = FxHashMap::default();
        for &(edge, inst) in hoists {
            new_sites.insert(MoveSite::on_edge(edge, self.inst_count), MoveSite::before(inst));
        }
        let mut moves = Vec::with_capacity(self.moves.items().len());
        for site in (0..self.moves.key_count()).map(MoveSite::new) {
            for &step in &self.moves[site] {
                moves.push((new_sites.get(&site).copied().unwrap_or(site), step));
            }
        }
        self.moves = Grouped::from_pairs(self.moves.key_count(), &moves);
    }
}
