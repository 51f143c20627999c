//! Placing what `assign` left over, heaviest first.
//!
//! Each leftover first takes the regions of free registers that pay. Then each run of its other mentions
//! within a block takes a register that is free across the run. A mention that needs a register and
//! finds none free displaces the value whose next mention is furthest away, until that mention. Any number of
//! values may be mentioned at one instruction, but few of them need a register, so this always succeeds.

use super::assign::{Leftover, favourite};
use super::bundles::{Bundles, Hint, Mention};
use super::occupancy::{Occupancy, Owner};
use super::points::{Point, Points, Span, is_write_point};
use super::region;
use super::spill_around_loops::Vacater;
use crate::codegen::machine::asm::{Reg, RegSet};

/// How many points apart two mentions of a banished bundle may be, and yet share a run.
const MAX_BANISHED_GAP: Point = 32;

pub fn place_leftovers(
    points: &Points,
    bundles: &Bundles,
    occupancy: &mut Occupancy,
    leftovers: Vec<Leftover>,
    banished: &[bool],
) {
    let mut spiller = Spiller { points, bundles, occupancy };
    let (mut ends, mut vacater) = (region::Ends::new(), None);
    let share_block = |a: &Mention, b: &Mention| points.block(a.span.start) == points.block(b.span.start);
    for leftover @ Leftover { bundle, spans, .. } in &leftovers {
        vacater.get_or_insert_with(|| Vacater::new(points, bundles)).make_room(spiller.occupancy, leftover);
        region::grow(points, bundles, spiller.occupancy, leftover, &mut ends);
        for mentions in
            spans.iter().flat_map(|&span| bundles.mentions_in(*bundle, span).chunk_by(share_block))
        {
            spiller.place_runs(*bundle, mentions);
        }
    }
    let are_near =
        |a: &Mention, b: &Mention| b.span.start - a.span.start <= MAX_BANISHED_GAP && share_block(a, b);
    for (bundle, _) in (0..).zip(banished).filter(|(_, is_banished)| **is_banished) {
        bundles.mentions(bundle).chunk_by(are_near).for_each(|mentions| spiller.place_runs(bundle, mentions));
    }
}

struct Spiller<'a> {
    points: &'a Points<'a>,
    bundles: &'a Bundles,
    occupancy: &'a mut Occupancy,
}

impl Spiller<'_> {
    /// Places `mentions`, which are all in one block.
    fn place_runs(&mut self, bundle: Owner, mut mentions: &[Mention]) {
        while !mentions.is_empty() {
            mentions = &mentions[self.place_run(bundle, mentions)..];
        }
    }

    /// Places the first of `mentions` and as many more as one register can serve. Returns how many.
    fn place_run(&mut self, bundle: Owner, mentions: &[Mention]) -> usize {
        let first = mentions[0];
        // Operands of one instruction share their place.
        let mut count = mentions.iter().take_while(|mention| mention.span.start == first.span.start).count();
        let mut span = Span {
            end: mentions[..count].iter().fold(0, |end, mention| mention.span.end.max(end)),
            ..first.span
        };
        let needs_register = mentions[..count].iter().any(|mention| mention.needs_register);
        let is_placed = |point| self.occupancy.register_of(bundle, point).is_some();
        if is_placed(span.start) || is_write_point(span.start) && !first.defines {
            return count;
        }

        let (mut free, alone) = (self.occupancy.free(&[span]) & self.occupancy.open, count);
        for next in &mentions[count..] {
            let more = Span { start: span.end, end: next.span.end.max(span.end) };
            let still_free = free & self.occupancy.free(&[more]);
            if still_free.is_empty() || next.span.len() > 1 || (more.start..more.end).any(is_placed) {
                break;
            }
            (free, span.end, count) = (still_free, more.end, count + 1);
        }
        // The run must not end among the operands of one instruction.
        while count > alone
            && mentions.get(count).is_some_and(|next| next.span.start == mentions[count - 1].span.start)
        {
            count -= 1;
            span.end = mentions[..count].iter().fold(0, |end, mention| mention.span.end.max(end));
        }
        if needs_register || count > alone {
            let resolve = |mention: &Mention, hint| match hint {
                Hint::Reg(reg) => Some(reg),
                Hint::Like(vreg) => {
                    self.occupancy.register_of(self.bundles.of(vreg)?, mention.span.start ^ 1)
                }
            };
            let reg =
                favourite(free, mentions[..count].iter(), resolve).unwrap_or_else(|| self.make_room(span));
            self.occupancy.occupy(reg, span, bundle);
        }
        count
    }

    /// Frees a register for `span`, which lies within one instruction.
    fn make_room(&mut self, span: Span) -> Reg {
        let points = span.start..span.end;
        let occupancy = &*self.occupancy;
        let holders =
            |reg| (span.start..span.end).filter_map(move |point| Some((point, occupancy.owner(reg, point)?)));
        // How far the register would stay free, unless the instruction itself needs it.
        let reach = |reg| {
            holders(reg)
                .try_fold(Point::MAX, |reach, (point, owner)| Some(reach.min(self.gap(owner, point)?.end)))
        };
        let clobbered =
            points.clone().fold(RegSet::EMPTY, |all, point| all | self.occupancy.clobbered(point));
        let best = |regs: RegSet| (regs - clobbered).iter().filter_map(|reg| Some((reach(reg)?, reg))).max();
        let (_, reg) =
            best(self.occupancy.open).or(best(self.occupancy.all)).expect("some register is no operand");

        for point in points {
            let Some(owner) = self.occupancy.owner(reg, point) else { continue };
            let gap = self.gap(owner, point).expect("the register was chosen for its gap");
            let holds = |point: &Point| self.occupancy.owner(reg, *point) == Some(owner);
            let start = (gap.start..point).rev().take_while(holds).last().unwrap_or(point);
            let end = (point..gap.end).take_while(holds).last().unwrap_or(point) + 1;
            self.occupancy.release(reg, Span { start, end });
        }
        reg
    }

    /// The stretch around `point` that has no mention of `bundle` and, where it can, neither end of the block.
    /// If it is mentioned at `point`, that is only this instruction, provided that memory will do there.
    fn gap(&self, bundle: Owner, point: Point) -> Option<Span> {
        let block = self.points.span(self.points.block(point));
        let mentions = self.bundles.mentions_in(bundle, block);
        let (before, after) =
            mentions.split_at(mentions.partition_point(|mention| mention.span.start <= point));
        let last = before
            .iter()
            .rev()
            .take_while(|mention| mention.span.start == before[before.len() - 1].span.start);
        let start = last.map(|mention| mention.span.end).fold(block.start + 2, Point::max);
        let terminator = block.end - 2;
        let end = after.first().map_or(terminator, |next| next.span.start.min(terminator));
        if start <= point {
            return Some(Span { start, end: if point < terminator { end } else { block.end } });
        }
        let instruction = Span { start: point & !1, end: (point | 1) + 1 };
        let here = self.bundles.mentions_in(bundle, instruction);
        here.iter().all(|mention| !mention.needs_register).then_some(instruction)
    }
}
