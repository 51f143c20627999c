//! Giving the calls that have the same handlers one pad, for which they can share a `try_table`.
//!
//! ```text
//! call f; caught [t] -> h(x, 1)          call f -> pad(1)
//! call g; caught [t] -> h(x, 2)    =>    call g -> pad(2)
//!                                        pad(p): [t] -> h(x, p)
//! ```
//!
//! Nothing but an exception can enter a pad, so it must never become the entry of a loop. Hence calls share
//! one only if each of their edges goes the same way, forward or back, and only in a reducible function. Linear.

use rustc_hash::FxHashMap;

use super::call_suffixes::{set_call_edges, set_pad};
use crate::analysis::{Cfg, Dominators};
use crate::ir::*;

/// What calls must have in common to share a pad.
#[derive(PartialEq, Eq, Hash)]
struct Handlers {
    clauses: Vec<Clause>,
    /// For each clause its target, and whether the edge goes back.
    targets: Vec<(Block, bool)>,
    /// The block of the call, if it is not to share.
    owner: Option<Block>,
}

/// The suffixes of `function` must be settled.
pub fn make(function: &mut Function) {
    let cfg = Cfg::new(function);
    let is_reducible = Dominators::new(&cfg).is_reducible(&cfg);
    let mut groups: Vec<Vec<(Block, Outcomes)>> = vec![];
    let mut positions = FxHashMap::default();
    for block in cfg.blocks() {
        let Some(outcomes) = function.outcomes(block) else { continue };
        let handlers = Handlers {
            clauses: outcomes.clauses.clone(),
            targets: outcomes.caught.iter().map(|edge| (edge.target, edge.target <= block)).collect(),
            owner: if is_reducible { None } else { Some(block) },
        };
        let position = *positions.entry(handlers).or_insert(groups.len());
        if position == groups.len() {
            groups.push(vec![]);
        }
        groups[position].push((block, outcomes));
    }
    for calls in groups {
        share_pad(function, &calls);
    }
}

/// The pad gets a parameter for each distinct way in which the calls differ in an argument.
fn share_pad(function: &mut Function, calls: &[(Block, Outcomes)]) {
    let (_, model) = &calls[0];
    let mut params = vec![];
    let mut args_of_calls = vec![vec![]; calls.len()];
    let mut param_of_column = FxHashMap::default();
    let mut edges = vec![];
    for (clause, edge) in model.caught.iter().enumerate() {
        let mut args = function[edge.args].to_vec();
        for (position, arg) in args.iter_mut().enumerate() {
            let column: Vec<Value> =
                calls.iter().map(|(_, outcomes)| function[outcomes.caught[clause].args][position]).collect();
            if column.iter().all(|other| other == arg) {
                continue;
            }
            let ty = function.ty(function.params(edge.target)[position]);
            *arg = *param_of_column.entry((column, ty)).or_insert_with_key(|(column, _)| {
                for (args_of_call, &value) in args_of_calls.iter_mut().zip(column) {
                    args_of_call.push(value);
                }
                let param = function.add_param(ty);
                function.narrow_type(param, ty);
                params.push(param);
                param
            });
        }
        edges.push(function.add_edge(edge.target, &args));
    }

    let pad = function.add_block(&[]);
    function.blocks[pad].params = function.add_list(params);
    set_pad(function, pad, &model.clauses, &edges);
    for ((block, outcomes), args) in calls.iter().zip(args_of_calls) {
        let to_pad = function.add_edge(pad, &args);
        set_call_edges(function, *block, outcomes.returned, to_pad);
    }
}
