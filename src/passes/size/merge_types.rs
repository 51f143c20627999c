//! Makes one type of those that nothing tells apart, when the aim is size.
//!
//! Only a cast, a test, an indirect call or the outside can find out whether a reference has some type. A type that
//! none of them asks about merges into its supertype if it adds nothing to that, or into an equal sibling that none
//! asks about either. Every reference then still has the same of the types that are asked about.
//!
//! Each round is linear. Merging the types of fields can make their structs equal, so there are a few.

use cranelift_entity::{EntitySet, SecondaryMap};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::analysis::Exposure;
use crate::ir::*;
use crate::passes::Context;
use crate::passes::edit::retype::{Fate, Retyping};

const ROUNDS: usize = 5;

/// For each type that goes, an earlier one that takes its place.
#[derive(Default)]
struct Merges(SecondaryMap<TypeId, Option<TypeId>>);

impl Merges {
    /// Each round lengthens a chain by at most one.
    fn resolve(&self, mut ty: TypeId) -> TypeId {
        while let Some(earlier) = self.0[ty] {
            ty = earlier;
        }
        ty
    }
}

pub fn run(program: &mut Program, context: &Context) {
    if context.keeps_types || !context.for_size {
        return;
    }
    let types = &program.module.types;
    let exposure = Exposure::new(program, types.keys());
    let asked: Vec<TypeId> = program
        .par_functions()
        .flat_map_iter(|(_, function)| function.ops().filter_map(asked_about))
        .collect();
    let mut distinct = EntitySet::new();
    distinct.extend(asked.into_iter().chain(types.keys().filter(|&ty| exposure.is_fixed(ty))));

    let mut merges = Merges::default();
    for _ in 0..ROUNDS {
        if !merge_once(types, &distinct, &mut merges) {
            break;
        }
    }
    let fate = |ty: TypeId| match merges.0[ty] {
        Some(earlier) => Fate::Merged(earlier),
        None => Fate::Defined(types[ty].composite.clone()),
    };
    if merges.0.values().any(Option::is_some)
        && let Some(retyping) = Retyping::new(types, &exposure, fate)
    {
        retyping.apply(program);
    }
}

/// The type that `op` asks whether a reference has.
fn asked_about(op: Op) -> Option<TypeId> {
    match op {
        Op::CallIndirect(_, ty) => Some(ty),
        Op::Gc(Gc::Test(cast)) => cast.to().heap.defined(),
        Op::Gc(Gc::Cast(cast)) if cast.may_fail() => cast.to().heap.defined(),
        _ => None,
    }
}

/// Returns whether it has merged any.
fn merge_once(types: &Types, distinct: &EntitySet<TypeId>, merges: &mut Merges) -> bool {
    let mut siblings: FxHashMap<(Option<TypeId>, Composite), TypeId> = FxHashMap::default();
    let mut changed = false;
    for ty in types.keys() {
        if distinct.contains(ty) || merges.0[ty].is_some() {
            continue;
        }
        let merged = |ty: TypeId| types[ty].renumbered(|named| merges.resolve(named));
        let Definition { composite, supertype, .. } = merged(ty);
        let into = match supertype {
            Some(supertype) if merged(supertype).composite == composite => supertype,
            _ => *siblings.entry((supertype, composite)).or_insert(ty),
        };
        if into != ty {
            merges.0[ty] = Some(into);
            changed = true;
        }
    }
    changed
}
