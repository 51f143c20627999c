//! The symbolic checker: proves that every use of an allocation finds the value that it names.
//!
//! It works backward, as in Rideau and Leroy, *Validating Register Allocation and Spilling*. A use
//! *demands* that a place hold a value. A move hands the demand to its source, an edge renames parameters
//! to arguments, and a branch has the demands of all its edges. Only the value's own definition meets a
//! demand: any other write to the place, or to a part of it, is an error, and so is a demand that reaches
//! the entry.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::allocation::Allocation;
use super::moves::Move;
use crate::analysis::{Cfg, EdgeId};
use crate::codegen::machine::asm::{RegSet, Width};
use crate::codegen::machine::convention::{ALLOCATABLE, COPY_SCRATCH, CYCLE_SCRATCH, WORD};
use crate::codegen::mir::{Kind, Location, Mir, Operand, Role, SpillSlot, VReg};
use crate::ir::Block;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Demand {
    place: Location,
    value: VReg,
}

pub fn check(mir: &Mir, cfg: &Cfg, allocation: &Allocation) -> Result<()> {
    let mut known_at_start: SecondaryMap<Block, FxHashSet<Demand>> = SecondaryMap::new();
    let mut pending_at_end: SecondaryMap<Block, Vec<Demand>> = SecondaryMap::new();
    let mut worklist: BTreeSet<Block> = cfg.blocks().collect();
    while let Some(block) = worklist.pop_last() {
        let mut demands = Demands::new(mir, allocation, std::mem::take(&mut pending_at_end[block]));
        for inst in mir.block(block).rev() {
            let place = || format!("at {:?} in {block}", mir.insts[inst].kind);
            demands.pass_instruction(inst).with_context(place)?;
        }
        let mut new = demands.into_list();
        new.retain(|&demand| known_at_start[block].insert(demand));
        let Some(first) = new.first() else { continue };
        ensure!(block != Block::ENTRY, "nothing defines {} in {}", first.value, first.place);

        for &pred in cfg.preds(block) {
            let before_edge = pass_edge(mir, allocation, cfg.edge(pred), &new)
                .with_context(|| format!("from {} to {block}", pred.block))?;
            pending_at_end[pred.block].extend(before_edge);
            worklist.insert(pred.block);
        }
    }
    Ok(())
}

/// What the demands `after` an edge come to before it.
fn pass_edge(mir: &Mir, allocation: &Allocation, edge: EdgeId, after: &[Demand]) -> Result<Vec<Demand>> {
    let args: FxHashMap<VReg, VReg> =
        mir.transfers(edge).iter().map(|transfer| (transfer.param, transfer.arg)).collect();
    let renamed = after.iter().map(|&demand| match args.get(&demand.value) {
        Some(&arg) => Demand { value: arg, ..demand },
        None => demand,
    });
    let mut demands = Demands::new(mir, allocation, renamed);
    demands.pass_moves(allocation.moves_on_edge(edge))?;
    Ok(demands.into_list())
}

/// The demands at one point. Each `pass_` method takes them back past something.
struct Demands<'a> {
    mir: &'a Mir,
    allocation: &'a Allocation,
    values: FxHashMap<Location, SmallVec<[VReg; 2]>>,
}

impl<'a> Demands<'a> {
    fn new(mir: &'a Mir, allocation: &'a Allocation, list: impl IntoIterator<Item = Demand>) -> Self {
        let mut demands = Demands { mir, allocation, values: FxHashMap::default() };
        for Demand { place, value } in list {
            demands.add(place, value);
        }
        demands
    }

    fn into_list(self) -> Vec<Demand> {
        let mut list = Vec::with_capacity(self.values.len());
        for (place, values) in self.values {
            list.extend(values.into_iter().map(|value| Demand { place, value }));
        }
        list
    }

    fn add(&mut self, place: Location, value: VReg) {
        let values = self.values.entry(place).or_default();
        if !values.contains(&value) {
            values.push(value);
        }
    }

    /// Removes the demands on `place`, and returns their values.
    fn take(&mut self, place: Location) -> SmallVec<[VReg; 2]> {
        self.values.remove(&place).unwrap_or_default()
    }

    /// Passes a write to `place`, of `value` or of garbage.
    fn pass_write(&mut self, place: Location, value: Option<VReg>) -> Result<()> {
        for wanted in self.take(place) {
            ensure!(Some(wanted) == value, "{place} should hold {wanted}, but is overwritten");
        }
        Ok(())
    }

    fn may_be_in(&self, operand: &Operand, place: Location) -> bool {
        let in_register = match place {
            Location::Reg(reg) => {
                ALLOCATABLE.contains(reg) && reg.class() == self.mir.vregs[operand.vreg].class()
            }
            _ => false,
        };
        match operand.role {
            Role::FixedUse(fixed) | Role::FixedDef(fixed) => place == fixed,
            Role::Use { spillable: true, .. } => in_register || place.is_spill_slot(),
            Role::Use { spillable: false, .. } | Role::Def => in_register,
        }
    }

    fn pass_instruction(&mut self, inst: usize) -> Result<()> {
        let (mir, allocation) = (self.mir, self.allocation);
        let operands = mir.operands(inst).iter().zip(allocation.locations_of(mir, inst));
        let clobbers = mir.insts[inst].clobbers;
        let mut written = clobbers;
        for (operand, &place) in operands.clone() {
            ensure!(self.may_be_in(operand, place), "{operand:?} cannot be in {place}");
            if operand.role.defines() {
                self.pass_write(place, Some(operand.vreg))?;
                written |= place.registers();
            }
        }
        for reg in (clobbers | RegSet::of(&[CYCLE_SCRATCH, COPY_SCRATCH])).iter() {
            self.pass_write(Location::Reg(reg), None)?;
        }
        if let Kind::Call { .. } = mir.insts[inst].kind {
            let is_outgoing = |place: &Location| matches!(place, Location::Outgoing(_));
            ensure!(!self.values.keys().any(is_outgoing), "an argument outlives its call");
        }
        for (operand, &place) in operands {
            if let (Role::Use { late: true, .. }, Location::Reg(reg)) = (operand.role, place) {
                ensure!(!written.contains(reg), "{operand:?} is overwritten before it is read");
            }
            if !operand.role.defines() {
                self.add(place, operand.vreg);
            }
        }
        self.pass_moves(allocation.moves_before(inst))
    }

    fn pass_moves(&mut self, moves: &[Move]) -> Result<()> {
        for &step in moves.iter().rev() {
            match step {
                Move::Swap(..) => {
                    let [a, b] = step.locations();
                    let (in_a, in_b) = (self.take(a), self.take(b));
                    self.values.extend([(a, in_b), (b, in_a)]);
                }
                Move::Copy { width, from, to } => self.pass_copy(width, from, to)?,
            }
        }
        Ok(())
    }

    fn pass_copy(&mut self, width: Width, from: Location, to: Location) -> Result<()> {
        if let Location::Spill(slot) = to {
            self.check_store(slot, width)?;
        }
        for value in self.take(to) {
            let data = self.mir.vregs[value];
            ensure!(data.class() == width.class() && data.width <= width, "{value} is moved as {width:?}");
            if let Location::Constant(index) = from {
                let bits = |index: u32| self.mir.constants[index as usize];
                ensure!(
                    data.constant.map(bits) == Some(bits(index)),
                    "{to} should hold {value}, not a constant"
                );
            } else {
                self.add(from, value);
            }
        }
        Ok(())
    }

    /// Checks that a store to `slot` stays in the spill area, and damages no value in another slot. A value
    /// gets into a slot only by such a store, so loads need no check of their own.
    fn check_store(&self, slot: SpillSlot, width: Width) -> Result<()> {
        let (start, end) = (slot.offset, slot.offset + width.bytes());
        let place = Location::Spill(slot);
        ensure!(start.is_multiple_of(WORD), "{place} is not aligned");
        ensure!(end <= self.allocation.spill_bytes, "{place} is outside the spill area");
        for offset in (start.saturating_sub(Width::Ymm.bytes() - WORD)..end).step_by(WORD as usize) {
            let other = Location::Spill(SpillSlot { offset });
            let Some(values) = self.values.get(&other) else { continue };
            for &value in values {
                let is_apart = offset + self.mir.vregs[value].width.bytes() <= start;
                ensure!(other == place || is_apart, "{other} should hold {value}, but {place} overlaps it");
            }
        }
        Ok(())
    }
}
