//! Putting a set of simultaneous moves in an order that has the same effect. O(n log n).

use smallvec::{SmallVec, smallvec};

use crate::codegen::machine::asm::{Class, Reg};
use crate::codegen::machine::convention::CYCLE_SCRATCH;
use crate::codegen::mir::Location;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// Copies a value of this class. Either place may be `CYCLE_SCRATCH`, whatever the class.
    Copy { class: Class, from: Location, to: Location },
    /// Exchanges two general-purpose registers.
    Swap(Reg, Reg),
}

/// Orders `moves`, each `(from, to)` and no two different ones to the same place, and leaves it empty.
pub fn sequence(class: Class, moves: &mut Vec<(Location, Location)>, mut emit: impl FnMut(Move)) {
    moves.retain(|(from, to)| from != to);
    moves.sort_unstable_by_key(|&(_, to)| to);
    moves.dedup();
    // The move that overwrites the source of move `index`, and so must wait for it.
    let waiter = |index: usize| moves.binary_search_by_key(&moves[index].0, |&(_, to)| to).ok();
    let mut readers: SmallVec<[u32; 16]> = smallvec![0; moves.len()];
    (0..moves.len()).filter_map(waiter).for_each(|index| readers[index] += 1);

    const DONE: u32 = u32::MAX;
    let copy = |(from, to)| Move::Copy { class, from, to };
    for start in 0..moves.len() {
        let mut next = Some(start);
        while let Some(index) = next.filter(|&index| readers[index] == 0) {
            emit(copy(moves[index]));
            readers[index] = DONE;
            next = waiter(index).inspect(|&waiter| readers[waiter] -= 1);
        }
    }

    // What is left is disjoint cycles.
    for start in 0..moves.len() {
        let mut cycle: SmallVec<[(Location, Location); 8]> = SmallVec::new();
        let mut next = Some(start);
        while let Some(index) = next.filter(|&index| readers[index] != DONE) {
            cycle.push(moves[index]);
            readers[index] = DONE;
            next = waiter(index);
        }
        let Some((&(first_to_go, last_to_fill), rest)) = cycle.split_last() else { continue };
        let swap = |&step: &(Location, Location)| match step {
            (Location::Reg(from), Location::Reg(to)) if class == Class::Gpr => Some(Move::Swap(from, to)),
            _ => None,
        };
        if let Some(swaps) = rest.iter().map(swap).collect::<Option<SmallVec<[Move; 8]>>>() {
            swaps.into_iter().for_each(&mut emit);
        } else {
            emit(copy((first_to_go, Location::Reg(CYCLE_SCRATCH))));
            rest.iter().for_each(|&step| emit(copy(step)));
            emit(copy((Location::Reg(CYCLE_SCRATCH), last_to_fill)));
        }
    }
    moves.clear();
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn every_shuffle_of_five_places_comes_out_right() {
        let [a, b, c] = [Reg::RAX, Reg::RCX, Reg::RDX].map(Location::Reg);
        let places = [a, b, c, Location::Spill(0), Location::Spill(8)];
        for choice in 0..5usize.pow(5) {
            let wanted: Vec<_> =
                (0..5).map(|i| (places[choice / 5usize.pow(i as u32) % 5], places[i])).collect();
            let mut contents: HashMap<_, _> = places.iter().map(|&place| (place, place)).collect();
            sequence(Class::Gpr, &mut wanted.clone(), |step| match step {
                Move::Copy { from, to, .. } => _ = contents.insert(to, contents[&from]),
                Move::Swap(a, b) => {
                    let [a, b] = [a, b].map(Location::Reg);
                    contents.extend([(a, contents[&b]), (b, contents[&a])]);
                }
            });
            assert!(wanted.iter().all(|(from, to)| contents[to] == *from), "{wanted:?}");
        }
    }
}
