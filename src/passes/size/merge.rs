//! Makes one function of those that are equal, when the aim is size.
//!
//! The first takes the direct calls of all. The others stay, as thunks where that is smaller, so references
//! that differed still do. Only the outside can compare references to functions, so in a module with objects, whose
//! vtables are full of equal methods, the first also takes the references that cannot get there.
//!
//! Each round is linear. Merging callees can make their callers equal, so there are a few.

use cranelift_entity::SecondaryMap;
use rayon::prelude::*;

use super::{outline, thunk};
use crate::analysis::Exposure;
use crate::ir::{FuncId, Init, Op, Program};
use crate::passes::Context;

const ROUNDS: usize = 5;

/// For each duplicate, the function that takes its place.
type Replacements = SecondaryMap<FuncId, Option<FuncId>>;

pub fn run(program: &mut Program, context: &Context) {
    if !context.merges {
        return;
    }
    let types = &program.module.types;
    let exposure = if types.has_aggregates() { Some(Exposure::new(program, types.keys())) } else { None };
    for _ in 0..ROUNDS {
        let calls = merge_bodies(program);
        let mut references = Replacements::new();
        if let Some(exposure) = &exposure {
            for (func, &original) in calls.iter() {
                if !exposure.is_exposed(program.module.funcs[func].ty) {
                    references[func] = original;
                }
            }
        }
        for init in program.module.inits_mut() {
            if let Some(original) = init.func().and_then(|func| references[func]) {
                *init = Init::Func(original);
            }
        }

        let redirected = |op| match op {
            Op::Call(callee) => calls[callee].map(Op::Call),
            Op::RefFunc(func) => references[func].map(Op::RefFunc),
            _ => None,
        };
        let is_replaced = |op| redirected(op).is_some();
        if !program.par_functions().any(|(_, function)| function.ops().any(is_replaced)) {
            break;
        }
        program.transform_functions(|_, _, function| {
            for value in function.values() {
                if let Some(op) = redirected(function.op(value)) {
                    function.set_op(value, op);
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
