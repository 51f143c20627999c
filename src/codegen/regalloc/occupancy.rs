//! What each register of one class holds at each point.
//!
//! One pass over a span's points answers a question for all registers at once. A register holds one
//! thing at a time, so filling the table is linear in the size of the function.

use std::marker::PhantomData;

use cranelift_entity::EntityRef;

use super::coalesce::BundleId;
use super::points::{InstructionPoint, Point, Points, Span};
use crate::codegen::machine::asm::{Class, PerReg, Reg, RegSet};
use crate::codegen::machine::convention::{ALLOCATABLE, CALLER_SAVED};

/// How many points a search for free registers takes in before it asks whether any are left.
const POINTS_PER_STEP: usize = 64;

/// Registers are held by bundles, except inside `assign`, where they are held by intervals.
pub struct Occupancy<Holder = BundleId> {
    /// Every register of the class.
    pub all: RegSet,
    /// The registers that cost nothing more to use: callee-saved ones only once they have been used.
    pub paid_for: RegSet,
    /// At each point, the registers that are clobbered.
    clobbered: Vec<RegSet>,
    /// At each point, the registers that are clobbered or held.
    busy: Vec<RegSet>,
    /// At each point, the registers whose holder may differ from the point before.
    changes: Vec<RegSet>,
    /// At each point, the index of the holder of each register that is held.
    holders: Vec<PerReg<u32>>,
    holder: PhantomData<Holder>,
}

impl<Holder: EntityRef> Occupancy<Holder> {
    pub fn new(points: &Points, class: Class) -> Self {
        let mut clobbered = vec![RegSet::EMPTY; points.count()];
        for (index, inst) in points.mir.insts.iter().enumerate() {
            clobbered[Point::writing(index) as usize] = inst.clobbers.in_class(class);
        }
        Occupancy {
            all: ALLOCATABLE.in_class(class),
            paid_for: CALLER_SAVED.in_class(class),
            busy: clobbered.clone(),
            clobbered,
            changes: vec![RegSet::EMPTY; points.count() + 1],
            holders: vec![PerReg::default(); points.count()],
            holder: PhantomData,
        }
    }

    /// The same table, in which each holder has become the bundle with the same index.
    pub fn into_bundles(self) -> Occupancy<BundleId> {
        let Occupancy { all, paid_for, clobbered, busy, changes, holders, holder: _ } = self;
        Occupancy { all, paid_for, clobbered, busy, changes, holders, holder: PhantomData }
    }

    pub fn clobbered(&self, point: Point) -> RegSet {
        self.clobbered[point as usize]
    }

    pub fn held(&self, point: Point) -> RegSet {
        self.busy[point as usize] - self.clobbered(point)
    }

    pub fn changes(&self, point: Point) -> RegSet {
        self.changes[point as usize]
    }

    pub fn holder(&self, reg: Reg, point: Point) -> Option<Holder> {
        if !self.held(point).contains(reg) {
            return None;
        }
        Some(self.recorded_holder(reg, point))
    }

    pub fn holds(&self, holder: Holder, reg: Reg, point: Point) -> bool {
        self.holder(reg, point) == Some(holder)
    }

    /// The registers in `regs` that are held at `point`, with their holders.
    pub fn holders(&self, regs: RegSet, point: Point) -> impl Iterator<Item = (Reg, Holder)> {
        (self.held(point) & regs).iter().map(move |reg| (reg, self.recorded_holder(reg, point)))
    }

    pub fn register_of(&self, holder: Holder, point: Point) -> Option<Reg> {
        let recorded = self.holders[point as usize].agreeing(&PerReg::all(holder.index() as u32));
        (self.held(point) & recorded).iter().next()
    }

    /// The registers that have one holder at both points.
    pub fn held_alike(&self, a: Point, b: Point) -> RegSet {
        self.held(a) & self.held(b) & self.holders[a as usize].agreeing(&self.holders[b as usize])
    }

    /// The registers that are free throughout `spans`.
    #[inline]
    pub fn free(&self, spans: &[Span]) -> RegSet {
        let mut free = self.all;
        for span in spans {
            for step in self.busy[span.indices()].chunks(POINTS_PER_STEP) {
                for &busy in step {
                    free -= busy;
                }
                if free.is_empty() {
                    return free;
                }
            }
        }
        free
    }

    /// Whether any register may change hands at a point of `span`.
    pub fn has_changes(&self, span: Span) -> bool {
        self.changes[span.indices()].iter().any(|changes| !changes.is_empty())
    }

    /// Reports each span for which a register has one holder, in the order of their ends.
    pub fn for_each_holding(&self, mut report: impl FnMut(Holder, Reg, Span)) {
        let mut since = PerReg::<Point>::default();
        for point in 1..=self.busy.len() as Point {
            for (reg, holder) in self.holders(self.changes(point), point - 1) {
                report(holder, reg, Span { start: since[reg], end: point });
            }
            for reg in self.changes(point).iter() {
                since[reg] = point;
            }
        }
    }

    pub fn occupy(&mut self, reg: Reg, span: Span, holder: Holder) {
        self.paid_for |= reg;
        for busy in &mut self.busy[span.indices()] {
            *busy |= reg;
        }
        for holders in &mut self.holders[span.indices()] {
            holders[reg] = holder.index() as u32;
        }
        self.note_change(reg, span);
    }

    pub fn release(&mut self, reg: Reg, span: Span) {
        for busy in &mut self.busy[span.indices()] {
            *busy -= reg;
        }
        self.note_change(reg, span);
    }

    /// Releases `reg` at those points of `span` where `holder` holds it.
    pub fn release_from(&mut self, holder: Holder, reg: Reg, span: Span) {
        let mut start = span.start;
        for point in span.start..=span.end {
            if point == span.end || !self.holds(holder, reg, point) {
                if start < point {
                    self.release(reg, Span { start, end: point });
                }
                start = point + 1;
            }
        }
    }

    /// Means nothing unless `reg` is held at `point`.
    fn recorded_holder(&self, reg: Reg, point: Point) -> Holder {
        Holder::new(self.holders[point as usize][reg] as usize)
    }

    fn note_change(&mut self, reg: Reg, span: Span) {
        self.changes[span.start as usize] |= reg;
        self.changes[span.end as usize] |= reg;
    }
}
