//! Gives a function that can be resumed a clone that can only be started.
//!
//! Go, and others that unwind the stack to switch tasks, begin each function with a switch on a parameter
//! that says where to resume. Its edges enter every loop in the middle, so no loop is natural and little
//! dominates anything. Nearly all calls pass the same constant, and they go to a clone that has just that
//! edge. The original sends such calls on to the clone, since some of them are indirect.
//!
//! The program at most doubles. Linear.

use cranelift_entity::SecondaryMap;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, Fact};
use crate::ir::*;
use crate::passes::{Context, Remark, edit};

/// A function without loops is cloned up to this size, for the chance to inline it.
const SMALL: usize = 60;
/// A profile counts the two together, and the weights of the original's blocks would make it look as hot as the clone.
const STARTS_PER_RESUMPTION: f32 = 1e6;

/// The usual way into a resumable function.
#[derive(Clone, Copy)]
struct Start {
    /// The position of the selector: the parameter that says where to resume.
    position: usize,
    constant: Const,
}

pub fn run(program: &mut Program, context: &Context) {
    if context.structured {
        return;
    }
    let selectors: Vec<(FuncId, usize)> =
        program.par_functions().filter_map(|(id, function)| Some((id, selector(function)?))).collect();
    if selectors.is_empty() {
        return;
    }
    let usual = usual_starts(program, &selectors);
    let mut clones: SecondaryMap<FuncId, Option<(Start, FuncId)>> = SecondaryMap::new();
    for (id, position) in selectors {
        let Some(&start) = usual.get(&program.module.funcs[id].ty) else { continue };
        if start.position != position {
            continue;
        }
        let clone = edit::add_clone(program, id, Function::default(), context.next_clone());
        let module = &program.module;
        let params = vec![(position, Fact::Const(start.constant))];
        context.note(module, id, || Remark::Cloned { clone: module.name(clone), params });
        clones[id] = Some((start, clone));
    }

    let bodies: Vec<(FuncId, Function)> = program
        .par_functions()
        .filter_map(|(id, original)| clones[id].map(|(start, clone)| (clone, started_at(original, start))))
        .collect();
    for (clone, body) in bodies {
        program.bodies[clone] = Some(body);
    }
    program.transform_functions(|module, id, function| {
        if let Some((start, clone)) = clones[id] {
            send_on(function, start, clone, module.signature(clone));
        }
        for value in function.values() {
            if let Op::Call(callee) = function.op(value)
                && let Some((start, clone)) = clones[callee]
                && function.constant(function.args(value)[start.position]) == Some(start.constant)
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
    // The call of the clone would spoil a chain of tail calls.
    if function.has_call_suffixes() {
        return None;
    }
    if !function.has_loop() && function.size() > SMALL {
        return None;
    }
    // The cases of an ordinary switch have no other way in. Points of resumption mostly do.
    let cfg = Cfg::new(function);
    let joins = entry.edges.iter().filter(|edge| cfg.preds(edge.target).len() > 1).count();
    if joins * 2 >= entry.edges.len() { Some(position) } else { None }
}

/// What one call passes for the selector of the functions of its type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Argument {
    ty: TypeId,
    constant: Option<i64>,
}

/// For each type of resumable function, the start that at least three calls in four ask for, if there is one.
fn usual_starts(program: &Program, selectors: &[(FuncId, usize)]) -> FxHashMap<TypeId, Start> {
    let module = &program.module;
    let positions: FxHashMap<TypeId, usize> =
        selectors.iter().map(|&(func, position)| (module.funcs[func].ty, position)).collect();
    let mut arguments: Vec<Argument> = program
        .par_functions()
        .flat_map_iter(|(_, function)| arguments(module, function, &positions))
        .collect();
    arguments.par_sort_unstable();

    let mut usual = FxHashMap::default();
    for calls in arguments.chunk_by(|a, b| a.ty == b.ty) {
        // Whatever has a majority is the median.
        let median = calls[calls.len() / 2];
        let agreeing = calls.iter().filter(|&&call| call == median).count();
        if let Some(constant) = median.constant
            && agreeing * 4 >= calls.len() * 3
        {
            let constant = Const::int(Type::I32, constant);
            usual.insert(median.ty, Start { position: positions[&median.ty], constant });
        }
    }
    usual
}

fn arguments(module: &Module, function: &Function, positions: &FxHashMap<TypeId, usize>) -> Vec<Argument> {
    let mut arguments = vec![];
    for inst in function.instructions() {
        let ty = match function.op(inst) {
            Op::Call(callee) => module.funcs[callee].ty,
            Op::CallIndirect(_, ty) => ty,
            _ => continue,
        };
        if let Some(&position) = positions.get(&ty) {
            arguments.push(Argument { ty, constant: function.int(function.args(inst)[position]) });
        }
    }
    arguments
}

fn started_at(original: &Function, start: Start) -> Function {
    let mut function = original.clone();
    function.take_edge(Block::ENTRY, original.blocks[Block::ENTRY].exit.edge_taken(start.constant));
    function.compact(Substitution::default());
    function
}

/// Begins `function` with `if (selector == constant) return clone(...)`.
fn send_on(function: &mut Function, start: Start, clone: FuncId, signature: &Signature) {
    function.current_position = function.entry_position;
    let old = std::mem::take(&mut function.blocks[Block::ENTRY]);
    function.blocks[Block::ENTRY].params = old.params;
    let mut args = function[old.params].to_vec();
    let constant = function.add_const(start.constant);
    let differs = function.append_prim(Block::ENTRY, Prim::I32Ne, &[args[start.position], constant]);
    let [resumed, started] = function.branch(Block::ENTRY, differs);
    if function.measured_entries().is_some() {
        function.weigh_branch(
            Block::ENTRY,
            Some(Weight::estimate(1.0)),
            Some(Weight::estimate(STARTS_PER_RESUMPTION)),
        );
    }
    function.blocks[resumed] = BlockData { params: List::default(), ..old };
    args[start.position] = constant;
    let results = function.append_call(started, Op::Call(clone), &args, signature);
    function.set_exit(started, Exit::Return, &results, &[]);
    function.compact(Substitution::default());
}
