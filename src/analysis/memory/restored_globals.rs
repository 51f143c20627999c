//! Finds the globals that a function puts back before it returns, as C does its stack pointer.
//!
//! Each function is checked on the assumption that its callees restore the global. By induction on the
//! depth of calls, that holds for every function that cannot reach one that fails the check. Only a
//! few globals are tried, so the cost is linear.

use cranelift_entity::EntityRef;
use rayon::prelude::*;

use crate::analysis::program::import_effects;
use crate::analysis::{CallGraph, Callee, Globals, Node};
use crate::ir::*;

const MAX_GLOBALS: usize = 2;

/// For each node's index, the globals that it restores, among those that it has `written`.
pub fn globals(
    program: &Program,
    graph: &CallGraph,
    written: impl Fn(Node) -> Globals + Sync,
) -> Vec<Globals> {
    let module = &program.module;
    let mut restored = vec![Globals::default(); graph.nodes().len()];
    let candidates = module.globals.iter().filter(|(_, global)| global.mutable && global.ty.is_integer());
    for (global, _) in candidates.take(MAX_GLOBALS) {
        let set = Globals::of(module, global);
        if set.is_approximate() {
            continue;
        }
        let passes = |(node, callee): (usize, &Callee)| match *callee {
            Callee::Func(func) if let Some(function) = &program.bodies[func] => {
                !written(Node::new(node)).overlaps(set) || restores(function, global)
            }
            // The outside may call back in, and carry on after a trap.
            Callee::Unknown => import_effects::is_the_host(program),
            _ => true,
        };
        let mut holds: Vec<bool> =
            graph.nodes().values().as_slice().par_iter().enumerate().map(passes).collect();
        graph.bottom_up(|component| {
            let fine = |node: &Node| holds[node.index()] || !written(*node).overlaps(set);
            let all = component.iter().all(|node| fine(node) && graph.callees(*node).iter().all(fine));
            for node in component {
                holds[node.index()] = all;
                if all {
                    restored[node.index()] = restored[node.index()].union(set);
                }
            }
        });
    }
    restored
}

/// A value as the global's value on entry plus a constant, if it is that.
type Distance = Option<i64>;

fn restores(function: &Function, global: GlobalId) -> bool {
    let mut distances: Vec<Distance> = vec![None; function.value_count()];
    let mut on_entry: Vec<Option<Distance>> = vec![None; function.blocks.len()];
    on_entry[0] = Some(Some(0));
    for (block, data) in function.blocks.iter() {
        let mut current = on_entry[block.index()].flatten();
        for &inst in &data.insts {
            let args = function.args(inst);
            let moved = |sign: i64| {
                let step = function.int(args[1])?.wrapping_mul(sign);
                Some(Const::int(function.ty(inst), distances[args[0].index()]?.wrapping_add(step)).signed())
            };
            match function.op(inst) {
                Op::GlobalGet(id) if id == global => distances[inst.index()] = current,
                Op::GlobalSet(id) if id == global => current = distances[args[0].index()],
                // A callee that throws restores nothing.
                Op::Caught => current = None,
                Op::Prim(Prim::I32Add | Prim::I64Add) => distances[inst.index()] = moved(1),
                Op::Prim(Prim::I32Sub | Prim::I64Sub) => distances[inst.index()] = moved(-1),
                _ => {}
            }
        }
        if data.exit == Exit::Return && current != Some(0) {
            return false;
        }
        for edge in &data.edges {
            let known = on_entry[edge.target.index()].get_or_insert(current);
            if *known != current && known.take().is_some() && edge.target <= block {
                return false;
            }
        }
    }
    true
}
