//! Resolution: from who holds each register when, to operand locations and moves.
//!
//! Wherever a value's place differs from one point to the next, in a block or across an edge, it moves.
//! A spilled bundle is stored either at each definition or at each point where it leaves a register. The
//! stores of both policies are noted, and in the end those of the cheaper one are kept.

use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::allocation::MoveSite;
use super::bundles::Bundles;
use super::coalesce::BundleId;
use super::moves::{self, Assignment, Move};
use super::occupancy::Occupancy;
use super::points::{InstructionPoint, Point, Points, operand_span};
use super::slots::Slots;
use crate::analysis::EdgeId;
use crate::codegen::flow::Flow;
use crate::codegen::machine::asm::{Reg, RegSet, Width};
use crate::codegen::mir::{Location, Mir, Role, SpillSlot, VReg};
use crate::ir::Block;

/// What resolving each class adds to.
pub struct Resolution {
    /// The place of each operand.
    pub locations: Vec<Location>,
    pub moves: Vec<(MoveSite, Move)>,
    /// The moves into fixed places. At each site they must follow the other moves of both classes, since a
    /// call's arguments go where the previous call left its results.
    pub fixed_use_moves: Vec<(MoveSite, Move)>,
    /// For each block, the registers that hold a value at its start.
    pub held_on_entry: SecondaryMap<Block, RegSet>,
}

impl Resolution {
    pub fn new(mir: &Mir, flow: &Flow) -> Resolution {
        Resolution {
            // No operand may stay here, so the checker notices one that is forgotten.
            locations: vec![Location::Reg(Reg::RSP); mir.operands.len()],
            moves: vec![],
            fixed_use_moves: vec![],
            held_on_entry: SecondaryMap::with_capacity(flow.cfg.block_count()),
        }
    }
}

/// The order of things at one site. The copies of one phase are simultaneous.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Stores of what the previous instruction left in registers.
    AfterPrevious,
    Shuffle,
    /// Stores of what the next instruction will read and then overwrite.
    BeforeNext,
    FixedUses,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum StorePolicy {
    AtDefinitions,
    OnLeavingRegisters,
}

struct PendingCopy {
    site: MoveSite,
    phase: Phase,
    assignment: Assignment,
    /// For a store, the bundle and the policy under which that bundle needs it.
    only_if: Option<(BundleId, StorePolicy)>,
}

/// When a bundle gets a new value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Moment {
    At(Point),
    OnEdge(EdgeId),
}

#[derive(Clone, Default)]
struct BundleState {
    cost_at_definitions: f32,
    cost_on_leaving_registers: f32,
    /// The block in which it was last loaded, if it has not been defined since.
    loaded_in: Option<Block>,
    last_defined: Option<Moment>,
}

impl BundleState {
    fn cheaper_policy(&self) -> StorePolicy {
        if self.cost_at_definitions <= self.cost_on_leaving_registers {
            StorePolicy::AtDefinitions
        } else {
            StorePolicy::OnLeavingRegisters
        }
    }
}

struct Resolver<'a> {
    points: &'a Points<'a>,
    bundles: &'a Bundles,
    occupancy: &'a Occupancy,
    slots: &'a Slots,
    states: PrimaryMap<BundleId, BundleState>,
    copies: Vec<PendingCopy>,
    /// Where new copies go: in or out of `block`, at `site`, which runs this often.
    block: Block,
    site: MoveSite,
    frequency: f32,
}

pub fn resolve(
    points: &Points,
    bundles: &Bundles,
    occupancy: &Occupancy,
    slots: &Slots,
    resolution: &mut Resolution,
) {
    let mut resolver = Resolver {
        points,
        bundles,
        occupancy,
        slots,
        states: vec![BundleState::default(); bundles.spans.len()].into(),
        copies: Vec::with_capacity(points.mir.insts.len() / 2),
        block: Block::ENTRY,
        site: MoveSite::before(0),
        frequency: 0.0,
    };
    for block in points.flow.cfg.blocks() {
        resolution.held_on_entry[block] |= occupancy.held(points.first(block));
        resolver.block = block;
        let insts = points.insts_for(bundles.class, block);
        if !insts.is_empty() || occupancy.has_changes(points.span(block)) {
            for inst in points.mir.after_label(block) {
                resolver.before_instruction(inst);
            }
        }
        resolver.locate_operands(insts, &mut resolution.locations);
        for edge in points.flow.cfg.edges(block) {
            resolver.on_edge(edge);
        }
    }
    resolver.sequence_copies(resolution);
}

impl<'a> Resolver<'a> {
    fn bundle_place(&self, bundle: BundleId, point: Point) -> Location {
        match self.occupancy.register_of(bundle, point) {
            Some(reg) => Location::Reg(reg),
            // A bundle with no slot gets here only on an edge into a range that liveness overestimated.
            // Nothing reads the value then, so any slot will do.
            None => Location::Spill(self.slots.of(bundle).unwrap_or(SpillSlot { offset: 0 })),
        }
    }

    fn place(&self, vreg: VReg, point: Point) -> Location {
        match self.points.mir.vregs[vreg].constant {
            Some(constant) => Location::Constant(constant),
            None => self.bundle_place(self.bundles.of(vreg).expect("the value is of this class"), point),
        }
    }

    /// The operands of `inst` that are in bundles of this class.
    fn operands(&self, inst: usize) -> impl Iterator<Item = (BundleId, Role)> + use<'a> {
        let bundles = self.bundles;
        let operands = self.points.mir.operands(inst).iter();
        operands.filter_map(move |operand| Some((bundles.of(operand.vreg)?, operand.role)))
    }

    fn is_defined(&self, bundle: BundleId, moment: Moment) -> bool {
        self.states[bundle].last_defined == Some(moment)
    }

    /// Whether the bundle's present value lives on past `moment`, to `point`, and has a slot to go to.
    fn survives_in_memory(&self, bundle: BundleId, moment: Moment, point: Point) -> bool {
        self.slots.of(bundle).is_some()
            && !self.is_defined(bundle, moment)
            && self.bundles.is_live(bundle, point)
    }

    fn copy(&mut self, phase: Phase, width: Width, from: Location, to: Location) {
        if from != to {
            let assignment = Assignment { width, from, to };
            self.copies.push(PendingCopy { site: self.site, phase, assignment, only_if: None });
        }
    }

    /// Notes a store that `bundle` needs under `policy`, if it is spilled at all.
    fn store(&mut self, phase: Phase, from: Location, bundle: BundleId, policy: StorePolicy) {
        let Some(slot) = self.slots.of(bundle) else { return };
        let state = &mut self.states[bundle];
        match policy {
            StorePolicy::AtDefinitions => state.cost_at_definitions += self.frequency,
            StorePolicy::OnLeavingRegisters => state.cost_on_leaving_registers += self.frequency,
        }
        let assignment = Assignment { width: self.bundles.widths[bundle], from, to: Location::Spill(slot) };
        self.copies.push(PendingCopy { site: self.site, phase, assignment, only_if: Some((bundle, policy)) });
    }

    /// Stores a value that leaves `reg`, unless its slot is known to have it.
    fn leave(&mut self, phase: Phase, reg: Reg, bundle: BundleId) {
        if self.states[bundle].loaded_in != Some(self.block) {
            self.store(phase, Location::Reg(reg), bundle, StorePolicy::OnLeavingRegisters);
        }
    }

    /// Gives `bundle` a new value at `point`, by a move.
    fn define(&mut self, from: Location, bundle: BundleId, point: Point) {
        let to = self.bundle_place(bundle, point);
        self.copy(Phase::Shuffle, self.bundles.widths[bundle], from, to);
        if let Location::Reg(_) = to {
            self.store(Phase::Shuffle, from, bundle, StorePolicy::AtDefinitions);
        }
    }

    /// Finds the moves before `inst`, which is not the first of its block.
    fn before_instruction(&mut self, inst: usize) {
        self.site = MoveSite::before(inst);
        self.frequency = self.points.flow.frequencies.block(self.block);
        let stores_or_moves = |(bundle, role)| match role {
            Role::Def => self.slots.of(bundle).is_some(),
            role => matches!(role, Role::FixedDef(_)),
        };
        if !self.occupancy.changes(Point::reading(inst)).is_empty()
            || self.operands(inst - 1).any(stores_or_moves)
        {
            self.store_after_previous(inst);
            self.shuffle(inst);
        }
        self.store_before_next(inst);
        let mir = self.points.mir;
        for operand in mir.operands(inst) {
            if let Role::FixedUse(to) = operand.role
                && mir.vregs[operand.vreg].class() == self.bundles.class
            {
                let from = self.place(operand.vreg, Point::reading(inst));
                self.copy(Phase::FixedUses, mir.vregs[operand.vreg].width, from, to);
            }
        }
    }

    /// Stores the results of the instruction before `inst`, and the values that go to memory between the two.
    fn store_after_previous(&mut self, inst: usize) {
        let (previous, now) = (Point::writing(inst - 1), Point::reading(inst));
        for (bundle, role) in self.operands(inst - 1) {
            match role {
                Role::Def if self.slots.of(bundle).is_some() => {
                    let from = self.bundle_place(bundle, previous);
                    self.store(Phase::AfterPrevious, from, bundle, StorePolicy::AtDefinitions);
                    self.states[bundle].loaded_in = None;
                }
                Role::FixedDef(_) => {
                    self.states[bundle].last_defined = Some(Moment::At(now));
                    self.states[bundle].loaded_in = None;
                }
                _ => {}
            }
        }
        let occupancy = self.occupancy;
        for (reg, bundle) in occupancy.holders(occupancy.changes(now), previous) {
            if self.survives_in_memory(bundle, Moment::At(now), now)
                && occupancy.register_of(bundle, now).is_none()
            {
                self.leave(Phase::AfterPrevious, reg, bundle);
            }
        }
    }

    /// Brings each value into the register that it has at `inst`, and fetches results from fixed places.
    fn shuffle(&mut self, inst: usize) {
        let (previous, now) = (Point::writing(inst - 1), Point::reading(inst));
        let occupancy = self.occupancy;
        for (reg, bundle) in occupancy.holders(occupancy.changes(now), now) {
            if self.is_defined(bundle, Moment::At(now)) {
                continue;
            }
            let from = self.bundle_place(bundle, previous);
            self.copy(Phase::Shuffle, self.bundles.widths[bundle], from, Location::Reg(reg));
            if from.is_spill_slot() {
                self.states[bundle].loaded_in = Some(self.block);
            }
        }
        for (bundle, role) in self.operands(inst - 1) {
            if let Role::FixedDef(from) = role {
                self.define(from, bundle, now);
            }
        }
    }

    /// Stores the values that lose their registers in the middle of `inst`.
    fn store_before_next(&mut self, inst: usize) {
        let (reading, writing) = (Point::reading(inst), Point::writing(inst));
        let occupancy = self.occupancy;
        for (reg, bundle) in occupancy.holders(occupancy.changes(writing), reading) {
            if self.slots.of(bundle).is_some()
                && !occupancy.holds(bundle, reg, writing)
                && !self.operands(inst).any(|operand| operand == (bundle, Role::Def))
                && self.bundles.is_live(bundle, writing)
            {
                self.leave(Phase::BeforeNext, reg, bundle);
            }
        }
    }

    fn on_edge(&mut self, edge: EdgeId) {
        let Points { mir, flow, .. } = *self.points;
        self.site = MoveSite::on_edge(edge, mir.insts.len());
        self.frequency = flow.frequencies.edge(edge);
        let (before, after) = (self.points.last(self.block), self.points.first(flow.cfg.target(edge)));
        let now = Moment::OnEdge(edge);

        for transfer in mir.transfers(edge) {
            if let Some(bundle) = self.bundles.of(transfer.param)
                && self.bundles.of(transfer.arg) != Some(bundle)
            {
                self.states[bundle].last_defined = Some(now);
                self.define(self.place(transfer.arg, before), bundle, after);
            }
        }
        let occupancy = self.occupancy;
        let changing = occupancy.all - occupancy.held_alike(before, after);
        for (reg, bundle) in occupancy.holders(changing, after) {
            if !self.is_defined(bundle, now) {
                self.copy(
                    Phase::Shuffle,
                    self.bundles.widths[bundle],
                    self.bundle_place(bundle, before),
                    Location::Reg(reg),
                );
            }
        }
        for (reg, bundle) in occupancy.holders(changing, before) {
            if self.slots.of(bundle).is_some()
                && occupancy.register_of(bundle, after).is_none()
                && self.survives_in_memory(bundle, now, after)
            {
                self.leave(Phase::Shuffle, reg, bundle);
            }
        }
    }

    fn locate_operands(&self, insts: Range<usize>, locations: &mut [Location]) {
        let mir = self.points.mir;
        for inst in insts {
            for (operand, location) in
                mir.operands(inst).iter().zip(&mut locations[mir.operand_indices(inst)])
            {
                if mir.vregs[operand.vreg].class() != self.bundles.class {
                    continue;
                }
                *location = match operand.role {
                    Role::FixedUse(fixed) | Role::FixedDef(fixed) => fixed,
                    role => self.place(operand.vreg, operand_span(inst, role).start),
                };
            }
        }
    }

    fn is_needed(&self, copy: &PendingCopy) -> bool {
        match copy.only_if {
            Some((bundle, policy)) => policy == self.states[bundle].cheaper_policy(),
            None => true,
        }
    }

    /// Turns each set of simultaneous copies into moves that are made one after another.
    fn sequence_copies(&self, resolution: &mut Resolution) {
        let mut simultaneous = vec![];
        for copies in self.copies.chunk_by(|a, b| a.site == b.site && a.phase == b.phase) {
            let PendingCopy { site, phase, .. } = copies[0];
            let output = match phase {
                Phase::FixedUses => &mut resolution.fixed_use_moves,
                _ => &mut resolution.moves,
            };
            simultaneous
                .extend(copies.iter().filter(|copy| self.is_needed(copy)).map(|copy| copy.assignment));
            moves::sequence(&mut simultaneous, |step| output.push((site, step)));
        }
    }
}
