//! The section of branch hints.

use wasm_encoder::BranchHints;

use crate::encode::body::Body;
use crate::encode::context::Context;

/// The hints of `bodies`, which are in the order of their indices, unless there are none.
pub fn section(context: &Context, bodies: &[Body]) -> Option<BranchHints> {
    let first_defined = context.module.funcs.len() - bodies.len();
    let mut section = BranchHints::new();
    for (index, body) in (first_defined as u32..).zip(bodies) {
        if !body.hints.is_empty() {
            section.function_hints(index, body.hints.iter().copied());
        }
    }
    if section.is_empty() { None } else { Some(section) }
}
