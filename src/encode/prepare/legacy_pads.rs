//! Finding the legacy `try`s of a function again.
//!
//! The decoder gave each a pad, which takes every exception of the body and throws it again to the clauses:
//!
//! ```text
//! call f; caught [all] -> pad
//! pad: e = exception; throw_ref e; caught [tag, all] -> landing, the outer pad
//! landing: e = exception; ...; throw_ref e
//! ```
//!
//! A pad is all effects, so the passes leave it whole. A landing has one edge into it, and since it defines
//! what its `rethrow`s throw, it dominates them. So the blocks that it dominates can be written as the `catch`,
//! and no reference is needed. Two things would spoil that, and the passes hold back from both: copying
//! part of a `try`, and making the graph irreducible. All of this is checked here. Linear.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use super::call_suffixes::{CallSuffixes, set_call_edges, set_pad};
use crate::analysis::{Cfg, Dominators};
use crate::encode::stack::instr::Catch;
use crate::ir::*;

/// Empties the pads, and gives the calls their edges. The suffixes of `function` must be settled.
pub fn find(function: &mut Function) -> Option<()> {
    let cfg = Cfg::new(function);
    if !Dominators::new(&cfg).is_reducible(&cfg) {
        return None;
    }
    let passes_on = blocks_that_pass_exceptions_on(function);
    // For each block, how many edges bring it an exception that is still to be caught.
    let mut unwinding_edges: SecondaryMap<Block, usize> = SecondaryMap::new();
    for block in cfg.blocks() {
        if unwinding_edges[block] > 0 {
            if !passes_on.contains(block) || unwinding_edges[block] < cfg.preds(block).len() {
                return None;
            }
            if let Some(outer) = empty_pad(function, block, &passes_on) {
                unwinding_edges[outer] += 1;
            }
        } else if let Some(Outcomes { returned, clauses, caught }) = function.outcomes(block) {
            if clauses != [Clause::CLEANUP] || caught[0].target <= block {
                return None;
            }
            set_call_edges(function, block, returned, caught[0]);
            unwinding_edges[caught[0].target] += 1;
        }
    }
    Some(())
}

/// The blocks that do nothing but throw again what has just been caught, or jump to one that does.
fn blocks_that_pass_exceptions_on(function: &Function) -> EntitySet<Block> {
    let uses = function.use_counts();
    let mut found = EntitySet::new();
    for (block, data) in function.blocks.iter().rev() {
        let passes_on = match data.insts[..] {
            [] => data.exit == Exit::Jump && found.contains(data.edges[0].target),
            [exception, throw, ..] => {
                function.op(exception) == Op::Exception
                    && function.op(throw) == Op::ThrowRef
                    && function.args(throw) == [exception]
                    && uses[exception.index()] == 1
            }
            _ => false,
        };
        if passes_on {
            found.insert(block);
        }
    }
    found
}

/// Makes a pad of `block`, which passes exceptions on, and returns its outer pad.
fn empty_pad(function: &mut Function, block: Block, passes_on: &EntitySet<Block>) -> Option<Block> {
    let (mut clauses, edges) = match function.outcomes(block) {
        Some(Outcomes { clauses, caught, .. }) => (clauses, caught),
        None if function.blocks[block].insts.is_empty() => {
            (vec![Clause::CLEANUP], function.blocks[block].edges.to_vec())
        }
        None => (vec![], vec![]),
    };
    let mut outer = None;
    if let Some(last) = edges.last()
        && clauses.last() == Some(&Clause::CLEANUP)
        && passes_on.contains(last.target)
    {
        clauses.pop();
        outer = Some(last.target);
    }
    for clause in &mut clauses {
        clause.keeps_exception = false;
    }
    set_pad(function, block, &clauses, &edges);
    outer
}

/// Takes the references to exceptions out of `function`, and notes which `catch` each `rethrow` names.
pub fn name_rethrows(function: &mut Function, suffixes: &mut CallSuffixes) -> Option<()> {
    let cfg = Cfg::new(function);
    let mut catches: SecondaryMap<Value, Option<Catch>> = SecondaryMap::new();
    for block in cfg.blocks() {
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            match function.op(inst) {
                Op::Exception => {
                    catches[inst] = Some(catch_leading_to(block, &cfg, suffixes)?);
                    continue;
                }
                Op::ThrowRef => {
                    suffixes.rethrows[block] = Some(catches[function.args(inst)[0]]?);
                    function.replace(inst, Op::ThrowRef, &[]);
                }
                _ => {}
            }
            function.blocks[block].insts.push(inst);
        }
        if function.uses_in(block).any(|value| catches[value].is_some()) {
            return None;
        }
    }
    Some(())
}

/// The clause that is the only way to `landing`.
fn catch_leading_to(mut landing: Block, cfg: &Cfg, suffixes: &CallSuffixes) -> Option<Catch> {
    while let [pred] = cfg.preds(landing) {
        if let Some(pad) = suffixes.pads[pred.block] {
            return Some(pad.catch(pred.position));
        }
        landing = pred.block;
    }
    None
}
