//! The numbering of the output: the functions, globals and types that are named most get short indices.

use std::cmp::Reverse;

use cranelift_entity::{EntityRef, SecondaryMap};
use wasmparser::WasmFeatures;

use crate::ir::{Clause, FuncId, GlobalId, GlobalSource, Init, Module, Op, Program, Type, TypeId};

pub struct Indices {
    pub funcs: Numbering<FuncId>,
    pub globals: Numbering<GlobalId>,
    /// Only those that are used.
    pub types: Numbering<TypeId>,
    /// The clauses that deliver several values. Each has a type for its block, after all the other types.
    pub clauses: Vec<Clause>,
    /// The functions that `ref.func` names in code, in order.
    pub referenced: Vec<FuncId>,
    /// Whether code names a data segment.
    pub names_data: bool,
}

impl Indices {
    pub fn new(program: &Program, features: WasmFeatures) -> Indices {
        let module = &program.module;
        let (mut funcs, mut globals, mut types) =
            (SecondaryMap::new(), SecondaryMap::new(), SecondaryMap::new());
        let (mut referenced, mut names_data) = (vec![], false);
        let mut clauses = vec![];
        let delivers_several = |clause: &Clause| {
            clause.tag.is_some_and(|tag| module.payload(tag).len() + usize::from(clause.keeps_exception) > 1)
        };
        for (_, function) in program.functions() {
            for inst in function.instructions() {
                match function.op(inst) {
                    Op::Call(func) => funcs[func] += 1,
                    Op::RefFunc(func) => referenced.push(func),
                    Op::CallIndirect(_, ty) | Op::CallRef(ty) => types[ty] += 1,
                    Op::GlobalGet(global) | Op::GlobalSet(global) => globals[global] += 1,
                    Op::MemoryInit(..) | Op::DataDrop(_) => names_data = true,
                    Op::Caught => clauses.extend(function.clauses(inst).filter(delivers_several)),
                    _ => {}
                }
            }
        }
        let items = module.elems.values().flat_map(|elem| &elem.items).filter_map(Init::func);
        items.chain(referenced.iter().copied()).for_each(|func| funcs[func] += 1);
        module.funcs.values().for_each(|func| types[func.ty] += 1);
        module.tags.values().for_each(|tag| types[tag.ty] += 1);
        clauses.sort_unstable();
        clauses.dedup();
        referenced.sort_unstable();
        referenced.dedup();

        let types = if features.function_references() {
            named_types_first(module, types)
        } else {
            Numbering::new(module.types.keys().filter(|&ty| types[ty] > 0), 0, &types)
        };

        let imported_funcs = module.funcs.values().filter(|func| func.import.is_some()).count();
        let imported_globals =
            module.globals.values().filter(|global| matches!(global.source, GlobalSource::Import(_)));
        Indices {
            funcs: Numbering::new(module.funcs.keys(), imported_funcs, &funcs),
            globals: Numbering::new(module.globals.keys(), imported_globals.count(), &globals),
            types,
            clauses,
            referenced,
            names_data,
        }
    }

    pub fn clause_type(&self, clause: Clause) -> u32 {
        (self.types.order.len() + self.clauses.partition_point(|&other| other < clause)) as u32
    }
}

/// Numbers the types that are used or that a used one names. Those that are named keep their order and come
/// first, since a type can name only earlier ones.
fn named_types_first(module: &Module, counts: SecondaryMap<TypeId, u32>) -> Numbering<TypeId> {
    let mut is_named = SecondaryMap::with_default(false);
    let declared = (module.globals.values().map(|global| global.ty))
        .chain(module.tables.values().map(|table| table.element))
        .chain(module.elems.values().map(|elem| elem.ty));
    declared.filter_map(Type::signature).for_each(|ty| is_named[ty] = true);
    for (ty, signature) in module.types.iter().rev() {
        if counts[ty] > 0 || is_named[ty] {
            signature.types().filter_map(Type::signature).for_each(|named| is_named[named] = true);
        }
    }
    let named = || module.types.keys().filter(|&ty| is_named[ty]);
    let others = module.types.keys().filter(|&ty| !is_named[ty] && counts[ty] > 0);
    Numbering::new(named().chain(others), named().count(), &counts)
}

pub struct Numbering<Id: EntityRef> {
    order: Vec<Id>,
    indices: SecondaryMap<Id, u32>,
}

impl<Id: EntityRef> Numbering<Id> {
    /// The first `fixed` of `ids` keep their places. So do the others among those whose indices are
    /// as long as theirs, since neighbours in the input tend to be alike and compress well together.
    fn new(ids: impl Iterator<Item = Id>, fixed: usize, counts: &SecondaryMap<Id, u32>) -> Self {
        let mut order: Vec<Id> = ids.collect();
        order[fixed..].sort_by_key(|&id| Reverse(counts[id]));
        let bounds = [0, 1 << 7, 1 << 14, usize::MAX].map(|bound| bound.clamp(fixed, order.len()));
        bounds.windows(2).for_each(|tier| order[tier[0]..tier[1]].sort_unstable_by_key(|id| id.index()));
        let mut indices = SecondaryMap::new();
        (0..).zip(&order).for_each(|(index, &id)| indices[id] = index);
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
