//! How often each function is entered in one run of the program: an estimate, which proves nothing.
//!
//! The outside and the indirect calls are taken to enter each exposed function once. Each direct call then
//! passes on its caller's count times its own frequency, callers first. Recursion adds nothing. Linear.

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};

use crate::analysis::{Cfg, Frequencies, Loops};
use crate::ir::{FuncId, Function, Op, Program, Value, Weight, WeightSource};

/// Keeps the counts of calls in many nested loops finite.
const MAX_COUNT: f32 = 1e18;

#[derive(Clone, Copy)]
pub struct DirectCall {
    pub inst: Value,
    pub callee: FuncId,
    /// How often it runs per call of the function that makes it.
    pub frequency: f32,
    /// How often it ran in training, if a profile has counts for that function.
    pub runs: Option<f32>,
}

/// The function's direct calls, in order.
pub fn direct_calls(function: &Function) -> Vec<DirectCall> {
    let mut calls = vec![];
    if !function.inventory().iter().any(|op| matches!(op, Op::Call(_))) {
        return calls;
    }
    let cfg = Cfg::new(function);
    let frequencies = Frequencies::new(function, &cfg, &Loops::new(&cfg));
    for (block, data) in function.blocks.iter() {
        for &inst in &data.insts {
            if let Op::Call(callee) = function.op(inst) {
                let frequency = frequencies.block(block);
                calls.push(DirectCall { inst, callee, frequency, runs: frequencies.runs(frequency) });
            }
        }
    }
    calls
}

/// The entry count of each function in `callees_first`. One that has a count from a better source than an
/// estimate keeps it, and passes that on.
pub fn entry_counts(
    program: &Program,
    callees_first: &[FuncId],
    calls: &PrimaryMap<FuncId, Vec<DirectCall>>,
    is_exposed: impl Fn(FuncId) -> bool,
) -> SecondaryMap<FuncId, Weight> {
    let mut counts = SecondaryMap::with_default(Weight::estimate(0.0));
    let mut settled = EntitySet::new();
    for &func in callees_first.iter().rev() {
        settled.insert(func);
        let Some(function) = &program.bodies[func] else { continue };
        if let Some(known) = function.entry_count
            && known.source > WeightSource::Estimate
        {
            counts[func] = known;
        } else if is_exposed(func) {
            counts[func].count += 1.0;
        }
        for call in calls[func].iter().filter(|call| !settled.contains(call.callee)) {
            let sum = counts[call.callee].count + counts[func].count * call.frequency;
            counts[call.callee].count = sum.min(MAX_COUNT);
        }
    }
    counts
}
