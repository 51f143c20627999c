//! Which accesses of a loop must be kept apart, and how the guard can tell that they are.
//!
//! A trip of the vector loop stands for several of the loop's own, and makes all their loads before any of their
//! stores. That is wrong only if, among those trips, a load should have seen a store, or two stores touch the same
//! byte. Streams with one stride keep their distance, so one comparison settles that for all trips:
//!
//! ```text
//! b[i] = a[i] * 2, for four 8-byte elements at a time       wrong only if 0 < b - a < 32
//! ```
//!
//! Any other stream must lie wholly apart from each one that is stored to.

use std::ops::Range;

use super::streams::{Member, Role, StreamId, Streams};
use crate::passes::vectorize::Obstacle;

/// The most comparisons of streams that a guard may make.
const MAX_CHECKS: usize = 16;

pub enum Check {
    /// The base of `stored` less that of `other` must not be in `unsafe_distances`.
    Distance { stored: StreamId, other: StreamId, unsafe_distances: Range<i64> },
    /// No byte that one touches on any trip may be one that the other does.
    Disjoint { stored: StreamId, other: StreamId },
}

/// What the guard must check, if each trip of the vector loop stands for `trips`.
pub fn checks(streams: &Streams, trips: i64) -> Result<Vec<Check>, Obstacle> {
    let mut checks = vec![];
    for (stored, stream) in streams.all.iter().filter(|(_, stream)| stream.has(Role::Store)) {
        if stream.has(Role::PreviousLoad) || conflicts_with_itself(&stream.members, stream.stride, trips) {
            return Err(Obstacle("a trip uses what an earlier one stored"));
        }
        for (other, other_stream) in streams.all.iter() {
            // Streams in different memories are compared too, since two imports may be one memory.
            let is_compared_already = other_stream.has(Role::Store) && other <= stored;
            if is_compared_already {
                continue;
            }
            if other_stream.stride != stream.stride || other_stream.has(Role::PreviousLoad) {
                checks.push(Check::Disjoint { stored, other });
            } else if let Some(unsafe_distances) =
                unsafe_distances(&stream.members, &other_stream.members, stream.stride, trips)
            {
                checks.push(Check::Distance { stored, other, unsafe_distances });
            }
        }
    }
    if checks.len() > MAX_CHECKS {
        return Err(Obstacle("too many of its arrays may overlap"));
    }
    Ok(checks)
}

/// By how many trips `other` may follow `store` and be harmed by the new order.
fn harmful_lags(store: Member, other: Member, trips: i64) -> Range<i64> {
    match other.role {
        Role::Store => 1 - trips..trips,
        _ if store.value < other.value => 0..trips,
        _ => 1..trips,
    }
}

/// The distances between their bases at which `other`, on one of the `lags` trips later, touches a byte of `store`.
fn meeting_distances(store: Member, other: Member, stride: i64, lags: Range<i64>) -> Range<i64> {
    let offset = other.distance - store.distance;
    let (first_travel, last_travel) = (lags.start * stride, (lags.end - 1) * stride);
    let (least, greatest) = (first_travel.min(last_travel), first_travel.max(last_travel));
    offset + least - store.bytes() + 1..offset + greatest + other.bytes()
}

fn conflicts_with_itself(members: &[Member], stride: i64, trips: i64) -> bool {
    for &store in members.iter().filter(|member| member.role == Role::Store) {
        for &other in members {
            for lag in harmful_lags(store, other, trips) {
                let is_the_store_itself = other.value == store.value && lag == 0;
                if !is_the_store_itself && meeting_distances(store, other, stride, lag..lag + 1).contains(&0)
                {
                    return true;
                }
            }
        }
    }
    false
}

/// A range that includes each value of `base of first - base of second` at which the new order does harm.
fn unsafe_distances(first: &[Member], second: &[Member], stride: i64, trips: i64) -> Option<Range<i64>> {
    let mut ranges = vec![];
    for &a in first {
        for &b in second {
            if a.role == Role::Store && !harmful_lags(a, b, trips).is_empty() {
                ranges.push(meeting_distances(a, b, stride, harmful_lags(a, b, trips)));
            } else if b.role == Role::Store && !harmful_lags(b, a, trips).is_empty() {
                let reversed = meeting_distances(b, a, stride, harmful_lags(b, a, trips));
                ranges.push(1 - reversed.end..1 - reversed.start);
            }
        }
    }
    ranges.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}
