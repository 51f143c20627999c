//! What a loop's counter shows: that the loop ends, and which values the counter takes.
//!
//! A counter that moves by a constant step comes round to every value of its residue class. So the loop
//! ends if each trip tests the counter, and some value in that class would leave.

use cranelift_entity::EntityRef;

use crate::analysis::{Cfg, Dominators, Pred, Range};
use crate::ir::{Block, Const, Exit, Family, Function, Value};

/// How many dominators back from the end of a loop its test is looked for.
const MAX_DISTANCE: usize = 8;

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
        let (base, addend) = plus_constant(function, value);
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

    let leaves_if_true = !inside(cfg.succs(test)[0]);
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
    let (family, x, y) = comparison(function, test);
    reaches_exit(Some(family), x, y) == Some(true)
        || y.is_some_and(|y| reaches_exit(family.swapped(), y, Some(x)) == Some(true))
}

/// The values of the parameter of `header` at `position`, if it counts from a constant to a constant.
pub fn counter_range<'a>(
    function: &Function,
    (cfg, dominators): (&Cfg, impl FnOnce() -> &'a Dominators),
    header: Block,
    position: usize,
) -> Option<Range> {
    let (&[entry, latch], param) = (cfg.preds(header), function.params(header)[position]) else {
        return None;
    };
    let first = function.int(entry.args(function)[position])?;
    let (_, step) =
        Some(plus_constant(function, latch.args(function)[position])).filter(|next| next.0 == param)?;
    // What the counter is if a trip takes this edge.
    let takes = |edge: Pred| {
        let (family, tested, bound) =
            (function.blocks[edge.block].exit == Exit::Branch).then(|| comparison(function, edge.block))?;
        let (_, addend) = Some(plus_constant(function, tested)).filter(|tested| tested.0 == param)?;
        let ty = function.ty(param);
        let bound = bound.map_or(Some(Const::zero(ty)), |bound| function.constant(bound))?;
        let holds = Range::satisfying(if edge.position == 0 { family } else { family.negated()? }, bound)?;
        Some(holds.plus(Range::of_constant(Const::int(ty, addend)).negated()))
    };
    let goes_on = takes(latch).or_else(|| {
        let dominators = dominators();
        let before = std::iter::successors(Some(latch.block), |&block| dominators.parent(block));
        let mut on_each_trip = before.take_while(|&block| block != header).take(MAX_DISTANCE);
        on_each_trip.find_map(|block| if let &[edge] = cfg.preds(block) { takes(edge) } else { None })
    })?;
    goes_on.counted_through(first as u64, step)
}

/// What the branch that ends `block` tests. A missing right operand is zero.
fn comparison(function: &Function, block: Block) -> (Family, Value, Option<Value>) {
    let condition = function.operands(block)[0];
    match function.as_prim(condition) {
        Some((family, &[x, y])) if family.is_integer_comparison() => (family, x, Some(y)),
        _ => (Family::Ne, condition, None),
    }
}

fn plus_constant(function: &Function, value: Value) -> (Value, i64) {
    match function.as_prim(value) {
        Some((Family::Add, &[base, addend])) if let Some(addend) = function.int(addend) => (base, addend),
        _ => (value, 0),
    }
}

/// The one answer that all give.
fn agreed<T: PartialEq>(mut answers: impl Iterator<Item = Option<T>>) -> Option<T> {
    let first = answers.next()?;
    answers.all(|answer| answer == first).then_some(first)?
}
