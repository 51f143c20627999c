//! Removing the casts and the checks for null that the output can do without.
//!
//! - A check is idle if the type of its operand already passes it.
//! - A cast that cannot fail is only knowledge. It stays if some use needs a type that its operand lacks, which a
//!   backward propagation finds.
//! - A `ref.as_non_null` is left to an access that follows it and traps in the same way.
//!
//! None of this can make the code invalid, since `coerce` comes afterwards. Each need falls at most once for each
//! level of its hierarchy, so the cost is linear.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use super::infer::{Inferred, flows, passes_on};
use super::wants::Wants;
use crate::analysis::references::uncast;
use crate::ir::*;
use crate::support::Grouped;

/// The type that suits all the uses of each value. One that has none may have any.
type Needs = SecondaryMap<Value, Option<Reference>>;

/// Gives a null test's knowledge to the parameters that its operand is passed to, as a cast on that edge.
pub fn note_tested_arguments(function: &mut Function) {
    for block in function.blocks.keys() {
        let data = &function.blocks[block];
        if data.exit != Exit::Branch || function.op(function.operands(block)[0]) != Op::RefIsNull {
            continue;
        }
        let (tested, edge) = (function.args(function.operands(block)[0])[0], data.edges[1]);
        if let Some(Reference { heap, .. }) = function.ty(tested).as_reference()
            && function[edge.args].contains(&tested)
        {
            let (middle, cast) = (function.add_block(&[]), Cast::proven(heap.top().non_null()));
            let known = function.append(middle, Op::Gc(Gc::Cast(cast)), &[tested], Some(function.ty(tested)));
            let args: Vec<Value> =
                function[edge.args].iter().map(|&arg| if arg == tested { known } else { arg }).collect();
            function.jump(middle, edge.target, &args);
            function.blocks[block].edges[1] = Edge { target: middle, args: List::default(), ..edge };
        }
    }
}

/// Turns each read that is kept only for its trap into a `ref.as_non_null`, and has the next use of an operand take
/// the result of a check that has no other use. That leaves nothing to drop, and the operand may need no local.
pub fn use_results(function: &mut Function) {
    let uses = function.use_counts();
    for block in function.blocks.keys() {
        let mut unused: FxHashMap<Value, Value> = FxHashMap::default();
        for inst in function.blocks[block].insts.clone() {
            let op = function.op(inst);
            if op.is_call_suffix() {
                continue;
            }
            for arg in function.args_mut(inst) {
                *arg = unused.remove(arg).unwrap_or(*arg);
            }
            if uses[inst.index()] > 0 || !op.effects().may_trap {
                continue;
            }
            if let Op::Gc(Gc::StructGet(_) | Gc::ArrayLen { .. } | Gc::I31Get { .. }) = op {
                function.set_op(inst, Op::RefAsNonNull);
                function.set_result_type(inst, Some(Type::AnyRef));
            }
            if checked_type(function, inst).is_some() {
                unused.insert(function.args(inst)[0], inst);
            }
        }
    }
}

/// `types` are those that the references have with all casts in place.
pub fn remove_idle(module: &Module, signature: &Signature, function: &mut Function, types: &Inferred) {
    for inst in function.values() {
        if let Some(to) = checked_type(function, inst)
            && let Some(operand) = types[function.args(inst)[0]]
            && module.types.is_subtype(operand.into(), to.into())
        {
            function.set_op(inst, Op::Gc(Gc::Cast(Cast::proven(to))));
        }
    }
    let needs = needs(module, signature, function, types);
    let mut substitution = Substitution::default();
    for block in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        for (position, &inst) in insts.iter().enumerate() {
            let is_left_to_access = function.op(inst) == Op::RefAsNonNull
                && needs[inst].is_none_or(|need| need.nullable)
                && leave_to_access(function, inst, &insts[position + 1..]);
            if is_left_to_access || is_spare(module, function, types, inst, needs[inst]) {
                substitution.replace(inst, function.args(inst)[0]);
            }
        }
        insts.retain(|&inst| !substitution.is_replaced(inst));
        function.blocks[block].insts = insts;
    }
    function.compact(substitution);
}

/// The type that `inst` checks its operand for, if it is a check.
fn checked_type(function: &Function, inst: Value) -> Option<Reference> {
    match function.op(inst) {
        Op::RefAsNonNull => Some(function.ty(inst).as_reference()?.heap.top().non_null()),
        Op::Gc(Gc::Cast(cast)) => Some(cast.to()),
        _ => None,
    }
}

/// Whether `inst` is a cast that cannot fail, and whose operand will do for what its uses `need`.
fn is_spare(
    module: &Module,
    function: &Function,
    types: &Inferred,
    inst: Value,
    need: Option<Reference>,
) -> bool {
    if !matches!(function.op(inst), Op::Gc(Gc::Cast(cast)) if !cast.may_fail()) {
        return false;
    }
    let operand = types[function.args(inst)[0]];
    if operand == types[inst] {
        return true;
    }
    match (operand, need) {
        (Some(operand), Some(need)) => module.types.is_subtype(operand.into(), need.into()),
        _ => true,
    }
}

fn needs(module: &Module, signature: &Signature, function: &Function, types: &Inferred) -> Needs {
    let mut needs = Needs::new();
    let lower = |needs: &mut Needs, value: Value, need: Reference| {
        let new = Some(needs[value].map_or(need, |old| module.types.meet(old, need)));
        std::mem::replace(&mut needs[value], new) != new
    };
    let insts = function.instructions().filter(|&inst| !passes_on(function.op(inst)));
    let exits = function.blocks.keys().map(|block| Wants::of_exit(signature, function, block));
    for wants in insts.map(|inst| Wants::of_inst(module, function, inst)).chain(exits) {
        for (value, need) in wants.references(function) {
            lower(&mut needs, value, need);
        }
    }

    let flows: Vec<(Value, Value)> = flows(function).map(|(source, user)| (user, source)).collect();
    let sources = Grouped::from_pairs(function.value_count(), &flows);
    let mut changed: Vec<Value> = function.values().filter(|&value| needs[value].is_some()).collect();
    while let Some(user) = changed.pop() {
        let Some(need) = needs[user] else { continue };
        for &source in &sources[user] {
            let Some(own) = types[source] else { continue };
            let top = own.heap.top();
            let need = match function.op(user) {
                Op::RefAsNonNull => need.heap.or_null(),
                Op::Gc(Gc::AnyFromExtern | Gc::ExternFromAny) => Reference { heap: top, ..need },
                Op::Gc(Gc::Cast(_)) if !is_spare(module, function, types, user, Some(need)) => {
                    let is_own_heap = types[user].is_some_and(|result| result.heap == own.heap);
                    (if is_own_heap { need.heap } else { top }).or_null()
                }
                _ => need,
            };
            if lower(&mut needs, source, need) {
                changed.push(source);
            }
        }
    }
    needs
}

/// How many instructions may stand between a check for null and the access that takes it over.
const MAX_DISTANCE: usize = 16;

/// Tries to have one of the `later` instructions of its block do the work of `check`, a `ref.as_non_null`. Only what
/// has no effect and relies on no check may come between. Any other use of the reference may rely on this one.
fn leave_to_access(function: &mut Function, check: Value, later: &[Value]) -> bool {
    let checked = uncast(function, check);
    for &inst in later.iter().take(MAX_DISTANCE) {
        let (op, args) = (function.op(inst), function.args(inst));
        let uses = args.iter().filter(|&&arg| uncast(function, arg) == checked).count();
        if let Op::Gc(gc) = op
            && let Some(checking) = gc.with_null_check()
            && uses == 1
            && uncast(function, args[0]) == checked
        {
            function.set_op(inst, Op::Gc(checking));
            return true;
        }
        let effects = op.effects();
        let is_struct_new = matches!(op, Op::Gc(Gc::StructNew(_)));
        if uses > 0 || !effects.is_removable() || effects.is_pinned && !is_struct_new {
            return false;
        }
    }
    false
}
