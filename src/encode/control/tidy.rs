//! Tidying a graph: no empty node that only jumps, no needless switch, no straight line in several nodes,
//! and the nodes numbered in reverse postorder. Linear, apart from sorting each node's targets.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::graph::{Graph, Node, Transfer};
use crate::encode::prepare::call_suffixes::Unwind;
use crate::encode::stack::instr::{Instr, producer};
use crate::ir::{Block, Type, reverse_postorder};

pub fn tidy(graph: &mut Graph) {
    bypass_empty_nodes(graph);
    for node in graph.nodes.values_mut() {
        simplify_transfer(node);
    }
    renumber(graph);
    join_lines(graph);
    renumber(graph);
}

fn bypass_empty_nodes(graph: &mut Graph) {
    // For each node, the first one from it onward that does something.
    let mut ends: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    let mut path = vec![];
    for start in graph.nodes.keys() {
        let mut block = start;
        while ends[block].is_none() {
            // Until the path is done, this ends a cycle of empty nodes at its first.
            ends[block] = Some(block);
            path.push(block);
            let node = &graph.nodes[block];
            if let Some(target) = node.jump_target()
                && node.code.is_empty()
            {
                block = target;
            }
        }
        let end = ends[block];
        for passed in path.drain(..) {
            ends[passed] = end;
        }
    }
    graph.retarget(|target| ends[target].expect("every node has been on a path"));
}

/// Drops the cases that the default covers, and turns a short switch into a branch or a jump.
fn simplify_transfer(node: &mut Node) {
    if !matches!(node.transfer, Transfer::Branch(_) | Transfer::Switch) {
        return;
    }
    while let [.., case, default] = node.targets[..]
        && case == default
    {
        node.targets.pop();
    }
    if node.targets.len() == 1 {
        node.transfer = Transfer::Jump;
        discard_top(&mut node.code);
    } else if node.targets.len() == 2 && node.transfer == Transfer::Switch {
        node.transfer = Transfer::Branch(None);
        node.targets.swap(0, 1);
    }
    if let Transfer::Branch(_) = node.transfer {
        remove_double_negation(&mut node.code);
    }
}

fn discard_top(code: &mut Vec<Instr>) {
    if let Some(Instr::Get(_) | Instr::Const(_)) = code.last() {
        code.pop();
    } else {
        code.push(Instr::Drop);
    }
}

/// A branch asks only whether its condition is zero, so `eqz eqz` does nothing for it.
fn remove_double_negation(code: &mut Vec<Instr>) {
    if let Some(last @ 1..) = producer(code)
        && code[last - 1..=last] == [Instr::IsZero(Type::I32); 2]
    {
        code.drain(last - 1..=last);
    }
}

/// Appends each node to its predecessor, if a jump from there is the only way in. A jump to a node that only
/// traps becomes a trap.
fn join_lines(graph: &mut Graph) {
    let cfg = graph.cfg();
    for block in cfg.blocks() {
        while let Some(target) = graph.nodes[block].jump_target() {
            let mut next = match graph.nodes[target].transfer {
                Transfer::Unreachable if graph.nodes[target].code.is_empty() => Node::default(),
                // One node stands for all returns.
                Transfer::Return => break,
                _ if cfg.preds(target).len() > 1 => break,
                _ if !may_join(graph.nodes[block].unwind, graph.nodes[target].unwind) => break,
                _ => std::mem::take(&mut graph.nodes[target]),
            };
            let node = &mut graph.nodes[block];
            node.code.append(&mut next.code);
            node.transfer = next.transfer;
            node.targets = next.targets;
            if node.unwind == Unwind::Never {
                node.unwind = next.unwind;
            }
        }
    }
}

/// Whether code that throws like this may share a node with the `next`. What follows the last call of a `try`
/// stays apart from it, so that it can be written after the handlers.
fn may_join(unwind: Unwind, next: Unwind) -> bool {
    unwind == next || unwind == Unwind::Never || (unwind == Unwind::ToCaller && next == Unwind::Never)
}

/// Drops unreachable nodes, and numbers the others in reverse postorder.
fn renumber(graph: &mut Graph) {
    let nodes = &graph.nodes;
    let successors = |block: Block| nodes[block].successors();
    let order = reverse_postorder(nodes.len(), successors, |block| (nodes[block].rank, block));

    let mut old = std::mem::replace(&mut graph.nodes, PrimaryMap::with_capacity(order.len()));
    let mut numbers = SecondaryMap::with_default(Block::ENTRY);
    for block in order {
        numbers[block] = graph.nodes.push(std::mem::take(&mut old[block]));
    }
    graph.retarget(|target| numbers[target]);
}
