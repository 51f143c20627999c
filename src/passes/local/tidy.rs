//! Tidies the control-flow graph.
//!
//! - A parameter that only ever receives one value, or itself, is that value.
//! - An edge to a block that does nothing but jump goes straight to where that leads.
//! - Edges of one exit that have the same target and arguments become one.
//! - A block whose only way in is a jump joins its predecessor.
//!
//! No instruction moves past another. Linear.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Cfg, immediate_dominators};
use crate::ir::{Block, Edge, Exit, Function, Module, Substitution, Value};
use crate::passes::edit;

/// Bypassing a block copies its arguments to each edge, and each copy may become a move.
const MAX_COPIED_ARGS: usize = 2;

pub fn run(_: &Module, function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut substitution = Substitution::default();
    let mut changed = remove_trivial_params(function, &cfg, &mut substitution);
    changed |= bypass_empty_blocks(function, &cfg, &mut substitution);
    changed |= edit::merge_straight_lines(function, &mut substitution);
    if changed {
        function.compact(substitution);
    }
}

/// In the graph of which value flows into which parameter, a parameter equals any value that dominates it.
/// That finds every redundant cycle of parameters, in nested and irreducible loops too.
fn remove_trivial_params(function: &mut Function, cfg: &Cfg, substitution: &mut Substitution) -> bool {
    // Node 0 is the root, which leads to each value that is no such parameter.
    let (mut nodes, mut values) = (vec![0; function.value_count()], vec![None]);
    for &param in cfg.blocks().skip(1).flat_map(|block| function.params(block)) {
        nodes[param.index()] = values.len();
        values.push(Some(param));
    }
    let params = values.len();
    if params == 1 {
        return false;
    }
    let mut flows = vec![];
    for edge in function.blocks.values().flat_map(|data| &data.edges) {
        for (&arg, param) in function[edge.args].iter().zip(function.params(edge.target)) {
            if nodes[arg.index()] == 0 {
                nodes[arg.index()] = values.len();
                flows.push((0, values.len() as u32));
                values.push(Some(arg));
            }
            flows.push((nodes[arg.index()] as u32, nodes[param.index()] as u32));
        }
    }
    flows.sort_unstable();
    let mut rest = &flows[..];
    let graph = Cfg::from_successors((0..values.len() as u32).map(|node| {
        let count = rest.iter().take_while(|&&(from, _)| from == node).count();
        rest.split_off(..count).into_iter().flatten().map(|&(_, to)| Block::from_u32(to))
    }));

    let dominators = immediate_dominators(&graph);
    let same = |node: usize| values[dominators[node].index()];
    let pairs = (1..params).filter_map(|node| values[node].zip(same(node)));
    pairs.clone().for_each(|(param, value)| substitution.replace(param, value));
    let changed = pairs.count() > 0;
    if changed {
        edit::retain_params(function, |param| same(nodes[param.index()]).is_none());
    }
    changed
}

/// Goes backward and looks only forward, so a chain takes one step per link and a cycle stays.
fn bypass_empty_blocks(function: &mut Function, cfg: &Cfg, substitution: &mut Substitution) -> bool {
    let mut uses = function.use_counts();
    function.values().for_each(|value| {
        let replacement = substitution.resolve(value);
        if replacement != value {
            uses[replacement.index()] += uses[value.index()];
        }
    });
    // For each block that can be bypassed, which parameter each argument of its jump is, if any.
    let mut bypasses: Vec<Option<SmallVec<[Option<u32>; 2]>>> = vec![None; cfg.block_count()];
    let mut changed = false;
    for block in cfg.blocks().rev() {
        for position in 0..function.blocks[block].edges.len() {
            let edge = function.blocks[block].edges[position];
            substitution.apply(&mut function[edge.args]);
            let Some(sources) = &bypasses[edge.target.index()] else { continue };
            let onward = function.blocks[edge.target].edges[0];
            let arg = |(&arg, source): (&Value, &Option<u32>)| {
                source.map_or(arg, |i| function[edge.args][i as usize])
            };
            let args: SmallVec<[Value; 8]> = function[onward.args].iter().zip(sources).map(arg).collect();
            function[edge.args].iter().for_each(|arg| uses[arg.index()] -= 1);
            args.iter().for_each(|arg| uses[arg.index()] += 1);
            function.blocks[block].edges[position] =
                Edge { target: onward.target, args: function.add_list(args), ..edge };
            changed = true;
        }
        changed |= merge_edges(function, block);
        bypasses[block.index()] = bypass(function, cfg, block, &uses);
    }
    changed
}

fn bypass(function: &Function, cfg: &Cfg, block: Block, uses: &[u32]) -> Option<SmallVec<[Option<u32>; 2]>> {
    let (data, params) = (&function.blocks[block], function.params(block));
    if data.exit != Exit::Jump || !data.insts.is_empty() || data.edges[0].target == block {
        return None;
    }
    let args = &function[data.edges[0].args];
    if cfg.preds(block).len() > 1 && args.len() > params.len() + MAX_COPIED_ARGS {
        return None;
    }
    // In a compact function a block's parameters are in order.
    let source = |arg| params.binary_search(arg).ok().map(|position| position as u32);
    let sources: SmallVec<[_; 2]> = args.iter().map(source).collect();
    let uses: usize = params.iter().map(|param| uses[param.index()] as usize).sum();
    (uses == sources.iter().flatten().count()).then_some(sources)
}

fn merge_edges(function: &mut Function, block: Block) -> bool {
    let data = &function.blocks[block];
    let key = |edge: &Edge| (edge.target, &function[edge.args]);
    match &data.exit {
        Exit::Branch if key(&data.edges[0]) == key(&data.edges[1]) => function.take_edge(block, 0),
        Exit::Switch(cases) => {
            let mut firsts = FxHashMap::default();
            let first = |(edge, position)| *firsts.entry(key(edge)).or_insert(position);
            let numbers: Vec<u32> = data.edges.iter().zip(0..).map(first).collect();
            if firsts.len() == numbers.len() {
                return false;
            }
            edit::set_switch(function, block, cases.iter().map(|&case| numbers[case as usize]).collect());
        }
        _ => return false,
    }
    true
}
