//! If-conversion: a branch that a profile shows to go both ways, and that only chooses values, becomes `select`s.
//!
//! ```text
//! if (c) x = a + 1 else x = b    =>    x = select(a + 1, b, c)
//! ```
//!
//! Both arms then always run, so they may only compute: nothing in them reads, writes, traps or relies on the branch.
//! A branch that nearly always goes one way is predicted, and cheaper as it is. Linear.

use crate::analysis::Cfg;
use crate::ir::*;
use crate::passes::{Visit, edit};

/// The share of its runs that a branch's rarer edge must have.
const MIN_SHARE: f32 = 0.15;
/// The most instructions in the two arms, with the `select`s.
const MAX_SIZE: usize = 6;

pub fn run(visit: &Visit, function: &mut Function) {
    if visit.measurements.is_none() || visit.context.for_size || function.never_ran() {
        return;
    }
    let cfg = Cfg::new(function);
    let mut changed = false;
    for block in cfg.blocks() {
        if goes_both_ways(function, block) && function.final_suffix(block).is_none() {
            changed |= convert(visit.module, function, &cfg, block);
        }
    }
    if changed {
        let mut substitution = Substitution::default();
        edit::merge_straight_lines(function, &mut substitution);
        function.compact(substitution);
    }
}

fn goes_both_ways(function: &Function, block: Block) -> bool {
    let BlockData { exit: Exit::Branch, edges, .. } = &function.blocks[block] else { return false };
    match (Weight::if_measured(edges[0].weight), Weight::if_measured(edges[1].weight)) {
        (Some(a), Some(b)) => a.min(b) > (a + b) * MIN_SHARE,
        _ => false,
    }
}

/// What lies between one edge of a branch and the join.
struct Arm {
    insts: Vec<Value>,
    onward: Edge,
}

impl Arm {
    fn after(module: &Module, function: &Function, cfg: &Cfg, edge: Edge) -> Arm {
        let data = &function.blocks[edge.target];
        let only_computes = |&inst: &Value| {
            let effects = function.effects(module, inst);
            let is_cheap = function.as_prim(inst).is_some_and(|(family, _)| !family.is_integer_division());
            is_cheap && !effects.may_trap && function.ty(inst).is_integer()
        };
        let is_own = cfg.preds(edge.target).len() == 1 && data.params.len() == 0 && data.exit == Exit::Jump;
        if is_own && data.insts.len() <= MAX_SIZE && data.insts.iter().all(only_computes) {
            Arm { insts: data.insts.clone(), onward: data.edges[0] }
        } else {
            Arm { insts: vec![], onward: edge }
        }
    }
}

/// Converts the branch that ends `block`, if its arms meet at once and are short.
fn convert(module: &Module, function: &mut Function, cfg: &Cfg, block: Block) -> bool {
    let [if_true, if_false] =
        [0, 1].map(|position| Arm::after(module, function, cfg, function.blocks[block].edges[position]));
    if if_true.onward.target != if_false.onward.target {
        return false;
    }
    let (mut args, others) =
        (function[if_true.onward.args].to_vec(), function[if_false.onward.args].to_vec());
    let differing: Vec<usize> =
        (0..args.len()).filter(|&position| args[position] != others[position]).collect();
    let size = if_true.insts.len() + if_false.insts.len() + differing.len();
    if size > MAX_SIZE || differing.iter().any(|&position| !function.ty(args[position]).is_integer()) {
        return false;
    }

    let condition = function.operands(block)[0];
    function.current_position = function.blocks[block].exit_position;
    function.blocks[block].insts.extend(if_true.insts.into_iter().chain(if_false.insts));
    for position in differing {
        let operands = [args[position], others[position], condition];
        args[position] = function.append(block, Op::Select, &operands, Some(function.ty(args[position])));
    }
    function.jump(block, if_true.onward.target, &args);
    true
}
