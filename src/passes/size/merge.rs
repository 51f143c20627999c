//! Makes one function of those that are equal, when the aim is size.
//!
//! The first takes the direct calls of all. The others stay, as thunks where that is smaller, so references
//! that differed still do. Each round is linear. Merging callees can make their callers equal, so there are
//! a few.

use cranelift_entity::SecondaryMap;
use rayon::prelude::*;

use super::{outline, thunk};
use crate::ir::{FuncId, Op, Program};
use crate::passes::Context;

const ROUNDS: usize = 5;

/// For each duplicate, the function that takes its calls.
type Replacements = SecondaryMap<FuncId, Option<FuncId>>;

pub fn run(program: &mut Program, context: &Context) {
    if !context.for_size {
        return;
    }
    for _ in 0..ROUNDS {
        let replacements = merge_bodies(program);
        let is_replaced = |op| redirected(op, &replacements).is_some();
        if !program.par_functions().any(|(_, function)| function.ops().any(is_replaced)) {
            break;
        }
        program.transform_functions(|_, _, function| {
            for value in function.values() {
                if let Some(call) = redirected(function.op(value), &replacements) {
                    function.set_op(value, call);
                }
            }
        });
    }
}

fn merge_bodies(program: &mut Program) -> Replacements {
    let mut replacements = Replacements::new();
    for class in outline::classes(program, |outline| (outline.words, outline.constants)) {
        let (original, duplicates) = (class[0], &class[1..]);
        let thunks_pay = thunk::saves_bytes(program, &class, duplicates.len(), 0);
        for &duplicate in duplicates {
            replacements[duplicate] = Some(original);
            if thunks_pay {
                thunk::replace_body(program, duplicate, original, &[]);
            }
        }
    }
    replacements
}

/// What `op` becomes, if it calls a duplicate.
fn redirected(op: Op, replacements: &Replacements) -> Option<Op> {
    let Op::Call(callee) = op else { return None };
    replacements[callee].map(Op::Call)
}
