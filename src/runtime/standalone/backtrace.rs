//! Printing a backtrace in a screen or so, however deep the stack is.
//!
//! ```text
//!     0: leaf at 0x4f
//!     1: down at 0x62 (500 frames)
//!     501: ping at 0x70
//!     502: pong at 0x77
//!     ... the last 2 frames repeat 99 more times
//!     701: main at 0x85
//! ```

use super::console::report;
use crate::runtime::sites::{Call, SiteTable};

/// How many lines go to the innermost frames, and how many of the outermost follow whatever is left out.
const INNER_LINES: usize = 40;
const OUTER_FRAMES: usize = 10;

/// The most frames in a cycle of recursion that is noticed, and how far ahead the search looks.
const MAX_CYCLE: usize = 24;
const LOOKAHEAD: usize = 3 * MAX_CYCLE;

/// Prints `calls`, which start with the innermost.
pub fn print(table: SiteTable, mut calls: impl Iterator<Item = Call> + Clone) {
    let print_frame = |depth: usize, call| report(format_args!("    {depth}: {}", table.display(call)));
    let (mut depth, mut lines) = (0, 0);
    while lines < INNER_LINES {
        let Some(first) = calls.clone().next() else { return };
        let mut buffer = [first; LOOKAHEAD];
        let cycle = leading_cycle(fill(&mut buffer, calls.clone()));
        let count = skip_repeats(&mut calls, cycle);
        if cycle.len() == 1 && count > 1 {
            report(format_args!("    {depth}: {} ({count} frames)", table.display(first)));
        } else {
            for (index, &call) in cycle.iter().enumerate() {
                print_frame(depth + index, call);
            }
            if count > 1 {
                report(format_args!(
                    "    ... the last {} frames repeat {} more times",
                    cycle.len(),
                    count - 1
                ));
            }
        }
        depth += cycle.len() * count;
        lines += cycle.len();
    }

    let mut left_out = calls.clone().count().saturating_sub(OUTER_FRAMES);
    if left_out > 1 {
        report(format_args!("    ... {left_out} more frames"));
    } else {
        left_out = 0;
    }
    for (index, call) in calls.enumerate() {
        if index >= left_out {
            print_frame(depth + index, call);
        }
    }
}

/// As many of `calls` as there are and `buffer` holds.
fn fill(buffer: &mut [Call], calls: impl Iterator<Item = Call>) -> &[Call] {
    let mut len = 0;
    for (slot, call) in buffer.iter_mut().zip(calls) {
        *slot = call;
        len += 1;
    }
    &buffer[..len]
}

/// The start of `calls` whose repeats cover the most of them, or else the first alone.
///
/// `a a b a a b a a b c` => `a a b`
fn leading_cycle(calls: &[Call]) -> &[Call] {
    let (mut best, mut most_covered) = (1, 0);
    for len in 1..=MAX_CYCLE.min(calls.len()) {
        let repeated = calls.iter().zip(&calls[len..]).take_while(|(a, b)| a == b).count();
        // To say that several frames come once more would save too little.
        let is_worth_it = len == 1 || repeated >= 2 * len;
        if is_worth_it && len + repeated > most_covered {
            (best, most_covered) = (len, len + repeated);
        }
    }
    &calls[..best]
}

/// Takes whole repeats of `cycle` from the start of `calls`, and returns how many.
fn skip_repeats(calls: &mut (impl Iterator<Item = Call> + Clone), cycle: &[Call]) -> usize {
    let mut count = 0;
    let mut ahead = calls.clone();
    while cycle.iter().all(|&call| ahead.next() == Some(call)) {
        calls.clone_from(&ahead);
        count += 1;
    }
    count
}
