//! Placing the bundles that `assign` gave no register, heaviest first.
//!
//! Each first takes the regions of free registers that pay. Then each *run* of its other use points within
//! a block takes a register that is free across the run. A use that needs a register and finds none free
//! displaces the value whose next use is furthest away, until that use. An instruction may have any number
//! of operands, but few of them need a register, so this always succeeds.

use cranelift_entity::EntitySet;

use super::assign::Unassigned;
use super::bundles::Bundles;
use super::coalesce::BundleId;
use super::occupancy::Occupancy;
use super::points::{InstructionPoint, Point, Points, Span, instruction_span};
use super::region::RegionSplitter;
use super::spill_around_loops::LoopSpiller;
use super::use_points::{UsePoint, end_of, preferred_register};
use crate::codegen::machine::asm::{Reg, RegSet};
use crate::codegen::mir::VReg;

/// How many points apart two uses of a pre-spilled bundle may be, and yet share a run.
const MAX_PRE_SPILLED_GAP: Point = 32;

pub fn place_unassigned(points: &Points, bundles: &Bundles, occupancy: &mut Occupancy, all: &[Unassigned]) {
    if all.is_empty() {
        return;
    }
    let mut loop_spiller = LoopSpiller::new(points, bundles);
    let mut region_splitter = RegionSplitter::new(points, bundles);
    let mut spiller = Spiller { points, bundles, occupancy };
    for unassigned in all {
        loop_spiller.make_room(spiller.occupancy, unassigned);
        region_splitter.place(spiller.occupancy, unassigned);
        for &span in &unassigned.spans {
            for uses in bundles.uses_in(unassigned.bundle, span).chunk_by(|a, b| share_block(points, a, b)) {
                spiller.place_runs(unassigned.bundle, uses);
            }
        }
    }
}

pub fn place_pre_spilled(
    points: &Points,
    bundles: &Bundles,
    occupancy: &mut Occupancy,
    pre_spilled: &EntitySet<BundleId>,
) {
    let mut spiller = Spiller { points, bundles, occupancy };
    let are_near = |a: &UsePoint, b: &UsePoint| {
        b.span.start - a.span.start <= MAX_PRE_SPILLED_GAP && share_block(points, a, b)
    };
    for bundle in pre_spilled.iter() {
        for uses in bundles.uses(bundle).chunk_by(are_near) {
            spiller.place_runs(bundle, uses);
        }
    }
}

fn share_block(points: &Points, a: &UsePoint, b: &UsePoint) -> bool {
    points.block(a.span.start) == points.block(b.span.start)
}

struct Spiller<'a> {
    points: &'a Points<'a>,
    bundles: &'a Bundles,
    occupancy: &'a mut Occupancy,
}

impl Spiller<'_> {
    /// Places `uses`, which are all in one block.
    fn place_runs(&mut self, bundle: BundleId, mut uses: &[UsePoint]) {
        while !uses.is_empty() {
            let count = self.place_run(bundle, uses);
            uses = &uses[count..];
        }
    }

    /// Places the first of `uses` and as many more as one register can serve. Returns how many.
    fn place_run(&mut self, bundle: BundleId, uses: &[UsePoint]) -> usize {
        let first = &uses[0];
        let least = uses.iter().take_while(|use_point| use_point.starts_with(first)).count();
        let cannot_enter_register = first.span.start.is_writing() && !first.defines;
        if self.is_in_register(bundle, first.span.start) || cannot_enter_register {
            return least;
        }

        let (count, free) = self.longest_run(bundle, uses, least);
        let run = &uses[..count];
        if count == least && !run.iter().any(|use_point| use_point.needs_register) {
            // Loading the value for one instruction that can read memory gains nothing.
            return count;
        }
        let span = Span { start: first.span.start, end: end_of(run) };
        let register_like = |vreg: VReg, use_point: &UsePoint| {
            self.occupancy.register_of(self.bundles.of(vreg)?, use_point.span.start.other_half())
        };
        let reg = match preferred_register(free, run.iter(), register_like) {
            Some(reg) => reg,
            None => self.make_room(span),
        };
        self.occupancy.occupy(reg, span, bundle);
        count
    }

    fn is_in_register(&self, bundle: BundleId, point: Point) -> bool {
        self.occupancy.register_of(bundle, point).is_some()
    }

    /// How many of `uses` one free register can serve, from `least` up, and the registers that can.
    fn longest_run(&self, bundle: BundleId, uses: &[UsePoint], least: usize) -> (usize, RegSet) {
        let mut count = least;
        let mut end = end_of(&uses[..least]);
        let mut free =
            self.occupancy.free(&[Span { start: uses[0].span.start, end }]) & self.occupancy.paid_for;
        for next in &uses[least..] {
            let more = Span { start: end, end: next.span.end.max(end) };
            let still_free = free & self.occupancy.free(&[more]);
            let is_late_use = next.span.len() > 1;
            if still_free.is_empty()
                || is_late_use
                || (more.start..more.end).any(|point| self.is_in_register(bundle, point))
            {
                break;
            }
            count += 1;
            end = more.end;
            free = still_free;
        }
        // The run must not end among the operands of one instruction.
        while count > least && count < uses.len() && uses[count].starts_with(&uses[count - 1]) {
            count -= 1;
        }
        (count, free)
    }

    /// Frees a register for `span`, which lies within one instruction.
    fn make_room(&mut self, span: Span) -> Reg {
        let reg = self
            .longest_unneeded(self.occupancy.paid_for, span)
            .or_else(|| self.longest_unneeded(self.occupancy.all, span))
            .expect("some register is no operand");
        for point in span.start..span.end {
            let Some(holder) = self.occupancy.holder(reg, point) else { continue };
            let gap = self.gap(holder, point).expect("the register was chosen for its gap");
            let mut released = Span::at(point);
            while released.start > gap.start && self.occupancy.holds(holder, reg, released.start - 1) {
                released.start -= 1;
            }
            while released.end < gap.end && self.occupancy.holds(holder, reg, released.end) {
                released.end += 1;
            }
            self.occupancy.release(reg, released);
        }
        reg
    }

    /// The one of `regs` that its holders in `span` can do without for longest.
    fn longest_unneeded(&self, mut regs: RegSet, span: Span) -> Option<Reg> {
        for point in span.start..span.end {
            regs -= self.occupancy.clobbered(point);
        }
        let (_, reg) = regs.iter().filter_map(|reg| Some((self.unneeded_until(reg, span)?, reg))).max()?;
        Some(reg)
    }

    /// The point at which a holder of `reg` in `span` next needs it, or None if one needs it in `span`.
    fn unneeded_until(&self, reg: Reg, span: Span) -> Option<Point> {
        let mut until = Point::MAX;
        for point in span.start..span.end {
            if let Some(holder) = self.occupancy.holder(reg, point) {
                until = until.min(self.gap(holder, point)?.end);
            }
        }
        Some(until)
    }

    /// The span around `point`, within its block, for which `bundle` may be taken out of its register.
    ///
    /// That is from its previous use to its next. The block's label and exit are left out where possible, so
    /// that the store and the load stay in the block and do not spread to its edges.
    fn gap(&self, bundle: BundleId, point: Point) -> Option<Span> {
        let block = self.points.block(point);
        let whole = self.points.span(block);
        let insts = self.points.mir.block(block);
        let after_label = Point::reading(insts.start + 1);
        let exit = Point::reading(insts.end - 1);

        let uses = self.bundles.uses_in(bundle, whole);
        let (earlier, later) = uses.split_at(uses.partition_point(|use_point| use_point.span.start <= point));
        let start = match earlier.chunk_by(UsePoint::starts_with).next_back() {
            Some(previous) => end_of(previous).max(after_label),
            None => after_label,
        };
        if point < start {
            return self.gap_of_one_instruction(bundle, point.inst());
        }
        let end = match later.first() {
            _ if point >= exit => whole.end,
            Some(next) => next.span.start.min(exit),
            None => exit,
        };
        Some(Span { start, end })
    }

    /// The span of `inst`, if the instruction can take `bundle` from memory wherever it names it.
    fn gap_of_one_instruction(&self, bundle: BundleId, inst: usize) -> Option<Span> {
        let span = instruction_span(inst);
        if self.bundles.uses_in(bundle, span).iter().any(|use_point| use_point.needs_register) {
            return None;
        }
        Some(span)
    }
}
