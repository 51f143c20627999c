//! Giving references back the precise types that validation needs.
//!
//! `infer` finds the types, and `coerce` makes each reference suit its uses, whose types `wants` knows. With garbage
//! collection, `literals` and `checks` first take out the instructions that need not be written.

mod checks;
mod coerce;
mod infer;
mod literals;
mod wants;

pub use literals::Literal;
pub use wants::{Wants, only_excludes_null, operand_types};

use crate::encode::census::{Census, stored_types};
use crate::encode::context::Context;
use crate::ir::*;
use coerce::coerce;
use infer::infer;

/// Which types below the top of their hierarchies a module asks of its values.
///
/// This follows from the module and not from its features. A narrow type such as `nullexnref` comes without
/// typed function references, and a module that asks for no typed reference must not be given one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NarrowTypes {
    None,
    /// Of exceptions or of external references only.
    NotOfFunctions,
    OfFunctions,
    /// It has garbage collection, and so every type.
    WithCasts,
}

impl NarrowTypes {
    /// For a module without garbage collection. `signatures` are those that the output has.
    pub fn new(module: &Module, census: &Census, signatures: &[TypeId]) -> NarrowTypes {
        if census.has_call_ref {
            return NarrowTypes::OfFunctions;
        }
        let in_signatures = signatures.iter().flat_map(|&ty| module.types[ty].value_types().into_iter());
        let mut found = NarrowTypes::None;
        for ty in in_signatures.chain(stored_types(module)) {
            if let Type::Narrow(_) = ty {
                if ty.top() == Type::FuncRef {
                    return NarrowTypes::OfFunctions;
                }
                found = NarrowTypes::NotOfFunctions;
            }
        }
        found
    }
}

/// A copy of `function` with precise types, unless it needs none.
pub fn refine(context: &Context, signature: &Signature, function: &Function) -> Option<Function> {
    let Context { module, narrow_types, .. } = *context;
    let is_reference = |value| function.result_type(value).is_some_and(Type::is_reference);
    if narrow_types == NarrowTypes::None || !function.values().any(is_reference) {
        return None;
    }
    let mut function = function.clone();
    let infer = |function: &Function| infer(module, narrow_types, signature, function);
    if narrow_types == NarrowTypes::WithCasts {
        let mut substitution = Substitution::default();
        checks::use_results(&mut function);
        checks::note_tested_arguments(&mut function);
        literals::introduce(context, &mut function, &mut substitution);
        function.compact(substitution);
        let types = infer(&function);
        checks::remove_idle(module, signature, &mut function, &types);
    }
    let types = infer(&function);
    coerce(module, narrow_types, signature, &mut function, types);
    Some(function)
}

/// The shortest null that suits `place`, or would if that allowed null.
pub fn null_for(place: Type, narrow_types: NarrowTypes) -> Const {
    match place.as_reference() {
        Some(Reference { heap, .. })
            if narrow_types == NarrowTypes::WithCasts && heap.defined().is_some() =>
        {
            Const::zero(heap.bottom().or_null().into())
        }
        _ => Const::zero(place.with_null()),
    }
}
