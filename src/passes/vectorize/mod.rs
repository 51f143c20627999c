//! The vectorizer: does the work of several trips of a loop, or of several stores, with one AVX2 instruction.
//!
//! | File | Job |
//! |---|---|
//! | `loops` | Puts a guard and a vector loop in front of a counted loop |
//! | `straight_line` | Turns a run of stores to adjacent addresses into one store |
//! | `graph` | Finds which scalar values can share a vector, for both of those |
//! | `widen`, `vectors`, `divide` | Write the vector code for such a graph |
//! | `cost` | Says whether that code is worth having |
//!
//! Each lane computes exactly what the scalar code did, from the same operands in the same order. A sum of
//! floats is never reordered, and a product is never fused with a sum. The headers of `loops` and
//! `straight_line` say why memory and traps stay the same. Each loop and each run costs a bounded number of
//! steps.

mod cost;
mod divide;
mod graph;
mod loops;
mod straight_line;
mod vectors;
mod widen;

pub use self::straight_line::works_on_lanes;
use super::local::{dead_code, simplify, tidy};
use super::{Context, Output, Remark};
use crate::analysis::AfterTrap;
use crate::ir::{Inlinings, Position, Program, par_bodies};

/// Why some code stays scalar, in words that can follow "because".
#[derive(Clone, Copy, Debug)]
struct Obstacle(&'static str);

pub fn run(program: &mut Program, context: &Context) {
    if context.output != Output::MachineCode || context.for_size {
        return;
    }
    let after_trap = AfterTrap::of(program);
    let Program { module, bodies, inlinings, .. } = program;
    par_bodies(bodies, |id, function| {
        let report = |position, outcome| context.note(module, id, || remark(inlinings, position, outcome));
        if loops::vectorize(module, function, report) {
            // The guards are written naively, and much of them folds.
            simplify::run(module, function);
            dead_code::run(module, function);
            tidy::run(module, function);
        }
        if after_trap == AfterTrap::Lost {
            let groups = straight_line::pack(module, function);
            if groups > 0 {
                context.note(module, id, || Remark::Packed { groups });
                dead_code::run(module, function);
                tidy::run(module, function);
            }
        }
    });
}

/// What became of the loop at `position`: how many elements it now handles at a time, or why it stays as it was.
fn remark(inlinings: &Inlinings, position: Position, outcome: Result<u32, Obstacle>) -> Remark {
    let offset = inlinings.offsets(position).first().copied().unwrap_or_default();
    match outcome {
        Ok(elements) => Remark::Vectorized { offset, elements },
        Err(Obstacle(obstacle)) => Remark::NotVectorized { offset, obstacle },
    }
}
