//! Makes one constant object of those that are equal, when the aim is size.
//!
//! Two objects with the same contents can be told apart only by a write, by `ref.eq` or by the outside. So the pass
//! takes those whose fields are all immutable, and whose type is neither exposed nor within that of anything which
//! is compared. Most are vtables. An object names only earlier ones, so one sweep is enough. Linear.

use cranelift_entity::SecondaryMap;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Cfg, Exposure};
use crate::ir::*;
use crate::passes::Context;
use crate::support::reachable;

pub fn run(program: &mut Program, context: &Context) {
    if !context.for_size {
        return;
    }
    let exposure = Exposure::new(program, program.module.types.keys());
    let compared: FxHashSet<Heap> = program
        .par_functions()
        .flat_map_iter(|(id, function)| compared_heaps(&program.module, id, function))
        .collect();

    let Module { types, objects, .. } = &mut program.module;
    let mut originals: SecondaryMap<ObjectId, Option<ObjectId>> = SecondaryMap::new();
    let mut by_contents = FxHashMap::default();
    for (id, object) in objects.iter_mut() {
        for init in &mut object.values {
            redirect(init, &originals);
        }
        let is_immutable = types[object.ty].fields().iter().all(|field| !field.mutable);
        if is_immutable
            && object.is_nameable
            && !exposure.is_exposed(object.ty)
            && !may_be_compared(types, object.ty, &compared)
        {
            let first = *by_contents.entry((object.ty, &object.values, &object.repeated_len)).or_insert(id);
            if first != id {
                originals[id] = Some(first);
            }
        }
    }

    for init in program.module.inits_mut() {
        redirect(init, &originals);
    }
    program.transform_functions(|_, _, function| {
        for value in function.values() {
            if let Op::Gc(Gc::Object(object)) = function.op(value)
                && let Some(original) = originals[object]
            {
                function.set_op(value, Op::Gc(Gc::Object(original)));
            }
        }
    });
}

fn redirect(init: &mut Init, originals: &SecondaryMap<ObjectId, Option<ObjectId>>) {
    if let Some(original) = init.object().and_then(|object| originals[object]) {
        *init = Init::Object(original);
    }
}

fn may_be_compared(types: &Types, ty: TypeId, compared: &FxHashSet<Heap>) -> bool {
    let mut heap = Heap::Aggregate(ty);
    while heap != Heap::Any && !compared.contains(&heap) {
        heap = types.parent(heap);
    }
    compared.contains(&heap)
}

/// Heaps that between them hold whatever `function` compares. They are those that its operands come from.
fn compared_heaps(module: &Module, id: FuncId, function: &Function) -> Vec<Heap> {
    let comparisons = function.instructions().filter(|&inst| function.op(inst) == Op::Gc(Gc::RefEq));
    let operands: Vec<Value> = comparisons.flat_map(|inst| function.args(inst)).copied().collect();
    if operands.is_empty() {
        return vec![];
    }
    let (cfg, homes) = (Cfg::new(function), function.homes());
    let mut types = vec![];
    reachable(operands, |value, sources| match function.op(value) {
        Op::Const(_) => {}
        Op::Select => sources.extend(&function.args(value)[..2]),
        Op::RefAsNonNull => sources.extend(function.args(value)),
        Op::Param => {
            let block = homes[value];
            let position = (value.as_u32() - function.params(block)[0].as_u32()) as usize;
            if block == Block::ENTRY {
                types.push(module.signature(id).params[position]);
            }
            sources.extend(cfg.preds(block).iter().map(|pred| pred.args(function)[position]));
        }
        _ => types.push(function.declared_type(module, value).unwrap_or(Type::AnyRef)),
    });
    types.into_iter().filter_map(Type::as_reference).map(|reference| reference.heap).collect()
}
