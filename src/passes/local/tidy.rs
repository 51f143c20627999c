//! Tidies the control-flow graph.
//!
//! - A parameter that only ever receives one value, or itself, is that value.
//! - An edge to a block that does nothing but jump goes straight to where that leads.
//! - Edges of one exit that have the same target and arguments become one.
//! - A block whose only way in is a jump joins its predecessor.
//!
//! No instruction moves past another. Linear.

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Cfg, immediate_dominators};
use crate::ir::{Block, Edge, Exit, Function, Module, Substitution, Value, Weight};
use crate::passes::edit;
use crate::support::Grouped;

/// Bypassing a block copies its arguments to each edge, and each copy may become a move.
const MAX_COPIED_ARGS: usize = 2;

pub fn run(_: &Module, function: &mut Function) {
    let mut substitution = Substitution::default();
    let mut changed = remove_trivial_params(function, &mut substitution);
    changed |= bypass_empty_blocks(function, &mut substitution);
    changed |= edit::merge_straight_lines(function, &mut substitution);
    if changed {
        function.compact(substitution);
    }
}

/// The graph of which value flows into which parameter, in which a parameter equals any value that dominates
/// it. That finds every redundant cycle of parameters, in nested and irreducible loops too.
///
/// Its nodes are typed as blocks, so that the analysis of dominators applies. The root leads to each value that
/// is not a parameter of a join.
struct ValueFlow {
    /// The value of each node. Only the root has none.
    values: PrimaryMap<Block, Option<Value>>,
    nodes: PrimaryMap<Value, Option<Block>>,
    edges: Vec<(Block, Block)>,
}

impl ValueFlow {
    const ROOT: Block = Block::ENTRY;

    fn new(function: &Function, params: &[Value]) -> ValueFlow {
        let mut flow = ValueFlow {
            values: PrimaryMap::with_capacity(params.len() * 3),
            nodes: PrimaryMap::from(vec![None; function.value_count()]),
            edges: Vec::with_capacity(params.len() * 4),
        };
        flow.values.push(None);
        for &param in params {
            flow.nodes[param] = Some(flow.values.push(Some(param)));
        }
        for edge in function.blocks.values().flat_map(|data| &data.edges) {
            for (&arg, &param) in function[edge.args].iter().zip(function.params(edge.target)) {
                let ends = (flow.node(arg), flow.node(param));
                flow.edges.push(ends);
            }
        }
        flow
    }

    fn node(&mut self, value: Value) -> Block {
        if let Some(node) = self.nodes[value] {
            return node;
        }
        let node = self.values.push(Some(value));
        self.nodes[value] = Some(node);
        self.edges.push((ValueFlow::ROOT, node));
        node
    }

    fn to_cfg(&self) -> Cfg {
        let successors = Grouped::from_pairs(self.values.len(), &self.edges);
        Cfg::from_successors(self.values.keys().map(|node| successors[node].iter().copied()))
    }
}

fn remove_trivial_params(function: &mut Function, substitution: &mut Substitution) -> bool {
    let params: Vec<Value> =
        function.blocks.keys().skip(1).flat_map(|block| function.params(block)).copied().collect();
    if params.is_empty() {
        return false;
    }
    let mut flow = ValueFlow::new(function, &params);
    let dominators = immediate_dominators(&flow.to_cfg());
    let mut changed = false;
    for param in params {
        let dominator = dominators[flow.node(param).index()];
        if let Some(same) = flow.values[dominator] {
            substitution.replace(param, same);
            changed = true;
        }
    }
    if changed {
        edit::retain_params(function, |param| !substitution.is_replaced(param));
    }
    changed
}

/// For each argument of the jump of a block that can be bypassed, which of the block's parameters it is, if any.
type Bypass = SmallVec<[Option<u32>; 2]>;

/// Goes backward and looks only forward, so a chain takes one step per link and a cycle stays.
fn bypass_empty_blocks(function: &mut Function, substitution: &mut Substitution) -> bool {
    let mut uses = function.use_counts();
    for value in function.values() {
        if substitution.is_replaced(value) {
            uses[substitution.resolve(value).index()] += uses[value.index()];
        }
    }
    let mut ways_in = vec![0u32; function.blocks.len()];
    for edge in function.blocks.values().flat_map(|data| &data.edges) {
        ways_in[edge.target.index()] += 1;
    }
    let mut bypasses: Vec<Option<Bypass>> = vec![None; function.blocks.len()];
    let mut changed = false;
    for block in function.blocks.keys().rev() {
        for position in 0..function.blocks[block].edges.len() {
            let edge = function.blocks[block].edges[position];
            substitution.apply(&mut function[edge.args]);
            if let Some(bypass) = &bypasses[edge.target.index()] {
                function.blocks[block].edges[position] = edge_past_target(function, edge, bypass, &mut uses);
                changed = true;
            }
        }
        changed |= merge_edges(function, block);
        bypasses[block.index()] = bypass(function, block, ways_in[block.index()], &uses);
    }
    changed
}

/// The edge that does what `edge` and then the jump of its target do. It keeps `uses` up to date.
fn edge_past_target(function: &mut Function, edge: Edge, bypass: &Bypass, uses: &mut [u32]) -> Edge {
    let onward = function.blocks[edge.target].edges[0];
    let mut args: SmallVec<[Value; 8]> = SmallVec::from_slice(&function[onward.args]);
    for (arg, &param) in args.iter_mut().zip(bypass) {
        if let Some(position) = param {
            *arg = function[edge.args][position as usize];
        }
        uses[arg.index()] += 1;
    }
    for arg in &function[edge.args] {
        uses[arg.index()] -= 1;
    }
    Edge { target: onward.target, args: function.add_list(args), weight: edge.weight }
}

fn bypass(function: &Function, block: Block, ways_in: u32, uses: &[u32]) -> Option<Bypass> {
    let (data, params) = (&function.blocks[block], function.params(block));
    if data.exit != Exit::Jump || !data.insts.is_empty() || data.edges[0].target == block {
        return None;
    }
    let args = &function[data.edges[0].args];
    if ways_in > 1 && args.len() > params.len() + MAX_COPIED_ARGS {
        return None;
    }
    // In a compact function a block's parameters are in order.
    let position_of = |arg| params.binary_search(arg).ok().map(|position| position as u32);
    let bypass: Bypass = args.iter().map(position_of).collect();
    // A later block that used a parameter would lose its definition.
    let all_uses: usize = params.iter().map(|param| uses[param.index()] as usize).sum();
    let uses_by_the_jump = bypass.iter().flatten().count();
    if all_uses == uses_by_the_jump { Some(bypass) } else { None }
}

fn merge_edges(function: &mut Function, block: Block) -> bool {
    let data = &function.blocks[block];
    let destination = |edge: &Edge| (edge.target, &function[edge.args]);
    match &data.exit {
        Exit::Branch if destination(&data.edges[0]) == destination(&data.edges[1]) => {
            function.take_edge(block, 0);
            true
        }
        Exit::Switch(cases) => {
            // For each edge, the position of the first that goes to the same place.
            let mut firsts = FxHashMap::default();
            let mut kept: Vec<u32> = vec![];
            for (edge, position) in data.edges.iter().zip(0..) {
                kept.push(*firsts.entry(destination(edge)).or_insert(position));
            }
            if firsts.len() == kept.len() {
                return false;
            }
            let cases = cases.iter().map(|&case| kept[case as usize]).collect();
            let edges = &mut function.blocks[block].edges;
            for (position, first) in kept.into_iter().map(|first| first as usize).enumerate() {
                if first != position {
                    edges[first].weight = Weight::sum([edges[first].weight, edges[position].weight]);
                }
            }
            edit::set_switch(function, block, cases);
            true
        }
        _ => false,
    }
}
