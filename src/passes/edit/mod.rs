//! Changes to a function that several passes make.

pub mod extract_bits;
pub mod handlers;
pub mod retype;
pub mod ssa_repair;

use cranelift_entity::{EntityRef, EntitySet};
use smallvec::SmallVec;

use crate::analysis::{Cfg, Progress, Solution};
use crate::ir::*;
use crate::support::reachable;

/// Unlinks each instruction that `keep` rejects, and says whether there was one.
pub fn retain_insts(function: &mut Function, mut keep: impl FnMut(&Function, Value) -> bool) -> bool {
    let mut changed = false;
    for block in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        let before = insts.len();
        insts.retain(|&inst| keep(function, inst));
        changed |= insts.len() < before;
        function.blocks[block].insts = insts;
    }
    changed
}

/// Drops each block parameter that `keep` rejects, with its arguments. The entry's stay.
pub fn retain_params(function: &mut Function, keep: impl Fn(Value) -> bool) {
    let loses_params: Vec<bool> = function
        .blocks
        .values()
        .map(|data| !function[data.params].iter().all(|&param| keep(param)))
        .collect();
    if !loses_params[1..].contains(&true) {
        return;
    }
    let retained = |function: &mut Function, list: List, params: List| {
        function.retained_list(list, |function, position| keep(function[params][position]))
    };
    for block in function.blocks.keys() {
        for position in 0..function.blocks[block].edges.len() {
            let Edge { target, args, .. } = function.blocks[block].edges[position];
            if loses_params[target.index()] {
                function.blocks[block].edges[position].args =
                    retained(function, args, function.blocks[target].params);
            }
        }
    }
    for block in function.blocks.keys().skip(1).filter(|block| loses_params[block.index()]) {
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
        return function.take_edge(block, only as usize);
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
    data.exit = Exit::Switch(cases.into());
    data.edges = edges;
}

/// Joins each block whose only way in is a jump to its predecessor, and says whether there was one.
pub fn merge_straight_lines(function: &mut Function, substitution: &mut Substitution) -> bool {
    // Only edges from blocks that are still reachable count.
    let mut ways_in = vec![0u32; function.blocks.len()];
    let mut stack = vec![Block::ENTRY];
    while let Some(block) = stack.pop() {
        for edge in &function.blocks[block].edges {
            ways_in[edge.target.index()] += 1;
            if ways_in[edge.target.index()] == 1 {
                stack.push(edge.target);
            }
        }
    }

    let mut changed = false;
    for block in function.blocks.keys().filter(|&block| block == Block::ENTRY || ways_in[block.index()] > 0) {
        while function.blocks[block].exit == Exit::Jump {
            let Edge { target, args, .. } = function.blocks[block].edges[0];
            if ways_in[target.index()] > 1 {
                break;
            }
            let mut next = std::mem::take(&mut function.blocks[target]);
            for (&param, &arg) in function[next.params].iter().zip(&function[args]) {
                substitution.replace(param, arg);
            }
            function.blocks[block].insts.append(&mut next.insts);
            function.blocks[block].take_exit_of(&mut next);
            changed = true;
        }
    }
    changed
}

/// A parameter to add to a block, with an argument for each edge into it.
pub struct NewParam {
    pub block: Block,
    pub param: Value,
    pub args: Vec<Value>,
}

pub fn add_params(function: &mut Function, cfg: &Cfg, params: &mut [NewParam]) {
    params.sort_by_key(|new| new.block);
    for params in params.chunk_by(|a, b| a.block == b.block) {
        let block = params[0].block;
        let old = function.blocks[block].params;
        function.blocks[block].params = function.extended_list(old, params.iter().map(|new| new.param));
        for (index, pred) in cfg.preds(block).iter().enumerate() {
            let old = function.blocks[pred.block].edges[pred.position].args;
            let args = function.extended_list(old, params.iter().map(|new| new.args[index]));
            function.blocks[pred.block].edges[pred.position].args = args;
        }
    }
}

/// Replaces what `solution` found constant, and cuts control flow where it found that control stops.
/// Instructions stay, for their effects. The solution counts them, so none may have been added or removed since it was
/// found. Says whether anything changed.
pub fn apply_solution(function: &mut Function, solution: &Solution, substitution: &mut Substitution) -> bool {
    let mut replaced = EntitySet::new();
    for &(value, constant) in &solution.constants {
        replaced.insert(value);
        substitution.replace(value, function.add_const(constant));
    }
    if solution.constants.iter().any(|&(value, _)| function.op(value) == Op::Param) {
        retain_params(function, |param| !replaced.contains(param));
    }

    let mut changed = !solution.constants.is_empty();
    for (block, &progress) in function.blocks.keys().zip(&solution.progress) {
        if progress == Progress::AnyEdge {
            continue;
        }
        let data = &mut function.blocks[block];
        match progress {
            Progress::OneEdge(position) => function.take_edge(block, position as usize),
            Progress::Before(last)
                if data.exit != Exit::Unreachable || last as usize + 1 < data.insts.len() =>
            {
                data.insts.truncate(last as usize + 1);
                let stops_control = data.insts[last as usize];
                function.set_exit(block, Exit::Unreachable, &[], &[]);
                function.blocks[block].exit_position = function.position(stops_control);
            }
            _ => continue,
        }
        changed = true;
    }
    changed
}

/// Empties each block that cannot be reached, so that it is no one's predecessor.
pub fn clear_unreachable(function: &mut Function) {
    let reached = reachable([Block::ENTRY], |block, successors| {
        successors.extend(function.blocks[block].edges.iter().map(|edge| edge.target));
    });
    for (_, data) in function.blocks.iter_mut().filter(|&(block, _)| !reached.contains(block)) {
        *data = BlockData { params: data.params, ..BlockData::default() };
    }
}

/// Makes `function` trap at once, since it is never called.
pub fn replace_by_trap(function: &mut Function, signature: &Signature) {
    *function = Function::standing_for(function);
    let entry = function.add_block(&signature.params);
    function.set_exit(entry, Exit::Unreachable, &[], &[]);
}

/// Replaces each call, or other instruction, that `is_replaced` accepts by control flow of its own.
///
/// `expand` gets the call, the block that now ends where the call was, and the block that goes on after it,
/// whose parameters are the results. It must lead from the one to the other, and what it adds has the call's
/// position.
pub fn expand_calls(
    module: &Module,
    function: &mut Function,
    substitution: &mut Substitution,
    is_replaced: impl Fn(Value) -> bool,
    mut expand: impl FnMut(&mut Function, Value, Block, Block),
) {
    for first in function.blocks.keys() {
        if !function.blocks[first].insts.iter().any(|&inst| is_replaced(inst)) {
            continue;
        }
        let mut old = std::mem::take(&mut function.blocks[first]);
        function.blocks[first].params = old.params;
        let mut block = first;
        for inst in std::mem::take(&mut old.insts) {
            match function.op(inst) {
                Op::Result(position) if is_replaced(function.args(inst)[0]) => {
                    substitution.replace(inst, function.params(block)[position as usize]);
                }
                op if is_replaced(inst) => {
                    let next = match module.callee_signature(op) {
                        Some(signature) => function.add_block(&signature.results),
                        None => function.add_block(function.result_type(inst).as_slice()),
                    };
                    if let &[result] = function.params(next) {
                        substitution.replace(inst, result);
                    }
                    function.current_position = function.position(inst);
                    expand(function, inst, block, next);
                    block = next;
                }
                _ => function.blocks[block].insts.push(inst),
            }
        }
        function.blocks[block].take_exit_of(&mut old);
    }
}

/// Adds `body` to the program as a specialized copy of `original`.
pub fn add_clone(program: &mut Program, original: FuncId, mut body: Function, number: u32) -> FuncId {
    body.changes.add_everything();
    program.module.funcs.push(FuncDecl { clone: number, ..program.module.funcs[original].clone() });
    program.bodies.push(Some(body))
}
