//! Takes a test that no trip changes out of a small loop, by making a copy of the loop for each outcome.
//!
//! ```text
//! loop { a; if (c) b; }    =>    if (c) loop { a; b; } else loop { a; }
//! ```
//!
//! The test is of a value from outside the loop, or a comparison of such values, so making it early has no effect.
//! The branch that this saves is predictable, and worth little. The gain is that the copies may vectorize. So it runs
//! only for machine code, and only on a loop that has no other branch but its exits. Each loop is copied once. Linear.

use crate::analysis::{Cfg, LoopShape, Loops, Pred};
use crate::ir::*;
use crate::passes::edit::ssa_repair::{self, Copies, WorkBudget};
use crate::passes::{Output, Visit, edit};

/// The most instructions that a loop may have.
const MAX_SIZE: usize = 96;

pub fn run(visit: &Visit, function: &mut Function) {
    if visit.context.output != Output::MachineCode || visit.context.for_size {
        return;
    }
    let chosen = choose(function);
    if chosen.is_empty() {
        return;
    }
    let mut copies = Copies::default();
    // One loop may leave straight into the next, so the copy of that edge must lead to the next's preheader too.
    let preheaders: Vec<Block> = chosen.iter().map(|candidate| candidate.entry.split(function)).collect();
    for (candidate, preheader) in chosen.iter().zip(preheaders) {
        candidate.unswitch(function, preheader, &mut copies);
    }
    ssa_repair::repair(function, copies);
    let mut substitution = Substitution::default();
    edit::merge_straight_lines(function, &mut substitution);
    function.compact(substitution);
}

struct Candidate {
    shape: LoopShape,
    entry: Pred,
    /// The blocks that branch on the condition. A loop that has been unrolled has several.
    tests: Vec<Block>,
    /// Whether the loop computes the condition, from values that it does not.
    computes_condition: bool,
    /// Its values that are used after it, each with the block that defines it.
    results: Vec<(Block, Value)>,
}

fn choose(function: &Function) -> Vec<Candidate> {
    if !function.has_loop() {
        return vec![];
    }
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let shapes = loops.shapes(&cfg).into_iter();
    let found: Vec<_> = shapes.filter_map(|shape| Candidate::new(function, shape)).collect();
    if found.is_empty() {
        return found;
    }
    let used_after = loops.values_used_outside(function);
    let mut work = WorkBudget::new(function);
    let mut chosen = vec![];
    for mut candidate in found {
        candidate.results = candidate.shape.results(function, &used_after);
        if work.try_spend(candidate.results.len()) {
            chosen.push(candidate);
        }
    }
    chosen
}

impl Candidate {
    fn new(function: &Function, shape: LoopShape) -> Option<Candidate> {
        let entry = shape.only_entry()?;
        let size: usize = shape.blocks.iter().map(|&block| function.blocks[block].size()).sum();
        if !shape.is_innermost
            || size > MAX_SIZE
            || shape.blocks.iter().any(|&block| function.makes_call(block))
        {
            return None;
        }
        let mut tests = vec![];
        for &block in &shape.blocks {
            let edges = function.blocks[block].edges.iter();
            if edges.filter(|edge| shape.contains(edge.target)).count() > 1 {
                tests.push(block);
            }
        }
        let condition = function.operands(*tests.first()?)[0];
        for &test in &tests {
            if function.blocks[test].exit != Exit::Branch || function.operands(test)[0] != condition {
                return None;
            }
        }
        let computes_condition = defines(function, &shape, condition);
        if computes_condition && !compares_invariants(function, &shape, condition) {
            return None;
        }
        Some(Candidate { shape, entry, tests, computes_condition, results: vec![] })
    }

    fn unswitch(&self, function: &mut Function, preheader: Block, copies: &mut Copies) {
        let first_test = self.tests[0];
        function.current_position = function.blocks[first_test].exit_position;
        let mut condition = function.operands(first_test)[0];
        if self.computes_condition {
            let args = function.args(condition).to_vec();
            condition = function.append(preheader, function.op(condition), &args, Some(Type::I32));
        }

        let region = function.clone_region(&self.shape.blocks);
        let copy_of = |block: Block| region.block(block).expect("the block is in the loop");
        for &(block, result) in &self.results {
            copies.entry(result).or_default().push((copy_of(block), region.value(result)));
        }

        let args = function[function.blocks[preheader].edges[0].args].to_vec();
        let edges =
            [self.shape.header, copy_of(self.shape.header)].map(|header| function.add_edge(header, &args));
        let [if_true, if_false] = [0, 1].map(|position| function.blocks[first_test].edges[position].weight);
        function.set_exit(preheader, Exit::Branch, &[condition], &edges);
        function.weigh_branch(preheader, if_true, if_false);
        for &test in &self.tests {
            function.take_edge(test, 0);
            function.take_edge(copy_of(test), 1);
        }
    }
}

fn defines(function: &Function, shape: &LoopShape, value: Value) -> bool {
    shape.blocks.iter().any(|&block| function.defined_in(block).any(|defined| defined == value))
}

/// Whether `value` is a comparison, which cannot trap, of values from outside the loop.
fn compares_invariants(function: &Function, shape: &LoopShape, value: Value) -> bool {
    let Some((family, args)) = function.as_prim(value) else { return false };
    family.is_comparison() && !args.iter().any(|&arg| defines(function, shape, arg))
}
