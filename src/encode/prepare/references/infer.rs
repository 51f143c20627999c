//! The most precise type that validation can give each reference.
//!
//! A type follows from where the reference comes from, and is the least upper bound of those at a parameter or a
//! `select`. Types start out empty and only rise, at most once for each level of their hierarchy, so the cost is
//! linear.

use cranelift_entity::SecondaryMap;

use super::NarrowTypes;
use crate::ir::*;
use crate::support::Grouped;

/// The type of each value that is a reference.
pub type Inferred = SecondaryMap<Value, Option<Reference>>;

pub fn infer(
    module: &Module,
    narrow_types: NarrowTypes,
    signature: &Signature,
    function: &Function,
) -> Inferred {
    let mut types = source_types(module, narrow_types, signature, function);
    let flows: Vec<(Value, Value)> = flows(function).collect();
    let users = Grouped::from_pairs(function.value_count(), &flows);
    let mut changed: Vec<Value> = function.values().rev().filter(|&value| types[value].is_some()).collect();
    while let Some(source) = changed.pop() {
        for &user in &users[source] {
            let (Some(from), Some(old)) = (types[source], types[user]) else { continue };
            let new = module.types.join(old, passed_on(&module.types, function.op(user), from));
            if new != old {
                types[user] = Some(new);
                changed.push(user);
            }
        }
    }
    types
}

/// Each reference, with each whose type depends on its own.
pub fn flows(function: &Function) -> impl Iterator<Item = (Value, Value)> {
    let insts = function.instructions().filter(|&inst| passes_on(function.op(inst)));
    let operands = insts.flat_map(|inst| function.args(inst).iter().map(move |&arg| (arg, inst)));
    let edges = function.blocks.values().flat_map(|data| &data.edges);
    let args = edges.flat_map(|edge| {
        function[edge.args].iter().copied().zip(function.params(edge.target).iter().copied())
    });
    operands.chain(args).filter(|&(source, _)| function.ty(source).is_reference())
}

/// Whether `op` yields one of its operands.
pub fn passes_on(op: Op) -> bool {
    matches!(op, Op::Select | Op::RefAsNonNull | Op::Gc(Gc::Cast(_) | Gc::AnyFromExtern | Gc::ExternFromAny))
}

/// The type of what `op` makes of an `operand`.
fn passed_on(types: &Types, op: Op, operand: Reference) -> Reference {
    match op {
        Op::RefAsNonNull => operand.heap.non_null(),
        Op::Gc(Gc::AnyFromExtern) => Reference { heap: Heap::Any, ..operand },
        Op::Gc(Gc::ExternFromAny) => Reference { heap: Heap::Extern, ..operand },
        Op::Gc(Gc::Cast(cast)) => {
            let to = cast.to();
            let heap = if types.is_within(operand.heap, to.heap) { operand.heap } else { to.heap };
            Reference { heap, nullable: operand.nullable && to.nullable }
        }
        _ => operand,
    }
}

/// The types of the references that enter the function. All others start out with an empty heap.
fn source_types(
    module: &Module,
    narrow_types: NarrowTypes,
    signature: &Signature,
    function: &Function,
) -> Inferred {
    let mut types = Inferred::new();
    for value in function.values() {
        let Some(own) = function.result_type(value).and_then(Type::as_reference) else { continue };
        let empty = own.heap.bottom();
        types[value] = match function.constant(value) {
            Some(constant) if constant.bits() == 0 => Some(empty.or_null()),
            Some(_) => Some(own),
            None if let Some(ty) = declared_type(module, narrow_types, function, value) => ty.as_reference(),
            None if narrow_types == NarrowTypes::WithCasts => Some(empty.non_null()),
            None => Some(Reference { heap: empty, nullable: function.op(value) != Op::RefAsNonNull }),
        };
    }
    for (&param, ty) in function.params(Block::ENTRY).iter().zip(&signature.params) {
        types[param] = ty.as_reference();
    }
    types
}

/// The type of what `inst` yields, where the module declares it.
fn declared_type(
    module: &Module,
    narrow_types: NarrowTypes,
    function: &Function,
    inst: Value,
) -> Option<Type> {
    match function.op(inst) {
        Op::RefFunc(func) if narrow_types == NarrowTypes::OfFunctions => {
            Some(Heap::Signature(module.funcs[func].ty).non_null().into())
        }
        Op::RefFunc(_) => Some(Type::FuncRef),
        Op::GlobalGet(global) => Some(module.globals[global].ty),
        Op::Payload(tag, position) => {
            let ty = module.payload(tag)[position as usize];
            Some(if narrow_types == NarrowTypes::WithCasts { ty } else { ty.with_null() })
        }
        Op::Exception => Some(Type::ExnRef),
        Op::TableGet(table) => Some(module.tables[table].element),
        Op::Result(position) => {
            let call = function.args(inst)[0];
            Some(module.callee_signature(function.op(call))?.results[position as usize])
        }
        op if passes_on(op) => None,
        Op::Gc(gc) => gc.result_type(module),
        op => module.callee_signature(op)?.sole_result(),
    }
}
