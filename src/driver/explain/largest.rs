//! The largest functions of an optimized program, and why each is still there.

use std::cmp::Reverse;
use std::collections::VecDeque;

use cranelift_entity::SecondaryMap;

use crate::analysis::{CallGraph, Callee, Node};
use crate::ir::{Entity, FuncDecl, FuncId, Op, Program};

const COUNT: usize = 5;

/// A function of the input by its index there, or a clone of it.
#[derive(Clone, Copy)]
pub struct Origin {
    pub index: u32,
    pub clone: u32,
}

pub struct Large {
    pub function: Origin,
    pub instructions: usize,
    pub reason: Reason,
}

/// The last step of a shortest path to a function from the outside.
pub enum Reason {
    Start,
    Exported(String),
    /// It has this many direct calls, of which `caller` has one.
    Called {
        caller: Origin,
        calls: usize,
    },
    /// It is in a table through which `caller` makes a call of its type.
    InTable {
        caller: Origin,
    },
    /// Its reference may get to the outside, or to a call whose targets are unknown.
    Escapes,
}

pub fn largest(program: &Program) -> Vec<Large> {
    let graph = CallGraph::new(program);
    let parents = shortest_paths(&graph);
    let mut sizes = vec![];
    for (id, function) in program.functions() {
        if parents[id.into()].is_some() {
            sizes.push((id, function.size()));
        }
    }
    sizes.sort_by_key(|&(_, size)| Reverse(size));
    let describe = |&(id, instructions): &(FuncId, usize)| Large {
        function: origin(program, id),
        instructions,
        reason: reason(program, &graph, &parents, id),
    };
    sizes.iter().take(COUNT).map(describe).collect()
}

/// For each node that can be reached, the one before it on a shortest path from a root. A root has itself.
type Parents = SecondaryMap<Node, Option<Node>>;

fn shortest_paths(graph: &CallGraph) -> Parents {
    let mut parents = Parents::new();
    let mut queue: VecDeque<Node> = graph.roots().collect();
    for &root in &queue {
        parents[root] = Some(root);
    }
    while let Some(caller) = queue.pop_front() {
        for &callee in graph.callees(caller) {
            if parents[callee].is_none() {
                parents[callee] = Some(caller);
                queue.push_back(callee);
            }
        }
    }
    parents
}

fn reason(program: &Program, graph: &CallGraph, parents: &Parents, func: FuncId) -> Reason {
    if program.module.start == Some(func) {
        return Reason::Start;
    }
    if let Some(export) = program.live_exports().find(|export| export.entity == Entity::Func(func)) {
        return Reason::Exported(export.name.clone());
    }
    let parent_of = |node: Node| parents[node].expect("the node can be reached");
    let parent = parent_of(func.into());
    match (graph.nodes()[parent], graph.nodes()[parent_of(parent)]) {
        (Callee::Func(caller), _) => {
            let ops = program.functions().flat_map(|(_, function)| function.ops());
            Reason::Called {
                caller: origin(program, caller),
                calls: ops.filter(|&op| op == Op::Call(func)).count(),
            }
        }
        (Callee::Slots(..), Callee::Func(caller)) => Reason::InTable { caller: origin(program, caller) },
        _ => Reason::Escapes,
    }
}

fn origin(program: &Program, func: FuncId) -> Origin {
    let FuncDecl { origin, clone, .. } = program.module.funcs[func];
    Origin { index: origin, clone }
}
