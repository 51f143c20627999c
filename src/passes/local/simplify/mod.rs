//! Constant folding, algebra and value numbering, in one walk down the dominator tree.
//!
//! Each integer has a range, from its operands and from the branches that lead to the present block:
//! `x` is 7 below the true edge of `x == 7`, and `x < 20` holds below that of `x < 10`. An exit whose
//! outcome is known becomes a jump. An operation that may trap is replaced only by an equal one that
//! dominates it, or when its operands show that it does not trap. Linear.
//!
//! The canonical forms, which rules only ever move toward:
//!
//! - A constant is the right operand, and `x - c` is `x + -c`.
//! - Nothing tests a comparison against zero, and no condition is a test against zero.
//! - Comparisons and `x + c` are shared only within a block. They fold into flags and addresses, so
//!   keeping one for later would cost a register and save nothing.

mod arithmetic;
mod builder;
mod comparisons;
mod conversions;
mod references;

use std::borrow::Cow;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::analysis::{Cfg, Dominators, Pred, Range};
use crate::ir::{Block, Exit, Function, List, Module, Op, Substitution, Type, Value};
use crate::passes::edit;
use builder::Builder;

/// The most cases that a switch may have for its edges to narrow its index. Searching the cases for each edge
/// would be quadratic in a large one.
const MAX_CASES: usize = 32;

pub fn run(module: &Module, function: &mut Function) {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let mut walk = Walk {
        cfg: &cfg,
        dominators: &dominators,
        states: vec![State::Unvisited; cfg.block_count()],
        taken: vec![None; cfg.block_count()],
        trivial: vec![false; function.value_count()],
        insts: vec![],
        has_changed: false,
        substitution: Substitution::default(),
        builder: Builder::new(module, function, &dominators),
    };
    for &block in dominators.preorder() {
        walk.block(block);
    }
    walk.finish();
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unvisited,
    Reached,
    Unreachable,
}

struct Walk<'a> {
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    states: Vec<State>,
    /// For each block, the edge that it is known to leave by. Edges stay in place until the end.
    taken: Vec<Option<usize>>,
    /// The parameters that have been replaced.
    trivial: Vec<bool>,
    /// Room for the old instructions of the present block.
    insts: Vec<Value>,
    has_changed: bool,
    substitution: Substitution,
    builder: Builder<'a>,
}

impl Walk<'_> {
    fn block(&mut self, block: Block) {
        let mut preds = Cow::Borrowed(self.cfg.preds(block));
        if !preds.iter().all(|&pred| self.may_be_taken(pred)) {
            preds.to_mut().retain(|&pred| self.may_be_taken(pred));
        }
        let mut entries = preds.iter().filter(|pred| !self.dominators.dominates(block, pred.block));
        let (first, second) = (entries.next().copied(), entries.next());
        if first.is_none() && block != Block::ENTRY {
            self.states[block.index()] = State::Unreachable;
            return;
        }
        self.builder.enter(block);
        if let Some(first) = first
            && self.states[first.block.index()] == State::Reached
        {
            if second.is_none() {
                self.learn(first);
            }
            self.params(block, &preds);
        }
        self.states[block.index()] = State::Reached;

        let mut insts = std::mem::take(&mut self.insts);
        insts.append(&mut self.builder.function.blocks[block].insts);
        for &inst in &insts {
            let op = self.builder.function.op(inst);
            self.update(self.builder.function.arg_list(inst));
            let value = self.builder.place(inst);
            if value != inst {
                self.substitution.replace(inst, value);
            }
            self.has_changed |=
                value != inst || matches!(op, Op::Gc(_)) && self.builder.function.op(inst) != op;
        }
        self.has_changed |= self.builder.function.blocks[block].insts.len() != insts.len();
        insts.clear();
        self.insts = insts;
        self.exit(block);
    }

    fn may_be_taken(&self, pred: Pred) -> bool {
        self.states[pred.block.index()] != State::Unreachable
            && self.taken[pred.block.index()].is_none_or(|position| position == pred.position)
    }

    /// Replaces each of `operands` by what it is known to be in the present block.
    #[inline]
    fn update(&mut self, operands: List) {
        for position in 0..operands.len() {
            let old = self.builder.function[operands][position];
            let new = self.builder.refined(self.substitution.resolve(old));
            if new != old {
                self.builder.function[operands][position] = new;
                self.has_changed = true;
            }
        }
    }

    /// Notes what follows from the block being entered only by the edge `pred`.
    fn learn(&mut self, pred: Pred) {
        let function = &self.builder.function;
        match &function.blocks[pred.block].exit {
            Exit::Branch => self.builder.assume(function.operands(pred.block)[0], pred.position == 0),
            Exit::Switch(cases) if cases.len() <= MAX_CASES => {
                let range = indices_taking(cases, pred.position);
                self.builder.confine(function.operands(pred.block)[0], range);
            }
            _ => {}
        }
    }

    /// Replaces each parameter that receives one value, and finds the ranges of the others.
    fn params(&mut self, block: Block, preds: &[Pred]) {
        let mut args: SmallVec<[(Block, Value); 8]> = SmallVec::new();
        let complete = preds.iter().all(|pred| self.states[pred.block.index()] == State::Reached);
        for position in 0..self.builder.function.params(block).len() {
            let function = &self.builder.function;
            let param = function.params(block)[position];
            args.clear();
            for pred in preds {
                let arg = self.substitution.resolve(pred.args(function)[position]);
                if arg != param {
                    args.push((pred.block, arg));
                }
            }
            let (_, only) =
                *args.iter().find(|&&(_, arg)| function.constant(arg).is_none()).unwrap_or(&args[0]);
            if args.iter().all(|&(from, arg)| arg == only || self.builder.equals_in(from, only, arg)) {
                self.substitution.replace(param, only);
                self.builder.inherit_uses(param, only);
                self.trivial[param.index()] = true;
                self.has_changed = true;
            } else if complete {
                self.builder.join(param, args.iter().map(|&(_, arg)| arg));
            }
        }
    }

    fn exit(&mut self, block: Block) {
        let operands = self.builder.function.blocks[block].operands;
        self.update(operands);
        // An argument stays a variable even where its value is known: it may already be in place.
        self.taken[block.index()] = match &self.builder.function.blocks[block].exit {
            Exit::Branch => self.decide_branch(block),
            Exit::Switch(cases) => {
                only_edge_taken(cases, self.builder.range(self.builder.function[operands][0]))
            }
            _ => None,
        };
    }

    /// The position of the edge that the branch is known to take. If none is, its condition gets simpler.
    fn decide_branch(&mut self, block: Block) -> Option<usize> {
        let operands = self.builder.function.blocks[block].operands;
        let (condition, inverted) = comparisons::condition(&self.builder, self.builder.function[operands][0]);
        if let Some(holds) = self.builder.truth(condition) {
            return Some(if holds != inverted { 0 } else { 1 });
        }
        // Swapping the edges must wait until the end, when nothing names them by position any more.
        self.has_changed |= inverted || self.builder.function[operands][0] != condition;
        if !inverted {
            self.builder.function[operands][0] = condition;
        }
        None
    }

    fn finish(mut self) {
        let loses_edges = self.taken.iter().any(Option::is_some);
        if !self.has_changed && !loses_edges {
            // Only constants may have been added, to reason with.
            if self.builder.function.value_count() > self.trivial.len() {
                self.builder.function.compact_values(self.substitution);
            }
            return;
        }
        for block in self.cfg.blocks().filter(|block| self.states[block.index()] == State::Reached) {
            if let Some(position) = self.taken[block.index()] {
                self.builder.function.take_edge(block, position);
            } else if self.builder.function.blocks[block].exit == Exit::Branch {
                invert_test(&mut self.builder, block);
            }
        }
        let function = self.builder.function;
        edit::retain_params(function, |param| !self.trivial[param.index()]);
        if loses_edges {
            function.compact(self.substitution);
        } else {
            function.compact_values(self.substitution);
            function.changes.add(1);
        }
    }
}

/// A range that includes every index for which a switch takes the edge at `position`.
fn indices_taking(cases: &[u32], position: usize) -> Range {
    let leads_there = |&case: &u32| case as usize == position;
    let first = cases.iter().position(leads_there).unwrap_or(0) as u64;
    let last = match cases.iter().rposition(leads_there) {
        Some(last) if last + 1 < cases.len() => last as u64,
        // The last case is the default, which takes every greater index too.
        _ => u64::MAX,
    };
    Range::between(Type::I32, first, last)
}

/// The position of the edge that a switch takes for every index in `indices`, if that is always the same.
fn only_edge_taken(cases: &[u32], indices: Range) -> Option<usize> {
    let case = |index: u64| (index as usize).min(cases.len() - 1);
    let possible = &cases[case(indices.min())..=case(indices.max())];
    if possible.iter().all(|&edge| edge == possible[0]) { Some(possible[0] as usize) } else { None }
}

/// `branch x == 0, a, b` => `branch x, b, a`
fn invert_test(builder: &mut Builder, block: Block) {
    let operands = builder.function.blocks[block].operands;
    if let (condition, true) = comparisons::condition(builder, builder.function[operands][0]) {
        builder.function[operands][0] = condition;
        builder.function.blocks[block].edges.swap(0, 1);
    }
}
