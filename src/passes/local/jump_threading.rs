//! Jump threading: an edge that passes a constant to a block that only tests it goes straight to where
//! the test leads.
//!
//! This takes apart the dispatch loop in which Go, and anything else that has `goto`, wraps a function:
//! `loop { switch (pc) { ... pc = 3; continue; ... } }`. The result may be irreducible, so the header of
//! a loop is threaded only for machine code, and only if it is such a switch.
//!
//! The skipped block does nothing but test, and its parameters become variables that the new edges also
//! set. A budget bounds the number of variables times the number of blocks.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Cfg, Frequencies, Loops, Pred};
use crate::ir::*;
use crate::passes::edit::ssa_repair::{self, Copies, WorkBudget};
use crate::passes::{Remark, Visit};

/// The most instructions that a test may have.
const MAX_TEST: usize = 2;

pub fn run(visit: &Visit, function: &mut Function) {
    let edges = thread(function, visit.context.structured);
    if edges > 0 {
        visit.note(|| Remark::Threaded { edges });
    }
}

/// A block that does nothing but test its parameters.
struct Test {
    block: Block,
    shortcuts: Vec<Shortcut>,
    /// The positions of the parameters that other blocks use.
    variables: Vec<usize>,
}

/// An edge into a test that decides it.
struct Shortcut {
    edge: Pred,
    /// The position of the edge that the test then takes.
    outcome: usize,
}

/// Returns how many edges it redirected.
fn thread(function: &mut Function, structured: bool) -> usize {
    let tests = choose(function, structured);
    if tests.is_empty() {
        return 0;
    }
    if function.measured_entries().is_some() {
        discount_shortcuts(function, &tests);
    }
    // An edge may leave one test and enter another, so none is redirected until all have been read.
    let mut copies = Copies::default();
    let mut redirections = vec![];
    for test in &tests {
        let mut landings = FxHashMap::default();
        for &Shortcut { edge, outcome } in &test.shortcuts {
            let landing =
                *landings.entry(outcome).or_insert_with(|| add_landing(function, test, outcome, &mut copies));
            redirections.push((edge, landing));
        }
    }
    for &(edge, landing) in &redirections {
        edge.redirect(function, landing);
    }
    ssa_repair::repair(function, copies);
    function.compact(Substitution::default());
    redirections.len()
}

/// Takes the runs of the shortcuts off the counts of their tests' edges.
///
/// Once a function has been inlined, its counts are an average over all its callers, and may not add up. So an edge
/// keeps some of its count, unless its test is the header of a loop, whose edges were counted together.
fn discount_shortcuts(function: &mut Function, tests: &[Test]) {
    const LEAST_SHARE_LEFT: f32 = 1.0 / 32.0;
    let cfg = Cfg::new(function);
    let frequencies = Frequencies::new(function, &cfg, &Loops::new(&cfg));
    for test in tests {
        let edges = &mut function.blocks[test.block].edges;
        let Some(total) = Weight::if_measured(Weight::sum(edges.iter().map(|edge| edge.weight))) else {
            continue;
        };
        let mut skipped = vec![0.0; edges.len()];
        for shortcut in &test.shortcuts {
            skipped[shortcut.outcome] +=
                total * (frequencies.edge(cfg.edge(shortcut.edge)) / frequencies.block(test.block));
        }
        let least_share = if cfg.has_back_edge_to(test.block) { 0.0 } else { LEAST_SHARE_LEFT };
        for (edge, skipped) in edges.iter_mut().zip(skipped) {
            if let Some(weight) = &mut edge.weight {
                weight.count = (weight.count - skipped).max(weight.count * least_share);
            }
        }
    }
}

/// Adds a block that has a copy of the test's parameters, and goes on as the test does for `outcome`.
fn add_landing(function: &mut Function, test: &Test, outcome: usize, copies: &mut Copies) -> Block {
    let params = function.params(test.block).to_vec();
    let types: Vec<Type> = params.iter().map(|&param| function.ty(param)).collect();
    let landing = function.add_block(&types);
    let own_params = function.params(landing);
    for &position in &test.variables {
        copies.entry(params[position]).or_default().push((landing, own_params[position]));
    }
    let onward = function.blocks[test.block].edges[outcome];
    let mut args = function[onward.args].to_vec();
    for arg in &mut args {
        if let Ok(position) = params.binary_search(arg) {
            *arg = own_params[position];
        }
    }
    function.jump(landing, onward.target, &args);
    landing
}

fn choose(function: &Function, structured: bool) -> Vec<Test> {
    if !function.blocks.keys().any(|block| may_be_test(function, block)) {
        return vec![];
    }
    let cfg = Cfg::new(function);
    let found: Vec<Test> = cfg.blocks().filter_map(|block| test(function, &cfg, block, structured)).collect();
    if found.is_empty() {
        return found;
    }
    let used_elsewhere = used_outside_their_block(function);
    let mut budget = WorkBudget::new(function);
    let mut chosen = vec![];
    for mut test in found {
        // A shortcut skips the test's instructions, so nothing after them may need their values.
        let data = &function.blocks[test.block];
        let is_passed_on = |inst: &Value| data.edges.iter().any(|edge| function[edge.args].contains(inst));
        if data.insts.iter().any(|inst| used_elsewhere.contains(*inst) || is_passed_on(inst)) {
            continue;
        }
        let params = function.params(test.block);
        test.variables =
            (0..params.len()).filter(|&position| used_elsewhere.contains(params[position])).collect();
        if budget.try_spend(test.variables.len()) {
            chosen.push(test);
        }
    }
    chosen
}

fn used_outside_their_block(function: &Function) -> EntitySet<Value> {
    let homes = function.homes();
    let mut used = EntitySet::new();
    for block in function.blocks.keys() {
        used.extend(function.uses_in(block).filter(|&value| homes[value] != block));
    }
    used
}

fn may_be_test(function: &Function, block: Block) -> bool {
    let data = &function.blocks[block];
    data.edges.len() >= 2 && !function.params(block).is_empty() && data.insts.len() <= MAX_TEST
}

fn test(function: &Function, cfg: &Cfg, block: Block, structured: bool) -> Option<Test> {
    let data = &function.blocks[block];
    if !may_be_test(function, block) {
        return None;
    }
    let is_header = cfg.has_back_edge_to(block);
    if is_header && (structured || !matches!(data.exit, Exit::Switch(_))) {
        return None;
    }
    let mut shortcuts = vec![];
    for &edge in cfg.preds(block) {
        if let Some(outcome) = outcome(function, block, edge) {
            shortcuts.push(Shortcut { edge, outcome });
        }
    }
    // A loop is worth making irreducible only if most of its edges gain.
    let needed = if is_header { cfg.preds(block).len().div_ceil(2) } else { 1 };
    if shortcuts.len() < needed {
        return None;
    }
    Some(Test { block, shortcuts, variables: vec![] })
}

/// The position of the edge that `block` takes when it is entered by `edge`, if the arguments decide it.
/// Every instruction must fold, which also shows that it has no effect and does not trap.
fn outcome(function: &Function, block: Block, edge: Pred) -> Option<usize> {
    let data = &function.blocks[block];
    let known = |value: &Value, results: &[Const]| {
        if let Ok(position) = function.params(block).binary_search(value) {
            function.constant(edge.args(function)[position])
        } else if let Ok(position) = data.insts.binary_search(value) {
            Some(results[position])
        } else {
            function.constant(*value)
        }
    };
    let mut results = SmallVec::<[Const; MAX_TEST]>::new();
    for &inst in &data.insts {
        let args: Option<SmallVec<[Const; 3]>> =
            function.args(inst).iter().map(|arg| known(arg, &results)).collect();
        results.push(fold(function.op(inst), &args?)?);
    }
    Some(data.exit.edge_taken(known(&function.operands(block)[0], &results)?))
}
