//! The numbering of the output: the functions, globals and types that are named most get short indices.

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use super::census::{Census, stored_types};
use super::layout::functions::order_by_likeness;
use super::layout::globals::Globals;
use super::layout::groups::{self, Group, Member};
use crate::analysis::order_by_heat;
use crate::ir::{Clause, FuncId, GlobalId, GlobalSource, Module, Program, Type, TypeId};
use crate::support::reachable;

/// The indices below each of these take one, two and any number of bytes.
const LENGTH_BOUNDS: [usize; 3] = [1 << 7, 1 << 14, usize::MAX];

pub struct Indices {
    pub funcs: Numbering<FuncId>,
    pub globals: Numbering<GlobalId>,
    /// Only those that are used.
    pub types: Numbering<TypeId>,
    /// The same types, in their recursion groups.
    pub groups: Vec<Group>,
    /// The clauses that deliver several values. Each has a type for its block, after all the other types.
    pub clauses: Vec<Clause>,
}

impl Indices {
    pub fn new(
        program: &Program,
        census: &Census,
        globals: &Globals,
        has_gc: bool,
        for_size: bool,
    ) -> Indices {
        let module = &program.module;
        let imported_funcs = module.funcs.values().filter(|func| func.import.is_some()).count();
        let mut funcs = Numbering::new(module.funcs.keys().collect(), imported_funcs, &census.funcs);
        if for_size || program.measurements.is_some() {
            // Engines place code in the order of the functions.
            let order = if for_size { order_by_likeness } else { order_by_heat };
            for range in ranges_by_length(imported_funcs, funcs.order.len()) {
                order(program, &mut funcs.order[range]);
            }
            funcs = Numbering::in_order(funcs.order);
        }
        let clauses = census.multi_value_clauses.clone();
        if has_gc {
            let groups = groups::arrange(program, census);
            let types = Numbering::in_order(groups.iter().flatten().map(|member| member.ty).collect());
            let globals = Numbering::in_order(globals.order(module, census));
            return Indices { funcs, globals, types, groups, clauses };
        }
        let imported_globals =
            module.globals.values().filter(|global| matches!(global.source, GlobalSource::Import(_))).count();
        let globals = Numbering::new(globals.all.keys().collect(), imported_globals, &census.globals);
        let types = number_types(module, &census.types);
        let groups = types.order.iter().map(|&ty| vec![Member { ty, is_final: true }]).collect();
        Indices { funcs, globals, types, groups, clauses }
    }

    pub fn clause_type(&self, clause: Clause) -> u32 {
        (self.types.order.len() + self.clauses.partition_point(|&other| other < clause)) as u32
    }
}

/// Numbers the signatures that are used. Those that a reference type names keep their order and come first, since
/// a type can name only earlier ones.
fn number_types(module: &Module, counts: &SecondaryMap<TypeId, u32>) -> Numbering<TypeId> {
    let named = named_by_references(module, counts);
    let mut order: Vec<TypeId> = module.types.keys().filter(|&ty| named.contains(ty)).collect();
    let fixed = order.len();
    order.extend(module.types.keys().filter(|&ty| !named.contains(ty) && counts[ty] > 0));
    Numbering::new(order, fixed, counts)
}

/// Each `$t` for which the output declares something with a `(ref $t)` or a `(ref null $t)`.
fn named_by_references(module: &Module, counts: &SecondaryMap<TypeId, u32>) -> EntitySet<TypeId> {
    let named_in = |ty: TypeId| module.types[ty].value_types().into_iter().filter_map(Type::defined);
    let mut roots: Vec<TypeId> = stored_types(module).filter_map(Type::defined).collect();
    for ty in module.types.keys() {
        if counts[ty] > 0 {
            roots.extend(named_in(ty));
        }
    }
    reachable(roots, |ty, successors| successors.extend(named_in(ty)))
}

/// The indices from `start` to `end`, in runs that take the same number of bytes.
fn ranges_by_length(mut start: usize, end: usize) -> [Range<usize>; 3] {
    LENGTH_BOUNDS.map(|bound| {
        let range = start..bound.clamp(start, end);
        start = range.end;
        range
    })
}

pub struct Numbering<Id: EntityRef> {
    order: Vec<Id>,
    indices: SecondaryMap<Id, u32>,
}

impl<Id: EntityRef> Numbering<Id> {
    /// The first `fixed` of `order` keep their places. So do the others among those whose indices are
    /// as long as theirs, since neighbours in the input tend to be alike and compress well together.
    fn new(mut order: Vec<Id>, fixed: usize, counts: &SecondaryMap<Id, u32>) -> Self {
        order[fixed..].sort_by_key(|&id| Reverse(counts[id]));
        for range in ranges_by_length(fixed, order.len()) {
            order[range].sort_unstable_by_key(|id| id.index());
        }
        Numbering::in_order(order)
    }

    fn in_order(order: Vec<Id>) -> Self {
        let mut indices = SecondaryMap::new();
        for (index, &id) in (0..).zip(&order) {
            indices[id] = index;
        }
        Numbering { order, indices }
    }

    pub fn of(&self, id: Id) -> u32 {
        self.indices[id]
    }

    /// Everything, by index.
    pub fn order(&self) -> &[Id] {
        &self.order
    }
}
