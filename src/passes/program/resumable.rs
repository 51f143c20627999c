//! Gives a function that can be resumed a clone that can only be started.
//!
//! Go, and others that unwind the stack to switch tasks, begin each function with a switch on a parameter
//! that says where to resume. Its edges enter every loop in the middle, so no loop is natural and little
//! dominates anything. Nearly all calls pass the same constant, and they go to a clone that has just that
//! edge. The original sends such calls on to the clone, since some of them are indirect.
//!
//! The program at most doubles. Linear.

use cranelift_entity::EntityRef;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::analysis::Cfg;
use crate::ir::*;
use crate::passes::{Context, Remark, edit};

/// A function without loops is cloned up to this size, for the chance to inline it.
const SMALL: usize = 60;

/// A parameter's position, and a value for it.
type Start = (usize, Const);

pub fn run(program: &mut Program, context: &Context) {
    if context.structured {
        return;
    }
    let selectors: Vec<_> =
        program.bodies.values().as_slice().par_iter().map(|body| selector(body.as_ref()?)).collect();
    let usual = usual_arguments(program, &selectors);
    let mut clones: Vec<Option<(Start, FuncId)>> = vec![None; selectors.len()];
    for (index, &position) in selectors.iter().enumerate() {
        let (id, module) = (FuncId::new(index), &program.module);
        let Some(start) =
            position.and_then(|position| Some((position, *usual.get(&(module.funcs[id].ty, position))?)))
        else {
            continue;
        };
        let clone = edit::add_clone(program, id, Function::default(), context.next_clone());
        context.note(&program.module, id, || Remark::Cloned {
            clone: program.module.name(clone),
            params: vec![start],
        });
        clones[index] = Some((start, clone));
    }

    let (originals, copies) = program.bodies.values_mut().into_slice().split_at_mut(clones.len());
    let pairs: Vec<_> = originals
        .iter_mut()
        .zip(&clones)
        .filter_map(|(body, &clone)| Some((body.as_mut()?, clone?)))
        .zip(copies)
        .collect();
    pairs.into_par_iter().for_each(|((original, (start, clone)), copy)| {
        *copy = Some(started_at(original, start));
        send_on(original, start, clone, program.module.signature(clone));
    });
    program.transform_functions(|_, _, function| {
        for value in function.values() {
            if let Op::Call(callee) = function.op(value)
                && let Some(&Some(((position, constant), clone))) = clones.get(callee.index())
                && function.constant(function.args(value)[position]) == Some(constant)
            {
                function.set_op(value, Op::Call(clone));
            }
        }
    });
}

/// The position of the parameter that says where to resume, if the function is worth cloning.
fn selector(function: &Function) -> Option<usize> {
    let entry = &function.blocks[Block::ENTRY];
    let (Exit::Switch(_), [index]) = (&entry.exit, function.operands(Block::ENTRY)) else { return None };
    let position = function.params(Block::ENTRY).binary_search(index).ok()?;
    let cfg = Cfg::new(function);
    let joins = entry.edges.iter().filter(|edge| cfg.preds(edge.target).len() > 1).count();
    // The call of the clone would spoil a chain of tail calls.
    (joins * 2 >= entry.edges.len()
        && !function.has_call_suffixes()
        && (function.has_loop() || function.size() <= SMALL))
        .then_some(position)
}

/// For the type of each such function and the position of its selector, the constant that most calls pass.
fn usual_arguments(program: &Program, selectors: &[Option<usize>]) -> FxHashMap<(TypeId, usize), Const> {
    let funcs = &program.module.funcs;
    let positions: FxHashMap<TypeId, usize> =
        funcs.values().zip(selectors).filter_map(|(func, &position)| Some((func.ty, position?))).collect();
    let arguments = program.par_functions().flat_map_iter(|(_, function)| {
        function.instructions().filter_map(|inst| {
            let ty = match function.op(inst) {
                Op::Call(callee) => funcs[callee].ty,
                Op::CallIndirect(_, ty) => ty,
                _ => return None,
            };
            Some((ty, function.int(function.args(inst)[*positions.get(&ty)?])))
        })
    });
    let mut arguments: Vec<_> = arguments.collect();
    arguments.par_sort_unstable();
    let usual = arguments.chunk_by(|a, b| a.0 == b.0).filter_map(|calls| {
        let (ty, median) = calls[calls.len() / 2];
        let agreeing = calls.iter().filter(|call| call.1 == median).count();
        (agreeing * 4 >= calls.len() * 3).then_some(((ty, positions[&ty]), Const::int(Type::I32, median?)))
    });
    usual.collect()
}

fn started_at(original: &Function, (_, constant): Start) -> Function {
    let mut function = original.clone();
    function.take_edge(Block::ENTRY, original.blocks[Block::ENTRY].exit.edge_taken(constant));
    function.compact(Substitution::default());
    function
}

/// Begins `function` with `if (selector == constant) return clone(...)`.
fn send_on(function: &mut Function, (position, constant): Start, clone: FuncId, signature: &Signature) {
    function.current_position = function.entry_position;
    let old = std::mem::take(&mut function.blocks[Block::ENTRY]);
    function.blocks[Block::ENTRY].params = old.params;
    let mut args = function[old.params].to_vec();
    let (selector, constant) = (args[position], function.add_const(constant));
    let differs = function.append_prim(Block::ENTRY, Prim::I32Ne, &[selector, constant]);
    let [resumed, started] = function.branch(Block::ENTRY, differs);
    function.blocks[resumed] = BlockData { params: List::default(), ..old };
    args[position] = constant;
    let results = function.append_call(started, Op::Call(clone), &args, signature);
    function.set_exit(started, Exit::Return, &results, &[]);
    function.compact(Substitution::default());
}
