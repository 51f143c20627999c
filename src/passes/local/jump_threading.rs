//! Jump threading: an edge that passes a constant to a block that only tests it goes straight to where
//! the test leads.
//!
//! This takes apart the dispatch loop in which Go, and anything else that has `goto`, wraps a function:
//! `loop { switch (pc) { ... pc = 3; continue; ... } }`. The result may be irreducible, so the header of
//! a loop is threaded only for machine code, and only if it is such a switch.
//!
//! The skipped block does nothing but test, and its parameters become variables that the new edges also
//! set. A budget bounds the number of variables times the number of blocks.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Cfg, Pred};
use crate::ir::*;
use crate::passes::edit::ssa_repair::{self, Copies, WorkBudget};
use crate::passes::{Context, Remark};

/// The most instructions that a test may have.
const MAX_TEST: usize = 2;

pub fn run(program: &mut Program, context: &Context) {
    program.transform_functions(|module, id, function| {
        let edges = thread(function, context.structured);
        if edges > 0 {
            context.note(module, id, || Remark::Threaded { edges });
        }
    });
}

/// A block that tests its parameters, with the edges into it that decide the test and where each goes on.
struct Test {
    block: Block,
    shortcuts: Vec<(Pred, usize)>,
    /// The positions of the parameters that other blocks use.
    variables: Vec<usize>,
}

fn thread(function: &mut Function, structured: bool) -> usize {
    let tests = choose(function, structured);
    if tests.is_empty() {
        return 0;
    }
    // Each shortcut goes through a new block, which has a copy of the parameters of the one it skips.
    let mut copies = Copies::default();
    let mut redirections = vec![];
    for Test { block, shortcuts, variables } in &tests {
        let params = function.params(*block).to_vec();
        let types: Vec<Type> = params.iter().map(|&param| function.ty(param)).collect();
        let mut landings = FxHashMap::default();
        for &(pred, position) in shortcuts {
            let landing = *landings.entry(position).or_insert_with(|| {
                let (landing, onward) = (function.add_block(&types), function.blocks[*block].edges[position]);
                let own = function.params(landing);
                variables.iter().for_each(|&i| copies.entry(params[i]).or_default().push((landing, own[i])));
                let copy = |arg: &Value| params.binary_search(arg).map_or(*arg, |i| own[i]);
                let args: Vec<Value> = function[onward.args].iter().map(copy).collect();
                function.jump(landing, onward.target, &args);
                landing
            });
            redirections.push((pred, landing));
        }
    }
    redirections
        .iter()
        .for_each(|&(pred, landing)| function.blocks[pred.block].edges[pred.position].target = landing);
    ssa_repair::repair(function, copies);
    function.compact(Substitution::default());
    redirections.len()
}

fn choose(function: &Function, structured: bool) -> Vec<Test> {
    let cfg = Cfg::new(function);
    let mut tests: Vec<Test> =
        cfg.blocks().filter_map(|block| test(function, &cfg, block, structured)).collect();
    if tests.is_empty() {
        return tests;
    }
    let homes = function.homes();
    let mut used_elsewhere = vec![false; function.value_count()];
    for block in function.blocks.keys() {
        function.uses_in(block).for_each(|value| used_elsewhere[value.index()] |= homes[value] != block);
    }
    let mut budget = WorkBudget::new(function);
    tests.retain_mut(|test| {
        let (data, params) = (&function.blocks[test.block], function.params(test.block));
        let is_passed = |inst: &Value| data.edges.iter().any(|edge| function[edge.args].contains(inst));
        test.variables = (0..params.len()).filter(|&i| used_elsewhere[params[i].index()]).collect();
        !data.insts.iter().any(|inst| used_elsewhere[inst.index()] || is_passed(inst))
            && budget.try_spend(test.variables.len())
    });
    tests
}

fn test(function: &Function, cfg: &Cfg, block: Block, structured: bool) -> Option<Test> {
    let (data, params) = (&function.blocks[block], function.params(block));
    let is_header = cfg.preds(block).last().is_some_and(|pred| pred.block >= block);
    let is_switch = matches!(data.exit, Exit::Switch(_));
    if data.edges.len() < 2
        || params.is_empty()
        || data.insts.len() > MAX_TEST
        || is_header && (!is_switch || structured)
    {
        return None;
    }
    // Every instruction must fold, which also shows that it has no effect and does not trap.
    let outcome = |pred: Pred| {
        let mut results = SmallVec::<[Const; MAX_TEST]>::new();
        let known = |value: &Value, results: &[Const]| match params.binary_search(value) {
            Ok(position) => function.constant(pred.args(function)[position]),
            Err(_) => data.insts.binary_search(value).map_or(function.constant(*value), |i| Some(results[i])),
        };
        for &inst in &data.insts {
            let args: Option<SmallVec<[Const; 3]>> =
                function.args(inst).iter().map(|arg| known(arg, &results)).collect();
            results.push(fold(function.op(inst), &args?)?);
        }
        Some((pred, data.exit.edge_taken(known(&function.operands(block)[0], &results)?)))
    };
    let shortcuts: Vec<_> = cfg.preds(block).iter().copied().filter_map(outcome).collect();
    let pays = if is_header { shortcuts.len() * 2 >= cfg.preds(block).len() } else { !shortcuts.is_empty() };
    pays.then_some(Test { block, shortcuts, variables: vec![] })
}
