//! What the operators on references yield, given facts about their operands. Constant propagation and `simplify`
//! both go by this.

use super::fact::{Fact, Identity, Referent};
use crate::ir::{Cast, Const, Function, Gc, Heap, Member, Module, Op, Reference, Type, Types, Value};

/// How many casts in a row [`uncast`] looks through.
const MAX_CASTS: usize = 8;

/// The reference that `value` is, before any cast.
pub fn uncast(function: &Function, mut value: Value) -> Value {
    for _ in 0..MAX_CASTS {
        match function.op(value) {
            Op::RefAsNonNull | Op::Gc(Gc::Cast(_)) => value = function.args(value)[0],
            _ => break,
        }
    }
    value
}

/// Whether the first operand of `op` is a reference that it inspects.
#[inline]
pub fn inspects_reference(op: Op) -> bool {
    match op {
        Op::RefIsNull | Op::RefAsNonNull => true,
        Op::Gc(gc) => !matches!(gc, Gc::Object(_) | Gc::RefI31) && gc.allocated().is_none(),
        _ => false,
    }
}

/// The type that the first operand of `op` is sure to have once `op` has not trapped.
pub fn type_after(op: Op, operand: Type, types: &Types) -> Reference {
    let top = operand.as_reference().expect("it is a reference");
    match op {
        Op::RefIsNull | Op::Gc(Gc::RefEq | Gc::AnyFromExtern | Gc::ExternFromAny) => top,
        Op::Gc(Gc::Test(cast)) => cast.from(),
        Op::Gc(Gc::Cast(cast)) => types.meet(cast.from(), cast.to()),
        Op::Gc(Gc::I31Get { .. }) => Heap::I31.non_null(),
        Op::Gc(Gc::ArrayLen { .. }) => Heap::Array.non_null(),
        Op::Gc(gc) if let Some((ty, _)) = gc.written().or(gc.read()) => Heap::Aggregate(ty).non_null(),
        _ => top.heap.non_null(),
    }
}

/// `gc`, without the checks that a first operand of type `known` does not need.
pub fn with_operand_known(gc: Gc, known: Reference, types: &Types) -> Gc {
    let sharper = |cast: Cast| Cast::new(types, types.meet(cast.from(), known), cast.to());
    match gc {
        Gc::Test(cast) => Gc::Test(sharper(cast)),
        Gc::Cast(cast) if cast.may_fail() => Gc::Cast(sharper(cast)),
        _ if !known.nullable => gc.without_null_check(),
        _ => gc,
    }
}

/// What `inst`, which [inspects a reference](inspects_reference), yields. It is unreached if it is sure to trap.
/// There is no answer if that depends on the state of the heap.
pub fn evaluate(module: &Module, function: &Function, inst: Value, args: &[Fact]) -> Option<Fact> {
    let (types, op) = (&module.types, function.op(inst));
    let referent = |position: usize| args[position].referent(function.ty(function.args(inst)[position]));
    let truth = |known: Option<bool>| {
        known.map_or(Fact::Varying, |holds| Fact::Const(Const::int(Type::I32, holds.into())))
    };
    let before = referent(0);
    let after = before.narrowed(type_after(op, function.ty(function.args(inst)[0]), types), types);
    if Fact::from(after) == Fact::Unreached {
        // A test traps on nothing. What it knows of its operand only shows that it is in dead code.
        return Some(if let Op::Gc(Gc::Test(_)) = op { Fact::Varying } else { Fact::Unreached });
    }
    let converted = |heap| Referent::of_type(Reference { heap, nullable: before.ty.nullable }).into();

    Some(match (op, args) {
        (Op::RefIsNull, _) => truth(before.is_a(before.ty.heap.bottom().or_null(), types)),
        (Op::Gc(Gc::Test(cast)), _) => truth(after.is_a(cast.to(), types)),
        (Op::RefAsNonNull | Op::Gc(Gc::Cast(_)), &[constant @ Fact::Const(_)]) if after == before => constant,
        (Op::RefAsNonNull | Op::Gc(Gc::Cast(_)), _) => after.into(),
        (_, &[Fact::Const(a)]) if let Some(result) = crate::ir::fold(op, &[a]) => Fact::Const(result),
        (Op::Gc(Gc::RefEq), &[Fact::Const(a), Fact::Const(b)]) => truth(Some(a == b)),
        (Op::Gc(Gc::RefEq), _) => truth(are_same(before, referent(1), types)),
        (Op::Gc(Gc::AnyFromExtern), _) => converted(Heap::Any),
        (Op::Gc(Gc::ExternFromAny), _) => converted(Heap::Extern),
        (Op::Gc(Gc::I31Get { .. }), _) => Fact::Varying,
        (Op::Gc(Gc::ArrayLen { .. }), _) => match after.identity {
            Identity::Object(id) if let Some(len) = module.objects[id].len() => {
                Fact::Const(Const::int(Type::I32, len.into()))
            }
            _ => Fact::Varying,
        },
        (Op::Gc(Gc::StructGet(member) | Gc::ArrayGet(member)), _) if !member.mutable => {
            initial_member(module, member, after, args.get(1).copied())?
        }
        _ => return None,
    })
}

/// What `member` of `object` starts as, if that is one object of a constant expression and the `index` is known.
pub fn initial_member(
    module: &Module,
    member: Member,
    object: Referent,
    index: Option<Fact>,
) -> Option<Fact> {
    let Identity::Object(id) = object.identity else { return None };
    let index = match index {
        None => member.index.into(),
        Some(Fact::Const(index)) => index.unsigned() as u32,
        Some(_) => return None,
    };
    let field = member.field(&module.types);
    Some(match Fact::of_init(module, module.objects[id].value(index)?, field.ty) {
        Fact::Const(constant) => Fact::Const(field.read_back(constant, member.signed)),
        fact => fact,
    })
}

fn are_same(a: Referent, b: Referent, types: &Types) -> Option<bool> {
    let may_share_object = match (a.identity, b.identity) {
        (Identity::Object(ours), Identity::Object(theirs)) if ours != theirs => false,
        (Identity::Object(_), Identity::Object(_)) if !a.ty.nullable && !b.ty.nullable => return Some(true),
        _ => !a.narrowed(b.ty, types).ty.heap.is_empty() && !b.narrowed(a.ty, types).ty.heap.is_empty(),
    };
    if may_share_object || a.ty.nullable && b.ty.nullable { None } else { Some(false) }
}
