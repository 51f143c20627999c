//! Proves that a loop ends.
//!
//! A counter that moves by a constant step comes round to every value of its residue class. So the loop
//! ends if each trip tests the counter, and some value in that class would leave.

use cranelift_entity::EntityRef;

use super::{Cfg, Dominators, Range};
use crate::ir::{Block, Const, Exit, Family, Function, Value};

/// Whether control goes back to `header` only finitely often before it leaves by the branch that ends
/// `test`. `inside` says which blocks are in the loop, which must have no other entry.
pub fn ends(
    function: &Function,
    (cfg, dominators, homes): (&Cfg, &Dominators, &[Block]),
    inside: impl Fn(Block) -> bool,
    header: Block,
    test: Block,
) -> bool {
    let latches = || cfg.preds(header).iter().filter(|pred| inside(pred.block));
    if function.blocks[test].exit != Exit::Branch
        || !latches().all(|pred| dominators.dominates(test, pred.block))
    {
        return false;
    }
    // A value as a parameter of the header plus a constant.
    let split = |value: Value| {
        let (base, addend) = match function.as_prim(value) {
            Some((Family::Add, &[base, addend])) => (base, function.int(addend)?),
            _ => (value, 0),
        };
        Some((function.params(header).binary_search(&base).ok()?, addend))
    };
    // The step of a counter, and its first value if that is a constant.
    let counter = |value: Value| {
        let (position, addend) = split(value).filter(|_| function.ty(value).is_integer())?;
        let step = agreed(latches().map(|pred| split(pred.args(function)[position])))?;
        let entries = cfg.preds(header).iter().filter(|pred| !inside(pred.block));
        let first = agreed(entries.map(|pred| function.int(pred.args(function)[position])));
        (step.0 == position && step.1 != 0).then_some((step.1, first.map(|first| first.wrapping_add(addend))))
    };

    let condition = function.operands(test)[0];
    let leaves_if_true = !inside(cfg.succs(test)[0]);
    let comparison = match function.as_prim(condition) {
        Some((family, &[x, y])) if family.is_integer_comparison() => (family, x, Some(y)),
        _ => (Family::Ne, condition, None),
    };
    let reaches_exit = |family: Option<Family>, value: Value, bound: Option<Value>| {
        let family = if leaves_if_true { family? } else { family?.negated()? };
        let (step, first) = counter(value)?;
        let zero = Const::zero(function.ty(value));
        let Some(bound) = bound.map_or(Some(zero), |bound| function.constant(bound)) else {
            // The counter comes to equal any bound that stays the same.
            use Family::*;
            let invariant = !inside(homes[bound?.index()]);
            return Some(invariant && step % 2 != 0 && matches!(family, Eq | Ne | LeS | LeU | GeS | GeU));
        };
        let (exits, residues) = (Range::satisfying(family, bound)?, (1u64 << step.trailing_zeros()) - 1);
        let distance = first.map_or(residues, |first| (first as u64).wrapping_sub(exits.ends().0) & residues);
        Some(distance <= exits.span())
    };
    let (family, x, y) = comparison;
    reaches_exit(Some(family), x, y) == Some(true)
        || y.is_some_and(|y| reaches_exit(family.swapped(), y, Some(x)) == Some(true))
}

/// The one answer that all give.
fn agreed<T: PartialEq>(mut answers: impl Iterator<Item = Option<T>>) -> Option<T> {
    let first = answers.next()?;
    answers.all(|answer| answer == first).then_some(first)?
}
