//! Changes to a function that several passes make.

use smallvec::SmallVec;

use crate::ir::{Block, Edge, Exit, Function, List, Value};

/// Makes `block` jump along the edge at `position`, and drops its other edges.
pub fn take_edge(function: &mut Function, block: Block, position: usize) {
    let edge = function.blocks[block].edges[position];
    function.set_exit(block, Exit::Jump, &[], &[edge]);
}

/// Drops each block parameter that `keep` rejects, with its arguments. The entry's stay.
pub fn retain_params(function: &mut Function, keep: impl Fn(Value) -> bool) {
    let retained = |function: &mut Function, list: List, params: List| {
        function.retained_list(list, |function, position| keep(function[params][position]))
    };
    for block in function.blocks.keys() {
        for position in 0..function.blocks[block].edges.len() {
            let Edge { target, args } = function.blocks[block].edges[position];
            function.blocks[block].edges[position].args =
                retained(function, args, function.blocks[target].params);
        }
    }
    for block in function.blocks.keys().skip(1) {
        let params = function.blocks[block].params;
        function.blocks[block].params = retained(function, params, params);
    }
}

/// Drops the edges that no case of the switch takes, and makes a jump of a switch with one edge left.
pub fn set_switch(function: &mut Function, block: Block, mut cases: Vec<u32>) {
    while cases.len() > 1 && cases[cases.len() - 2] == cases[cases.len() - 1] {
        cases.pop();
    }
    if let [only] = cases[..] {
        return take_edge(function, block, only as usize);
    }
    let data = &mut function.blocks[block];
    let (mut edges, mut numbers) = (SmallVec::new(), vec![None; data.edges.len()]);
    for case in &mut cases {
        let old = *case as usize;
        *case = *numbers[old].get_or_insert_with(|| {
            edges.push(data.edges[old]);
            edges.len() as u32 - 1
        });
    }
    (data.exit, data.edges) = (Exit::Switch(cases.into()), edges);
}
