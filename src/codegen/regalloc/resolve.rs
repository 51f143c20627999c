//! From who holds each register when, to operand locations and moves.
//!
//! Wherever a value's place differs from one point to the next, in a block or across an edge, it moves.
//! A bundle that is ever in memory is stored either at each definition or at each point where it leaves
//! a register, whichever is colder. Bundles whose lifetimes are apart share a slot.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;

use super::bundles::{Bundles, operand_span};
use super::moves::{self, Move};
use super::occupancy::{Occupancy, Owner};
use super::points::{Point, Points, read_point, write_point};
use crate::analysis::EdgeId;
use crate::codegen::machine::asm::RegSet;
use crate::codegen::mir::{Location, Role, VReg};
use crate::ir::Block;

pub struct Output {
    pub locations: Vec<Location>,
    /// Each with its site: an instruction's position, or the number of instructions plus an edge's.
    pub moves: Vec<(usize, Move)>,
    /// The moves into fixed places. At each site they must follow the other moves of both classes, since a call's
    /// arguments go where the last one left its results.
    pub last_moves: Vec<(usize, Move)>,
    pub spill_bytes: u32,
    /// For each block, the registers that hold a value at its start.
    pub held_on_entry: Vec<RegSet>,
}

/// The order of things at one site. The copies of one stage are simultaneous.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Stores of what the last instruction left in registers.
    AfterLast,
    Shuffle,
    /// Stores of what this instruction will read and then overwrite.
    BeforeThis,
    FixedUses,
}

/// Until slots are assigned, `Location::Spill` holds the number of a bundle.
struct Copy {
    site: usize,
    stage: Stage,
    from: Location,
    to: Location,
    /// The way of storing its bundle that needs it, if it is not needed anyway.
    only_if: Option<Storing>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Storing {
    AtDefinitions,
    OnLeavingRegisters,
}

struct Resolver<'a> {
    points: &'a Points<'a>,
    bundles: &'a Bundles,
    occupancy: &'a Occupancy,
    copies: Vec<Copy>,
    /// Whether each bundle is in its slot at some point.
    spilled: Vec<bool>,
    /// For each bundle, the cost of each way of storing it.
    costs: Vec<[f32; 2]>,
    /// For each bundle, the block in which it was last loaded, if it has not been defined since.
    loaded_in: Vec<Option<Block>>,
    /// For each bundle, the last point or edge at which a new value of it was defined.
    defined_at: Vec<usize>,
    site: usize,
    frequency: f32,
}

pub fn resolve(points: &Points, bundles: &Bundles, occupancy: &Occupancy, output: &mut Output) {
    let (mir, cfg, count) = (points.mir, &points.flow.cfg, bundles.list.len());
    // A bundle is spilled if it is live at more points than it holds a register at.
    let mut unheld: Vec<u32> =
        bundles.list.iter().map(|bundle| bundle.spans.iter().map(|span| span.len()).sum()).collect();
    occupancy.for_each_holding(|owner, points| unheld[owner as usize] -= points);
    let mut resolver = Resolver {
        points,
        bundles,
        occupancy,
        copies: vec![],
        spilled: unheld.into_iter().map(|points| points > 0).collect(),
        costs: vec![[0.0; 2]; count],
        loaded_in: vec![None; count],
        defined_at: vec![usize::MAX; count],
        site: 0,
        frequency: 0.0,
    };
    for block in cfg.blocks() {
        output.held_on_entry[block.index()] |= occupancy.held(points.span(block).start);
        mir.block(block).skip(1).for_each(|inst| resolver.instruction(block, inst));
        cfg.edges(block).for_each(|edge| resolver.edge(block, edge));
    }

    let slots = resolver.assign_slots(&mut output.spill_bytes);
    let slot =
        |location| if let Location::Spill(bundle) = location { slots[bundle as usize] } else { location };
    for inst in 0..mir.insts.len() {
        for (position, operand) in mir.operand_positions(inst).zip(mir.operands(inst)) {
            if mir.vregs[operand.vreg].class == bundles.class {
                output.locations[position] = match operand.role {
                    Role::FixedUse(location) | Role::FixedDef(location) => location,
                    role => slot(resolver.place(operand.vreg, operand_span(inst, role).start)),
                };
            }
        }
    }

    let mut parallel = vec![];
    for copies in resolver.copies.chunk_by(|a, b| (a.site, a.stage) == (b.site, b.stage)) {
        let needed = copies.iter().filter(|copy| match (copy.only_if, copy.to) {
            (Some(storing), Location::Spill(bundle)) => storing == resolver.storing(bundle),
            _ => true,
        });
        parallel.extend(needed.map(|copy| (slot(copy.from), slot(copy.to))));
        let Copy { site, stage, .. } = copies[0];
        let list = if stage == Stage::FixedUses { &mut output.last_moves } else { &mut output.moves };
        moves::sequence(bundles.class, &mut parallel, |step| list.push((site, step)));
    }
}

impl Resolver<'_> {
    fn bundle_place(&self, bundle: Owner, point: Point) -> Location {
        self.occupancy.register_of(bundle, point).map_or(Location::Spill(bundle), Location::Reg)
    }

    fn place(&self, vreg: VReg, point: Point) -> Location {
        match self.points.mir.vregs[vreg].constant {
            Some(constant) => Location::Constant(constant),
            None => self.bundle_place(self.bundles.of(vreg).expect("the value is of this class"), point),
        }
    }

    fn storing(&self, bundle: Owner) -> Storing {
        let [at_definitions, on_leaving] = self.costs[bundle as usize];
        if at_definitions <= on_leaving { Storing::AtDefinitions } else { Storing::OnLeavingRegisters }
    }

    fn copy(&mut self, stage: Stage, from: Location, to: Location) {
        if from != to {
            self.copies.push(Copy { site: self.site, stage, from, to, only_if: None });
        }
    }

    fn store(&mut self, stage: Stage, from: Location, bundle: Owner, storing: Storing) {
        if self.spilled[bundle as usize] {
            self.costs[bundle as usize][storing as usize] += self.frequency;
            self.copies.push(Copy {
                site: self.site,
                stage,
                from,
                to: Location::Spill(bundle),
                only_if: Some(storing),
            });
        }
    }

    /// Stores a value that leaves its register, unless its slot is known to have it.
    fn leave(&mut self, stage: Stage, from: Location, bundle: Owner, block: Block) {
        if self.loaded_in[bundle as usize] != Some(block) {
            self.store(stage, from, bundle, Storing::OnLeavingRegisters);
        }
    }

    /// Gives `bundle` a new value at `point`, by a move.
    fn define(&mut self, from: Location, bundle: Owner, point: Point) {
        let to = self.bundle_place(bundle, point);
        self.copy(Stage::Shuffle, from, to);
        if let Location::Reg(_) = to {
            self.store(Stage::Shuffle, from, bundle, Storing::AtDefinitions);
        }
    }

    /// Finds the moves before `inst`, which is not the first of its block.
    fn instruction(&mut self, block: Block, inst: usize) {
        let (mir, bundles, occupancy) = (self.points.mir, self.bundles, self.occupancy);
        let (last, read, write) = (write_point(inst - 1), read_point(inst), write_point(inst));
        (self.site, self.frequency) = (inst, self.points.flow.frequencies.block(block));
        let operands = |inst| {
            mir.operands(inst).iter().filter_map(|operand| Some((bundles.of(operand.vreg)?, operand.role)))
        };

        for (bundle, role) in operands(inst - 1) {
            match role {
                Role::Def if self.spilled[bundle as usize] => {
                    self.store(
                        Stage::AfterLast,
                        self.bundle_place(bundle, last),
                        bundle,
                        Storing::AtDefinitions,
                    );
                }
                Role::FixedDef(_) => self.defined_at[bundle as usize] = read as usize,
                _ => continue,
            }
            self.loaded_in[bundle as usize] = None;
        }
        let flows_into = |this: &Self, bundle: Owner, point: Point| {
            this.spilled[bundle as usize]
                && this.defined_at[bundle as usize] != point as usize
                && bundles.is_live(bundle, point)
        };
        for (reg, bundle) in occupancy.owners(occupancy.changes(read), last) {
            if flows_into(self, bundle, read) && occupancy.register_of(bundle, read).is_none() {
                self.leave(Stage::AfterLast, Location::Reg(reg), bundle, block);
            }
        }

        for (reg, bundle) in occupancy.owners(occupancy.changes(read), read) {
            if self.defined_at[bundle as usize] != read as usize {
                let from = self.bundle_place(bundle, last);
                self.copy(Stage::Shuffle, from, Location::Reg(reg));
                if let Location::Spill(_) = from {
                    self.loaded_in[bundle as usize] = Some(block);
                }
            }
        }
        for (bundle, role) in operands(inst - 1) {
            if let Role::FixedDef(from) = role {
                self.define(from, bundle, read);
            }
        }

        for (bundle, _) in operands(inst).filter(|&(_, role)| role == Role::Def) {
            self.defined_at[bundle as usize] = write as usize;
        }
        for (reg, bundle) in occupancy.owners(occupancy.changes(write), read) {
            if flows_into(self, bundle, write) && occupancy.owner(reg, write) != Some(bundle) {
                self.leave(Stage::BeforeThis, Location::Reg(reg), bundle, block);
            }
        }

        for operand in
            mir.operands(inst).iter().filter(|operand| mir.vregs[operand.vreg].class == bundles.class)
        {
            if let Role::FixedUse(to) = operand.role {
                self.copy(Stage::FixedUses, self.place(operand.vreg, read), to);
            }
        }
    }

    fn edge(&mut self, block: Block, edge: EdgeId) {
        let (mir, flow, bundles, occupancy) =
            (self.points.mir, self.points.flow, self.bundles, self.occupancy);
        let (last, first) = (self.points.span(block).end - 1, self.points.span(flow.cfg.target(edge)).start);
        (self.site, self.frequency) = (mir.insts.len() + edge.index(), flow.frequencies.edge(edge));
        // Past every point, so that it can mark a definition on this edge.
        let here = read_point(self.site) as usize;

        for transfer in mir.transfers(edge) {
            if let Some(bundle) =
                bundles.of(transfer.param).filter(|&bundle| Some(bundle) != bundles.of(transfer.arg))
            {
                self.defined_at[bundle as usize] = here;
                self.define(self.place(transfer.arg, last), bundle, first);
            }
        }
        for (reg, bundle) in occupancy.owners(occupancy.all, first) {
            if self.defined_at[bundle as usize] != here && occupancy.owner(reg, last) != Some(bundle) {
                self.copy(Stage::Shuffle, self.bundle_place(bundle, last), Location::Reg(reg));
            }
        }
        for (reg, bundle) in occupancy.owners(occupancy.all, last) {
            let flows = self.spilled[bundle as usize] && self.defined_at[bundle as usize] != here;
            if flows && occupancy.register_of(bundle, first).is_none() && bundles.is_live(bundle, first) {
                self.leave(Stage::Shuffle, Location::Reg(reg), bundle, block);
            }
        }
    }

    /// A slot for each spilled bundle, from its first point to its last.
    fn assign_slots(&self, spill_bytes: &mut u32) -> Vec<Location> {
        let list = &self.bundles.list;
        let mut order: Vec<usize> = (0..list.len()).filter(|&bundle| self.spilled[bundle]).collect();
        order.sort_unstable_by_key(|&bundle| (list[bundle].spans[0].start, bundle));
        let mut slots = vec![Location::Spill(0); list.len()];
        let mut taken_until: BinaryHeap<Reverse<(Point, u32)>> = BinaryHeap::new();
        for bundle in order {
            let spans = &list[bundle].spans;
            let offset = match taken_until.peek() {
                Some(&Reverse((end, offset))) if end <= spans[0].start => {
                    taken_until.pop();
                    offset
                }
                _ => std::mem::replace(spill_bytes, *spill_bytes + self.bundles.class.bytes()),
            };
            taken_until.push(Reverse((spans[spans.len() - 1].end, offset)));
            slots[bundle] = Location::Spill(offset);
        }
        slots
    }
}
