//! Tail duplication: which blocks are copied in place of a jump to them.

use crate::analysis::Frequencies;
use crate::codegen::mir::{Kind, Mir};
use crate::ir::Block;

const MAX_DISPATCH_INSTS: usize = 14;
const MAX_TAIL_INSTS: usize = 5;
/// How often a jump must run, per call of its function, to be worth a copy of a short tail.
const MIN_FREQUENCY: f32 = 0.25;
/// The same in all of training, where there is a profile.
const MIN_RUNS: f32 = 10_000.0;

/// Whether a jump of this `frequency` is worth a copy of a short tail.
pub fn repays_a_copy(frequencies: &Frequencies, frequency: f32) -> bool {
    match frequencies.runs(frequency) {
        Some(runs) => runs >= MIN_RUNS,
        None => frequency >= MIN_FREQUENCY,
    }
}

/// Whether `block` is short and ends in a switch. Every jump to it becomes a copy, which gets a history of
/// its own in the branch predictor. That is what an interpreter's dispatch needs.
pub fn is_dispatch(mir: &Mir, block: Block) -> bool {
    matches!(mir.terminator(block), Kind::Switch { .. }) && mir.block(block).len() <= MAX_DISPATCH_INSTS
}

/// Whether `block` is very short and ends in a branch or a return. A copy of it only saves the jump.
pub fn is_short_tail(mir: &Mir, block: Block) -> bool {
    matches!(mir.terminator(block), Kind::Branch(_) | Kind::Return)
        && mir.block(block).len() <= MAX_TAIL_INSTS
        && !mir.calls(block)
}
