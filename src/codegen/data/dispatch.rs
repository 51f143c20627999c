//! Which indirect calls get a dispatch array.
//!
//! An indirect call through a table that never changes can use a *dispatch array*: one code address per
//! element, made for the call's signature, with a routine that traps wherever the call must. So it checks
//! only its index. The signatures with the most calls get arrays, until they fill a budget. The other calls
//! go through the table's elements, and compare types.

use std::cmp::Reverse;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use super::usage::Usage;
use crate::analysis::TableFacts;
use crate::codegen::instantiate::Initial;
use crate::ir::{Module, TableId, TypeId};

/// A signature that has one in this many of a table's elements always gets an array. So those arrays take at
/// most this many times the room of the table.
const DENSE: u64 = 4;
/// How many entries the other arrays may have in all.
const SPARSE_BUDGET: u64 = 1 << 18;

/// The table and the signature of each array, from the most called down.
pub fn choose_arrays(
    module: &Module,
    usage: &Usage,
    facts: &PrimaryMap<TableId, TableFacts>,
    initial: &Initial,
) -> Vec<(TableId, TypeId)> {
    let mut members: FxHashMap<(TableId, TypeId), u64> = FxHashMap::default();
    for (table, elements) in initial.tables.iter() {
        for &func in elements.iter().flatten() {
            for ty in module.types.lineage(module.funcs[func].ty) {
                *members.entry((table, ty)).or_default() += 1;
            }
        }
    }

    let mut wanted: Vec<_> = usage.indirect_calls.iter().collect();
    wanted.sort_by_key(|&(_, calls)| Reverse(calls));
    let mut budget = SPARSE_BUDGET;
    let mut chosen = vec![];
    for (&(table, ty), _) in wanted {
        if !facts[table].constant {
            continue;
        }
        let len = module.tables[table].limits.min;
        let is_dense = members.get(&(table, ty)).is_some_and(|count| count * DENSE >= len);
        if is_dense {
            chosen.push((table, ty));
        } else if len <= budget {
            budget -= len;
            chosen.push((table, ty));
        }
    }
    chosen
}
