//! The symbolic checker: proves that every use of an allocation finds the value that it names.
//!
//! It works backward, as in Rideau and Leroy, *Validating Register Allocation and Spilling*. A use
//! *demands* that a place hold a value. A move hands the demand to its source, an edge renames parameters
//! to arguments, and a branch has the demands of all its edges. Only the value's own definition meets a
//! demand: any other write to the place is an error, and so is a demand that reaches the entry.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Allocation, Move};
use crate::analysis::Cfg;
use crate::codegen::machine::asm::{Class, RegSet};
use crate::codegen::machine::convention::{ALLOCATABLE, COPY_SCRATCH, CYCLE_SCRATCH};
use crate::codegen::mir::{Kind, Location, Mir, Role, VReg};
use crate::ir::Block;

pub fn check(mir: &Mir, cfg: &Cfg, allocation: &Allocation) -> Result<()> {
    // For each block, every demand known at its start, and the demands at its end not yet followed.
    let mut known = vec![FxHashSet::default(); cfg.block_count()];
    let mut pending: Vec<Vec<(Location, VReg)>> = vec![vec![]; cfg.block_count()];
    let mut worklist: BTreeSet<Block> = cfg.blocks().collect();
    while let Some(block) = worklist.pop_last() {
        let mut demands = Demands::new(mir, std::mem::take(&mut pending[block.index()]));
        for inst in mir.block(block).rev() {
            demands
                .instruction(inst, allocation)
                .with_context(|| format!("at {:?} in {block}", mir.insts[inst].kind))?;
        }
        let new: Vec<_> =
            demands.into_pairs().filter(|&demand| known[block.index()].insert(demand)).collect();
        ensure!(block != Block::ENTRY || new.is_empty(), "nothing defines {:?}", new[0]);

        for &pred in cfg.preds(block).iter().filter(|_| !new.is_empty()) {
            let edge = cfg.edge(pred);
            let args: FxHashMap<_, _> =
                mir.transfers(edge).iter().map(|transfer| (transfer.param, transfer.arg)).collect();
            let renamed = new.iter().map(|&(place, vreg)| (place, args.get(&vreg).copied().unwrap_or(vreg)));
            let mut demands = Demands::new(mir, renamed);
            demands
                .moves(allocation.moves_on_edge(edge))
                .with_context(|| format!("from {} to {block}", pred.block))?;
            pending[pred.block.index()].extend(demands.into_pairs());
            worklist.insert(pred.block);
        }
    }
    Ok(())
}

struct Demands<'a> {
    mir: &'a Mir,
    values: FxHashMap<Location, SmallVec<[VReg; 2]>>,
}

impl<'a> Demands<'a> {
    fn new(mir: &'a Mir, pairs: impl IntoIterator<Item = (Location, VReg)>) -> Self {
        let mut demands = Demands { mir, values: FxHashMap::default() };
        pairs.into_iter().for_each(|(place, vreg)| demands.add(place, vreg));
        demands
    }

    fn into_pairs(self) -> impl Iterator<Item = (Location, VReg)> {
        self.values.into_iter().flat_map(|(place, values)| values.into_iter().map(move |vreg| (place, vreg)))
    }

    fn add(&mut self, place: Location, vreg: VReg) {
        let values = self.values.entry(place).or_default();
        if !values.contains(&vreg) {
            values.push(vreg);
        }
    }

    /// Passes a write to `place`, of `vreg` or of garbage.
    fn write(&mut self, place: Location, vreg: Option<VReg>) -> Result<()> {
        for wanted in self.values.remove(&place).unwrap_or_default() {
            ensure!(Some(wanted) == vreg, "{place:?} should hold {wanted}, but is overwritten");
        }
        Ok(())
    }

    fn instruction(&mut self, inst: usize, allocation: &Allocation) -> Result<()> {
        let (kind, clobbers) = (self.mir.insts[inst].kind, self.mir.insts[inst].clobbers);
        let operands =
            || self.mir.operands(inst).iter().zip(&allocation.locations[self.mir.operand_positions(inst)]);
        let mut written = clobbers;
        for (operand, &place) in operands() {
            let in_register = matches!(place, Location::Reg(reg)
                if ALLOCATABLE.contains(reg) && reg.class() == self.mir.vregs[operand.vreg].class);
            let allowed = match operand.role {
                Role::FixedUse(fixed) | Role::FixedDef(fixed) => place == fixed,
                Role::Use { spillable: true, .. } => in_register || matches!(place, Location::Spill(_)),
                Role::Use { .. } | Role::Def => in_register,
            };
            ensure!(allowed, "{operand:?} cannot be in {place:?}");
            if let Role::Def | Role::FixedDef(_) = operand.role {
                self.write(place, Some(operand.vreg))?;
                written |= if let Location::Reg(reg) = place { reg.into() } else { RegSet::EMPTY };
            }
        }
        let scratch = RegSet::of(&[CYCLE_SCRATCH, COPY_SCRATCH]);
        (clobbers | scratch).iter().try_for_each(|reg| self.write(Location::Reg(reg), None))?;
        if let Kind::Call { .. } = kind {
            ensure!(
                !self.values.keys().any(|place| matches!(place, Location::Outgoing(_))),
                "an argument outlives its call"
            );
        }
        for (operand, &place) in operands() {
            if let (Role::Use { late: true, .. }, Location::Reg(reg)) = (operand.role, place) {
                ensure!(!written.contains(reg), "{operand:?} is overwritten before it is read");
            }
            if let Role::Use { .. } | Role::FixedUse(_) = operand.role {
                self.add(place, operand.vreg);
            }
        }
        self.moves(allocation.moves_before(inst))
    }

    fn moves(&mut self, moves: &[Move]) -> Result<()> {
        for &step in moves.iter().rev() {
            match step {
                Move::Swap(a, b) => {
                    let [in_a, in_b] =
                        [a, b].map(|reg| self.values.remove(&Location::Reg(reg)).unwrap_or_default());
                    self.values.extend([(Location::Reg(a), in_b), (Location::Reg(b), in_a)]);
                }
                Move::Copy { class, from, to } => self.copy(class, from, to)?,
            }
        }
        Ok(())
    }

    fn copy(&mut self, class: Class, from: Location, to: Location) -> Result<()> {
        for vreg in self.values.remove(&to).unwrap_or_default() {
            let data = self.mir.vregs[vreg];
            ensure!(data.class == class, "{vreg} is moved as {class:?}");
            match from {
                Location::Constant(index) => {
                    let bits = |index: u32| self.mir.constants[index as usize];
                    ensure!(
                        data.constant.map(bits) == Some(bits(index)),
                        "{to:?} should hold {vreg}, not a constant"
                    );
                }
                _ => self.add(from, vreg),
            }
        }
        Ok(())
    }
}
