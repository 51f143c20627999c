//! Whether accesses may change places, as packing makes them.
//!
//! A vector access happens where the last of its scalar ones did, so the others move down. Each store and access
//! that this puts in the opposite order must be apart. With one base, their offsets decide that. With two, a guard
//! can decide it at run time.

use std::ops::Range;

use super::accesses::{Base, Located};
use crate::ir::Value;

/// An access, and the indices in its block between which it may now happen. A load that other code still needs
/// happens at both ends.
#[derive(Clone, Copy)]
pub struct Moved {
    pub access: Located,
    pub from: usize,
    pub to: usize,
}

/// `first - second` must not be in `unsafe_distances`.
#[derive(Clone)]
pub struct Check {
    pub first: Base,
    pub second: Base,
    pub unsafe_distances: Range<i64>,
}

/// Adds to `checks` what makes the moves of `accesses` harmless, and says whether anything can. The guard can
/// compare only the bases that `is_available` accepts.
pub fn require_apart(
    accesses: &[Moved],
    checks: &mut Vec<Check>,
    is_available: impl Fn(Value) -> bool,
) -> bool {
    for (index, earlier) in accesses.iter().enumerate() {
        for later in accesses[index + 1..].iter().take_while(|later| later.from <= earlier.to) {
            let (a, b) = (earlier.access, later.access);
            // A later load is still made in its old place, and a later store only in its new one.
            let passes = if b.is_store { earlier.to > later.to } else { earlier.to > later.from };
            if !passes || !(a.is_store || b.is_store) || a.base.memory != b.base.memory {
                continue;
            }
            if a.base == b.base {
                if a.meeting_distances(b).contains(&0) {
                    return false;
                }
            } else if a.base.value.into_iter().chain(b.base.value).all(&is_available) {
                add_check(checks, a, b);
            } else {
                return false;
            }
        }
    }
    checks.iter().all(|check| check.unsafe_distances.end - check.unsafe_distances.start < i64::from(i32::MAX))
}

fn add_check(checks: &mut Vec<Check>, a: Located, b: Located) {
    let (first, second) = if a.base < b.base { (a, b) } else { (b, a) };
    let distances = first.meeting_distances(second);
    match checks.iter_mut().find(|check| check.first == first.base && check.second == second.base) {
        Some(Check { unsafe_distances: known, .. }) => {
            *known = known.start.min(distances.start)..known.end.max(distances.end);
        }
        None => checks.push(Check { first: first.base, second: second.base, unsafe_distances: distances }),
    }
}
