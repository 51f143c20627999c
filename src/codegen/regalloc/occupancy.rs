//! What each register of one class holds at each point.
//!
//! One pass over a span's points answers a question for all registers at once. A register holds one
//! thing at a time, so filling the table is linear in the size of the function.

use super::points::{Point, Span, write_point};
use crate::codegen::machine::asm::{Class, Reg, RegSet};
use crate::codegen::machine::convention::{ALLOCATABLE, CALLER_SAVED};
use crate::codegen::mir::Mir;

/// The number of a bundle or, while `assign` runs, of a part of one.
pub type Owner = u32;

pub struct Occupancy {
    /// Every register of the class.
    pub all: RegSet,
    /// The registers that cost nothing more to use: callee-saved ones only once they have been.
    pub open: RegSet,
    /// At each point, the registers that are clobbered.
    clobbered: Vec<RegSet>,
    /// At each point, the registers that are clobbered or held.
    busy: Vec<RegSet>,
    /// At each point, the registers whose owner may differ from the point before.
    changes: Vec<RegSet>,
    /// At each point, the owner of each register that is held.
    owners: Vec<[Owner; 16]>,
}

impl Occupancy {
    pub fn new(mir: &Mir, class: Class) -> Occupancy {
        let points = mir.insts.len() * 2;
        let mut clobbered = vec![RegSet::EMPTY; points];
        for (index, inst) in mir.insts.iter().enumerate() {
            clobbered[write_point(index) as usize] = inst.clobbers.in_class(class);
        }
        Occupancy {
            all: ALLOCATABLE.in_class(class),
            open: CALLER_SAVED.in_class(class),
            busy: clobbered.clone(),
            clobbered,
            changes: vec![RegSet::EMPTY; points + 1],
            owners: vec![[0; 16]; points],
        }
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

    pub fn owner(&self, reg: Reg, point: Point) -> Option<Owner> {
        self.held(point).contains(reg).then(|| self.owners[point as usize][usize::from(reg.number())])
    }

    /// The registers in `regs` that are held at `point`, with their owners.
    pub fn owners(&self, regs: RegSet, point: Point) -> impl Iterator<Item = (Reg, Owner)> {
        (self.held(point) & regs)
            .iter()
            .map(move |reg| (reg, self.owners[point as usize][usize::from(reg.number())]))
    }

    pub fn register_of(&self, owner: Owner, point: Point) -> Option<Reg> {
        self.owners(self.all, point).find(|&(_, other)| other == owner).map(|(reg, _)| reg)
    }

    /// The registers that are free throughout `spans`.
    pub fn free(&self, spans: &[Span]) -> RegSet {
        let mut free = self.all;
        for chunk in spans.iter().flat_map(|span| self.busy[span.indices()].chunks(64)) {
            free -= chunk.iter().fold(RegSet::EMPTY, |all, &busy| all | busy);
            if free.is_empty() {
                break;
            }
        }
        free
    }

    /// Reports each stretch for which a register has one owner, as that owner and the number of points.
    pub fn for_each_holding(&self, mut report: impl FnMut(Owner, u32)) {
        let mut since = [0; 16];
        for point in 1..=self.busy.len() as Point {
            for (reg, owner) in self.owners(self.changes(point), point - 1) {
                report(owner, point - since[usize::from(reg.number())]);
            }
            self.changes(point).iter().for_each(|reg| since[usize::from(reg.number())] = point);
        }
    }

    pub fn occupy(&mut self, reg: Reg, span: Span, owner: Owner) {
        self.open |= reg;
        self.busy[span.indices()].iter_mut().for_each(|busy| *busy |= reg);
        self.owners[span.indices()].iter_mut().for_each(|owners| owners[usize::from(reg.number())] = owner);
        self.note_change(reg, span);
    }

    pub fn release(&mut self, reg: Reg, span: Span) {
        self.busy[span.indices()].iter_mut().for_each(|busy| *busy -= reg);
        self.note_change(reg, span);
    }

    /// Releases `reg` wherever in `span` it is `owner` that holds it.
    pub fn release_from(&mut self, owner: Owner, reg: Reg, span: Span) {
        let mut start = span.start;
        for point in span.start..=span.end {
            if point == span.end || self.owner(reg, point) != Some(owner) {
                if start < point {
                    self.release(reg, Span { start, end: point });
                }
                start = point + 1;
            }
        }
    }

    fn note_change(&mut self, reg: Reg, span: Span) {
        self.changes[span.start as usize] |= reg;
        self.changes[span.end as usize] |= reg;
    }
}
