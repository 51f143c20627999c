//! Which instruction may be put off until after another.
//!
//! The model of effects answers that for any output. In WebAssembly a little more is allowed, because every access
//! checks its operand whatever is known of it, and all checks for null trap alike.

use crate::analysis::references::uncast;
use crate::encode::prepare::references::only_excludes_null;
use crate::ir::{Function, Gc, Module, Op, State, Value};

pub fn may_sink_past(module: &Module, function: &Function, first: Value, later: Value) -> bool {
    let (first_op, later_op) = (function.op(first), function.op(later));
    if first_op.commutes_with(later_op, module) || is_inert(first_op) || is_inert(later_op) {
        return true;
    }
    let (a, b) = (first_op.effects_in(module), later_op.effects_in(module));
    if b.writes != State::Nothing || a.writes != State::Nothing && b.reads != State::Nothing {
        return false;
    }
    if a.writes == State::Nothing && !a.may_trap
        || only_checks_for_null(first_op) && only_checks_for_null(later_op)
    {
        return true;
    }
    if b.may_trap || matches!(later_op, Op::Gc(Gc::ArrayNew(_))) {
        return false;
    }
    // The later one relies on something about its operand, which the first must not be the one to check.
    let Some(&operand) = function.args(later).first() else { return false };
    function.args(first).iter().all(|&arg| uncast(function, arg) != uncast(function, operand))
}

/// Whether `op`, although it is pinned, reads nothing and cannot fail anywhere.
fn is_inert(op: Op) -> bool {
    matches!(op, Op::Gc(Gc::StructNew(_) | Gc::ArrayNewFixed(_) | Gc::Test(_)))
}

/// Whether `op` writes nothing, and can trap only on a null.
fn only_checks_for_null(op: Op) -> bool {
    match op {
        Op::RefAsNonNull | Op::Gc(Gc::StructGet(_) | Gc::ArrayLen { .. } | Gc::I31Get { .. }) => true,
        Op::Gc(Gc::Cast(cast)) => only_excludes_null(cast),
        _ => false,
    }
}
