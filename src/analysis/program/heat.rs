//! The order of functions that keeps the hot code of a program with a profile on few pages.
//!
//! Those that ran the most instructions for their size come first. Then come those that the profile does not know, and
//! last those that never ran. O(n log n).

use rayon::prelude::*;

use crate::analysis::executed_instructions;
use crate::ir::{FuncId, Function, Program};

/// Sorts `funcs`. Those that are equally hot keep their order.
pub fn order_by_heat(program: &Program, funcs: &mut [FuncId]) {
    let mut ranked: Vec<_> =
        funcs.par_iter().map(|&func| (func, heat(program.bodies[func].as_ref()))).collect();
    ranked.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    for (place, (func, _)) in funcs.iter_mut().zip(ranked) {
        *place = func;
    }
}

fn heat(body: Option<&Function>) -> f32 {
    const UNKNOWN: f32 = 0.0;
    const NEVER_RAN: f32 = -1.0;
    match body {
        None => UNKNOWN,
        Some(function) if function.never_ran() => NEVER_RAN,
        Some(function) => executed_instructions(function) / function.size() as f32,
    }
}
