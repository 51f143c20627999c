//! Putting a set of simultaneous assignments in an order that has the same effect. O(n log n).
//!
//! An assignment is made once nothing else reads its destination. Those that are left then form cycles:
//! `a = b; b = a` becomes a swap, or `scratch = a; a = b; b = scratch`.

use smallvec::{SmallVec, smallvec};

use crate::codegen::machine::asm::{Reg, Width};
use crate::codegen::machine::convention::CYCLE_SCRATCH;
use crate::codegen::mir::Location;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// Copies a value of this width. Either place may be `CYCLE_SCRATCH`, whatever the value's class.
    Copy { width: Width, from: Location, to: Location },
    /// Exchanges two general-purpose registers.
    Swap(Reg, Reg),
}

impl Move {
    pub fn locations(self) -> [Location; 2] {
        match self {
            Move::Copy { from, to, .. } => [from, to],
            Move::Swap(a, b) => [Location::Reg(a), Location::Reg(b)],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub width: Width,
    pub from: Location,
    pub to: Location,
}

impl Assignment {
    fn as_copy(self) -> Move {
        Move::Copy { width: self.width, from: self.from, to: self.to }
    }

    fn as_swap(self) -> Option<Move> {
        match (self.width, self.from, self.to) {
            (Width::Word, Location::Reg(from), Location::Reg(to)) => Some(Move::Swap(from, to)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Progress {
    /// How many assignments still have to read this one's destination.
    readers: u32,
    is_done: bool,
}

/// Orders `assignments`, of which no two different ones have the same destination, and leaves it empty.
pub fn sequence(assignments: &mut Vec<Assignment>, mut emit: impl FnMut(Move)) {
    assignments.retain(|assignment| assignment.from != assignment.to);
    assignments.sort_unstable_by_key(|assignment| assignment.to);
    assignments.dedup();
    let mut progress: SmallVec<[Progress; 16]> = smallvec![Progress::default(); assignments.len()];
    for index in 0..assignments.len() {
        if let Some(waiting) = overwriter(assignments, index) {
            progress[waiting].readers += 1;
        }
    }

    for start in 0..assignments.len() {
        let mut index = start;
        while !progress[index].is_done && progress[index].readers == 0 {
            emit(assignments[index].as_copy());
            progress[index].is_done = true;
            let Some(waiting) = overwriter(assignments, index) else { break };
            progress[waiting].readers -= 1;
            index = waiting;
        }
    }

    for start in 0..assignments.len() {
        let mut cycle: SmallVec<[Assignment; 8]> = SmallVec::new();
        let mut index = start;
        while !progress[index].is_done {
            cycle.push(assignments[index]);
            progress[index].is_done = true;
            index = overwriter(assignments, index).expect("only cycles are left");
        }
        rotate(&cycle, &mut emit);
    }
    assignments.clear();
}

/// The assignment that overwrites the source of the one at `index`, and so must wait for it.
fn overwriter(sorted: &[Assignment], index: usize) -> Option<usize> {
    sorted.binary_search_by_key(&sorted[index].from, |assignment| assignment.to).ok()
}

/// Makes a cycle of assignments, in which each one overwrites the source of the one before it.
fn rotate(cycle: &[Assignment], emit: &mut impl FnMut(Move)) {
    let Some((last, others)) = cycle.split_last() else { return };
    let swaps: Option<SmallVec<[Move; 8]>> = others.iter().map(|other| other.as_swap()).collect();
    if let Some(swaps) = swaps {
        for swap in swaps {
            emit(swap);
        }
        return;
    }
    let scratch = Location::Reg(CYCLE_SCRATCH);
    emit(Move::Copy { width: last.width, from: last.from, to: scratch });
    for other in others {
        emit(other.as_copy());
    }
    emit(Move::Copy { width: last.width, from: scratch, to: last.to });
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::codegen::mir::SpillSlot;

    #[test]
    fn every_shuffle_of_five_places_comes_out_right() {
        let [a, b, c] = [Reg::RAX, Reg::RCX, Reg::RDX].map(Location::Reg);
        let [d, e] = [0, 8].map(|offset| Location::Spill(SpillSlot { offset }));
        let places = [a, b, c, d, e];
        for choice in 0..5usize.pow(5) {
            let mut wanted = vec![];
            for (digit, to) in (0..).zip(places) {
                wanted.push(Assignment {
                    width: Width::Word,
                    from: places[choice / 5usize.pow(digit) % 5],
                    to,
                });
            }
            let mut contents: HashMap<_, _> = places.iter().map(|&place| (place, place)).collect();
            sequence(&mut wanted.clone(), |step| {
                let [from, to] = step.locations();
                let overwritten = contents.insert(to, contents[&from]);
                if let Move::Swap(..) = step {
                    contents.insert(from, overwritten.unwrap());
                }
            });
            assert!(wanted.iter().all(|Assignment { from, to, .. }| contents[to] == *from), "{wanted:?}");
        }
    }
}
