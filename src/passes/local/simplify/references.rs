//! Rules for references, and what is known of their types in the present block.
//!
//! A reference's type follows from its definition, and is narrowed by each branch on it and each check of it that
//! dominates the place. After `struct.get $T x`, for one, `x` is a `$T` and is not null.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::builder::Builder;
use crate::analysis::references::{self, uncast};
use crate::analysis::{Dominators, Fact, FieldPlace};
use crate::ir::{Block, Cast, Family, Gc, Member, Op, Reference, Type, Types, Value};

/// The types that have been learned of references, by the values that they are before any cast.
#[derive(Default)]
pub struct LearnedTypes {
    types: FxHashMap<Value, Reference>,
    /// What to restore on leaving the blocks that each block dominates.
    undo: Vec<(Block, Value, Option<Reference>)>,
}

impl LearnedTypes {
    pub fn enter(&mut self, block: Block, dominators: &Dominators) {
        while let Some((_, value, wider)) =
            self.undo.pop_if(|(below, ..)| !dominators.dominates(*below, block))
        {
            match wider {
                Some(ty) => self.types.insert(value, ty),
                None => self.types.remove(&value),
            };
        }
    }
}

/// What `value` is known to be here.
fn fact(builder: &Builder, value: Value) -> Fact {
    let (types, function) = (&builder.module.types, &*builder.function);
    let value = uncast(function, value);
    let fact = Fact::of_definition(builder.module, function, value);
    builder.learned.types.get(&value).map_or(fact, |&ty| fact.within(ty.into(), types))
}

fn known_type(builder: &Builder, reference: Value) -> Reference {
    fact(builder, reference).referent(builder.function.ty(reference)).ty
}

fn learn(builder: &mut Builder, reference: Value, ty: Reference) {
    let old = known_type(builder, reference);
    let new = builder.module.types.meet(old, ty);
    if new != old {
        let value = uncast(builder.function, reference);
        let wider = builder.learned.types.insert(value, new);
        builder.learned.undo.push((builder.block, value, wider));
    }
}

/// Notes whether `condition` is nonzero in the blocks that the present one dominates.
pub fn assume(builder: &mut Builder, condition: Value, holds: bool) {
    let op = builder.function.op(condition);
    let Some(&reference) = builder.function.args(condition).first() else { return };
    let not_null = |builder: &Builder| known_type(builder, reference).heap.non_null();
    match (op, holds) {
        (Op::RefIsNull, true) => learn(builder, reference, not_null(builder).heap.bottom().or_null()),
        (Op::RefIsNull, false) => learn(builder, reference, not_null(builder)),
        (Op::Gc(Gc::Test(cast)), true) => learn(builder, reference, cast.to()),
        (Op::Gc(Gc::Test(cast)), false) if cast.to().nullable => learn(builder, reference, not_null(builder)),
        _ => {}
    }
    if let Op::Gc(Gc::Test(_) | Gc::RefEq) = op {
        builder.number_as(condition, holds);
    }
}

/// Takes from `inst`, which inspects a reference, the checks that it does not need here, and notes what it proves.
/// Returns a value that can take its place, if there is one.
pub fn place(builder: &mut Builder, inst: Value) -> Option<Value> {
    let (types, operand) = (&builder.module.types, builder.function.args(inst)[0]);
    let before = known_type(builder, operand);
    if let Op::Gc(gc) = builder.function.op(inst) {
        builder.function.set_op(inst, Op::Gc(references::with_operand_known(gc, before, types)));
    }
    let op = builder.function.op(inst);
    if op == Op::RefAsNonNull && !before.nullable {
        return Some(operand);
    }
    let can_go = builder.function.effects(builder.module, inst).is_removable();
    let replacement =
        if can_go { known_result(builder, inst).or_else(|| rewrite(builder, inst)) } else { None };
    // What a test or an access has been told of its operand holds whether or not it stays.
    learn(builder, operand, references::type_after(op, builder.function.ty(operand), types));
    replacement
}

fn known_result(builder: &mut Builder, inst: Value) -> Option<Value> {
    let args: SmallVec<[Fact; 2]> =
        builder.function.args(inst).iter().map(|&arg| fact(builder, arg)).collect();
    match references::evaluate(builder.module, builder.function, inst, &args)? {
        Fact::Const(constant) => Some(builder.constant(constant)),
        result => Some(builder.emit(result.sole_reference()?, &[], builder.function.ty(inst))),
    }
}

fn rewrite(builder: &mut Builder, inst: Value) -> Option<Value> {
    let function = &*builder.function;
    let Op::Gc(gc) = function.op(inst) else { return None };
    let args = function.args(inst);
    let object = uncast(function, args[0]);
    let is_null = |value| function.constant(value).is_some_and(|constant| constant.bits() == 0);
    match (gc, function.op(object)) {
        // A cast that only repeats what its operand's definition says is of no use even as knowledge.
        (Gc::Cast(cast), _) => {
            let defined = Fact::of_definition(builder.module, function, args[0]).referent(function.ty(inst));
            if defined.is_a(cast.to(), &builder.module.types) == Some(true) { Some(args[0]) } else { None }
        }
        (Gc::RefEq, _) if object == uncast(function, args[1]) => Some(builder.int(Type::I32, 1)),
        (Gc::RefEq, _) if is_null(args[1]) => Some(builder.emit(Op::RefIsNull, &[args[0]], Type::I32)),
        (Gc::RefEq, _) if is_null(args[0]) => Some(builder.emit(Op::RefIsNull, &[args[1]], Type::I32)),
        (Gc::AnyFromExtern, Op::Gc(Gc::ExternFromAny)) | (Gc::ExternFromAny, Op::Gc(Gc::AnyFromExtern)) => {
            Some(function.args(object)[0])
        }
        (Gc::I31Get { signed, .. }, Op::Gc(Gc::RefI31)) => {
            Some(extend(builder, function.args(object)[0], 31, signed))
        }
        (Gc::ArrayLen { .. }, Op::Gc(Gc::ArrayNewFixed(_))) => {
            Some(builder.int(Type::I32, function.args(object).len() as i64))
        }
        (Gc::ArrayLen { .. }, Op::Gc(Gc::ArrayNew(_) | Gc::ArrayNewData(..) | Gc::ArrayNewElem(..))) => {
            Some(function.args(object)[1])
        }
        (Gc::StructGet(member) | Gc::ArrayGet(member), _) if !member.mutable => {
            initial_value(builder, member, object, args.get(1).copied())
        }
        _ => None,
    }
}

/// What a new `object` has been given for `member`.
fn initial_value(
    builder: &mut Builder,
    member: Member,
    object: Value,
    index: Option<Value>,
) -> Option<Value> {
    let types = &builder.module.types;
    let place = FieldPlace::new(builder.module, builder.function, member, object, index);
    let (value, field) = (place.initial_value(builder.module, builder.function)?, member.field(types));
    Some(if field.is_packed() {
        extend(builder, value, u32::from(field.bytes) * 8, member.signed)
    } else {
        value
    })
}

/// The low `bits` of an `i32`, extended.
fn extend(builder: &mut Builder, value: Value, bits: u32, signed: bool) -> Value {
    if !signed {
        return builder.apply_to(Family::And, value, (1 << bits) - 1);
    }
    let unused = i64::from(u32::BITS - bits);
    let top = builder.apply_to(Family::Shl, value, unused);
    builder.apply_to(Family::ShrS, top, unused)
}

/// The one spelling of all the operators that differ from `gc` only in what they know of their operand.
pub fn without_knowledge(gc: Gc, types: &Types) -> Gc {
    match gc {
        Gc::Cast(cast) => Gc::Cast(Cast::proven(cast.to())),
        Gc::Test(cast) => Gc::Test(Cast::new(types, cast.to().heap.top().or_null(), cast.to())),
        _ => gc.without_null_check(),
    }
}
