//! Finds the globals that a function puts back before it returns, as C does its stack pointer.
//!
//! Each function is checked on the assumption that its callees restore the global. By induction on the
//! depth of calls, that holds for every function that cannot reach one that fails the check. Only a
//! few globals are tried, so the cost is linear.

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::analysis::program::import_effects;
use crate::analysis::{CallGraph, Globals, Node};
use crate::ir::*;

/// The first few globals are always tried, and so are others that look like stack pointers, up to a total.
const FIRST_GLOBALS: usize = 2;
const MAX_GLOBALS: usize = 16;

/// The globals that each node restores, among those that it has `written`.
pub fn globals(
    program: &Program,
    graph: &CallGraph,
    written: impl Fn(Node) -> Globals + Sync,
) -> SecondaryMap<Node, Globals> {
    let module = &program.module;
    let mut restored: SecondaryMap<Node, Globals> = SecondaryMap::new();
    for global in candidates(program) {
        let set = Globals::of(module, global);
        if set.is_approximate() {
            continue;
        }
        let writes = |node: Node| written(node).overlaps(set);
        let mut failing = failing_by_themselves(program, graph, global, writes);
        graph.bottom_up(|component| {
            let mut involved = component.iter().chain(component.iter().flat_map(|&node| graph.callees(node)));
            if involved.any(|&node| failing.contains(node) && writes(node)) {
                failing.extend(component.iter().copied());
                return;
            }
            for &node in component {
                restored[node] = restored[node].union(set);
            }
        });
    }
    restored
}

/// A linked component has a stack pointer for each of its modules, anywhere among its globals.
fn candidates(program: &Program) -> Vec<GlobalId> {
    let variables =
        program.module.globals.iter().filter(|(_, global)| global.mutable && global.ty.is_integer());
    let mut candidates: Vec<GlobalId> = variables.map(|(id, _)| id).collect();
    if candidates.len() > FIRST_GLOBALS {
        let lowered: FxHashSet<GlobalId> =
            program.par_functions().flat_map_iter(|(_, function)| lowered_on_entry(function)).collect();
        let later = candidates.split_off(FIRST_GLOBALS);
        candidates.extend(later.into_iter().filter(|global| lowered.contains(global)));
        candidates.truncate(MAX_GLOBALS);
    }
    candidates
}

/// The globals from which the first block subtracts a constant, as it would to make a frame.
fn lowered_on_entry(function: &Function) -> impl Iterator<Item = GlobalId> {
    function.blocks[Block::ENTRY].insts.iter().filter_map(|&inst| {
        let step = constant_step(function, inst)?;
        match function.op(function.args(inst)[0]) {
            Op::GlobalGet(global) if step < 0 => Some(global),
            _ => None,
        }
    })
}

/// The nodes that may leave `global` changed even if all their callees restore it.
fn failing_by_themselves(
    program: &Program,
    graph: &CallGraph,
    global: GlobalId,
    writes: impl Fn(Node) -> bool + Sync,
) -> EntitySet<Node> {
    let writers = program.par_functions().filter(|&(func, _)| writes(func.into()));
    let functions: Vec<Node> =
        writers.filter(|(_, function)| !restores(function, global)).map(|(func, _)| func.into()).collect();
    let mut failing = EntitySet::new();
    failing.extend(functions);
    // The outside may call back in, and carry on after a trap.
    if !import_effects::is_the_host(program) {
        failing.insert(graph.unknown());
    }
    failing
}

/// How a value relates to what the global held when the function was entered.
#[derive(Clone, Copy, Default, PartialEq)]
enum Distance {
    /// It is that plus this constant.
    Known(i64),
    #[default]
    Unknown,
}

/// Whether the global holds its first value at each return of `function`, provided that calls keep it.
fn restores(function: &Function, global: GlobalId) -> bool {
    if !function.inventory().iter().any(|&op| op == Op::GlobalSet(global) || op == Op::Caught) {
        return true;
    }
    let mut distances = PrimaryMap::from(vec![Distance::Unknown; function.value_count()]);
    let mut at_start = PrimaryMap::from(vec![None; function.blocks.len()]);
    at_start[Block::ENTRY] = Some(Distance::Known(0));
    for (block, data) in function.blocks.iter() {
        let mut current = at_start[block].unwrap_or_default();
        for &inst in &data.insts {
            let args = function.args(inst);
            match function.op(inst) {
                Op::GlobalGet(id) if id == global => distances[inst] = current,
                Op::GlobalSet(id) if id == global => current = distances[args[0]],
                // A callee that throws restores nothing.
                Op::Caught => current = Distance::Unknown,
                Op::Prim(_)
                    if let Distance::Known(from) = distances[args[0]]
                        && let Some(step) = constant_step(function, inst) =>
                {
                    let sum = Const::int(function.ty(inst), from.wrapping_add(step));
                    distances[inst] = Distance::Known(sum.signed());
                }
                _ => {}
            }
        }
        if data.exit == Exit::Return && current != Distance::Known(0) {
            return false;
        }
        for edge in &data.edges {
            let assumed = at_start[edge.target].get_or_insert(current);
            if *assumed == current || *assumed == Distance::Unknown {
                continue;
            }
            // A block that has been visited has relied on the assumption.
            if edge.target <= block {
                return false;
            }
            *assumed = Distance::Unknown;
        }
    }
    true
}

/// What `inst` adds to its first operand, if that is a constant.
fn constant_step(function: &Function, inst: Value) -> Option<i64> {
    match function.op(inst) {
        Op::Prim(Prim::I32Add | Prim::I64Add) => function.int(function.args(inst)[1]),
        Op::Prim(Prim::I32Sub | Prim::I64Sub) => Some(function.int(function.args(inst)[1])?.wrapping_neg()),
        _ => None,
    }
}
