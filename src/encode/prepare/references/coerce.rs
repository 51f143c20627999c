//! Giving each reference its inferred type, and making it suit each of its uses.
//!
//! A use that wants more gets a `ref.as_non_null` or a `ref.cast`. That cannot fail, since the program is as
//! well-typed at run time as its input was. An earlier cast of the same value serves, if one is quickly found.
//!
//! Without garbage collection no cast is needed: passes then only replace a reference by one that flows into it. A
//! reference that can only be null becomes a null of the type that each use wants. Linear.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::infer::Inferred;
use super::wants::Wants;
use super::{NarrowTypes, null_for};
use crate::analysis::{Cfg, Dominators};
use crate::ir::*;

/// How many of the latest casts of a value are tried.
const REMEMBERED_CASTS: usize = 8;

pub fn coerce(
    module: &Module,
    narrow_types: NarrowTypes,
    signature: &Signature,
    function: &mut Function,
    types: Inferred,
) {
    let dominators = Dominators::new(&Cfg::new(function));
    let mut coercer = Coercer {
        module,
        narrow_types,
        function,
        types,
        dominators,
        casts: SecondaryMap::new(),
        substitution: Substitution::default(),
    };
    coercer.narrow_values(signature);
    for block in coercer.function.blocks.keys() {
        coercer.block(signature, block);
    }
    let substitution = coercer.substitution;
    function.compact(substitution);
}

struct Coercer<'a> {
    module: &'a Module,
    narrow_types: NarrowTypes,
    function: &'a mut Function,
    types: Inferred,
    dominators: Dominators,
    /// The casts of each value so far, with their blocks.
    casts: SecondaryMap<Value, SmallVec<[(Block, Value); 1]>>,
    substitution: Substitution,
}

impl Coercer<'_> {
    fn has_casts(&self) -> bool {
        self.narrow_types == NarrowTypes::WithCasts
    }

    /// It would take garbage collection to name an empty heap.
    fn narrow_values(&mut self, signature: &Signature) {
        for (value, &ty) in self.types.iter() {
            if let Some(reference) = ty
                && (self.has_casts() || !reference.heap.is_empty())
            {
                self.function.narrow_type(value, reference.into());
            }
        }
        // The signature has named the parameters' types already.
        for (position, &ty) in signature.params.iter().enumerate() {
            self.function.narrow_type(self.function.params(Block::ENTRY)[position], ty);
        }
    }

    fn block(&mut self, signature: &Signature, block: Block) {
        for inst in std::mem::take(&mut self.function.blocks[block].insts) {
            if let Op::Gc(Gc::Cast(cast)) = self.function.op(inst) {
                self.cast(block, inst, cast);
            } else {
                self.satisfy(block, Wants::of_inst(self.module, self.function, inst));
                self.function.blocks[block].insts.push(inst);
            }
        }
        self.satisfy(block, Wants::of_exit(signature, self.function, block));
        for edge in self.function.blocks[block].edges.clone() {
            self.satisfy(block, Wants::of_edge(self.function, edge));
        }
    }

    /// Appends a cast, to the type that it has been inferred to yield, unless something else has that type already.
    fn cast(&mut self, block: Block, inst: Value, cast: Cast) {
        let (operand, ty) = (self.function.args(inst)[0], self.function.ty(inst));
        if let Some(earlier) = self.find(block, operand, ty) {
            return self.substitution.replace(inst, earlier);
        }
        let (from, to) = (reference(self.function.ty(operand)), reference(ty));
        let cast = if cast.may_fail() { Cast::new(&self.module.types, from, to) } else { proven(from, to) };
        self.function.set_op(inst, Op::Gc(Gc::Cast(cast)));
        self.function.blocks[block].insts.push(inst);
        if from.heap != to.heap {
            self.casts[operand].push((block, inst));
        }
    }

    /// `value` itself or an earlier cast of it, if that is a `wanted` at the end of `block`.
    fn find(&self, block: Block, value: Value, wanted: Type) -> Option<Value> {
        let suits = |value| self.module.types.is_subtype(self.function.ty(value), wanted);
        if suits(value) {
            return Some(value);
        }
        let mut latest = self.casts[value].iter().rev().take(REMEMBERED_CASTS);
        let &(_, cast) =
            latest.find(|&&(home, cast)| self.dominators.dominates(home, block) && suits(cast))?;
        Some(cast)
    }

    fn satisfy(&mut self, block: Block, Wants { operands, types }: Wants) {
        for (position, wanted) in types.into_iter().enumerate() {
            let value = self.function[operands][position];
            let Some(ty) = self.types[value] else { continue };
            self.function[operands][position] = if self.has_casts() {
                self.coerce_with_casts(block, value, wanted)
            } else {
                self.coerce_without_casts(block, value, ty, wanted)
            };
        }
    }

    /// `value` as a `wanted`, at the end of `block`.
    fn coerce_with_casts(&mut self, block: Block, mut value: Value, wanted: Type) -> Value {
        if self.function.constant(value).is_some_and(|constant| constant.bits() == 0) {
            value = self.function.add_const(null_for(wanted, self.narrow_types));
        }
        if let Some(found) = self.find(block, value, wanted) {
            return found;
        }
        let (own, wanted) = (reference(self.function.ty(value)), reference(wanted));
        let keeps_heap = self.module.types.is_within(own.heap, wanted.heap);
        let heap = if keeps_heap { own.heap } else { wanted.heap };
        let to = Reference { heap, nullable: own.nullable && wanted.nullable };
        let cast = self.function.append(block, Op::Gc(Gc::Cast(proven(own, to))), &[value], None);
        self.function.narrow_type(cast, to.into());
        // To keep the result of a `ref.as_non_null` would cost more than to repeat it.
        if !keeps_heap {
            self.casts[value].push((block, cast));
        }
        cast
    }

    fn coerce_without_casts(&mut self, block: Block, mut value: Value, ty: Reference, wanted: Type) -> Value {
        if ty.heap.is_empty() {
            value = self.function.add_const(null_for(wanted, self.narrow_types));
        }
        // Only a parameter of the function is sure to keep a type that excludes null: locals have defaults.
        let keeps_type = self.function.op(value) == Op::Param && self.function.ty(value).excludes_null();
        if wanted.excludes_null() && !keeps_type {
            value = self.function.append(block, Op::RefAsNonNull, &[value], None);
            self.function.narrow_type(value, wanted);
        }
        value
    }
}

/// The shortest cast that cannot fail. See [`only_excludes_null`](super::only_excludes_null).
fn proven(from: Reference, to: Reference) -> Cast {
    Cast::proven(if from.heap == to.heap { to.heap.top().non_null() } else { to })
}

fn reference(ty: Type) -> Reference {
    ty.as_reference().expect("only references are coerced")
}
