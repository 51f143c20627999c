//! Unrolls a small loop whose number of trips is a small constant.
//!
//! Running the loop's arithmetic from its first values shows on which trip it leaves, and that many copies of
//! its body are put before it. Peeling trips is right whatever their true number. Constant propagation then
//! folds the tests of each copy, and finds that the loop itself is never reached.
//!
//! Each loop costs a bounded number of steps, and a budget bounds the growth of a function.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Cfg, Loop, Loops, Pred};
use crate::ir::*;
use crate::passes::Context;
use crate::passes::edit::ssa_repair::{self, Copies, WorkBudget};

/// The most instructions that all the copies of one loop may have.
const MAX_SIZE: usize = 256;
const MAX_TRIPS: usize = 16;

pub fn run(program: &mut Program, context: &Context) {
    if context.for_size {
        return;
    }
    program.transform_functions(|_, _, function| {
        let counted = choose(function);
        if !counted.is_empty() {
            let mut copies = Copies::default();
            counted.iter().for_each(|counted| counted.peel(function, &mut copies));
            ssa_repair::repair(function, copies);
            function.compact(Substitution::default());
        }
    });
}

struct Counted {
    /// The header comes first.
    members: Vec<Block>,
    entry: Pred,
    latch: Pred,
    trips: usize,
    size: usize,
    /// Its values that are used after it.
    results: Vec<Value>,
}

fn choose(function: &Function) -> Vec<Counted> {
    if !function.has_loop() {
        return vec![];
    }
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let found = loops.members().into_iter().zip(0..);
    let mut counted: Vec<_> = found
        .filter_map(|(members, index)| Counted::find(function, &cfg, &loops, Loop::new(index), members))
        .collect();
    if counted.is_empty() {
        return counted;
    }

    let (homes, mut used_after) = (function.homes(), vec![false; function.value_count()]);
    for block in cfg.blocks() {
        let is_left = |value: &Value| loops.innermost(homes[value.index()]) != loops.innermost(block);
        function.uses_in(block).filter(is_left).for_each(|value| used_after[value.index()] = true);
    }
    let (mut growth, mut work) = (function.size() + MAX_SIZE, WorkBudget::new(function));
    counted.retain_mut(|counted| {
        let values = counted.members.iter().flat_map(|&block| function.defined_in(block));
        counted.results = values.filter(|value| used_after[value.index()]).collect();
        let fits = counted.size <= growth && work.affords(counted.results.len());
        growth -= if fits { counted.size } else { 0 };
        fits
    });
    counted
}

impl Counted {
    fn find(function: &Function, cfg: &Cfg, loops: &Loops, id: Loop, members: Vec<Block>) -> Option<Counted> {
        let (&header, rest) = members.split_first()?;
        let &[entry, latch] = cfg.preds(header) else { return None };
        let size: usize = members.iter().map(|&block| function.blocks[block].insts.len() + 1).sum();
        let is_inner = |&block: &Block| {
            cfg.preds(block).iter().all(|pred| pred.block < block && loops.innermost(pred.block) == Some(id))
        };
        let calls = |&block: &Block| function.blocks[block].insts.iter().any(|&it| function.op(it).is_call());
        if size > MAX_SIZE || !rest.iter().all(is_inner) || members.iter().any(calls) {
            return None;
        }
        let mut counted = Counted { members, entry, latch, trips: 0, size, results: vec![] };
        counted.trips = counted.last_trip(function, MAX_TRIPS.min(MAX_SIZE / size))?;
        counted.size *= counted.trips;
        Some(counted)
    }

    /// The trip, up to `limit`, on which the test of the header or the latch is known to leave.
    fn last_trip(&self, function: &Function, limit: usize) -> Option<usize> {
        let (header, mut known) = (self.members[0], FxHashMap::default());
        let get = |known: &FxHashMap<Value, Const>, value: Value| {
            function.constant(value).or_else(|| known.get(&value).copied())
        };
        let mut edge = self.entry;
        for trip in 1..=limit {
            let args = function.params(header).iter().zip(edge.args(function));
            known = args.filter_map(|(&param, &arg)| Some((param, get(&known, arg)?))).collect();
            if known.is_empty() {
                return None;
            }
            for &inst in self.members.iter().flat_map(|&block| &function.blocks[block].insts) {
                let args: Option<SmallVec<[Const; 3]>> =
                    function.args(inst).iter().map(|&arg| get(&known, arg)).collect();
                known.extend(args.and_then(|args| Some((inst, fold(function.op(inst), &args)?))));
            }
            let leaves = |block: Block| {
                let data = &function.blocks[block];
                let selector = function.operands(block).first().and_then(|&selector| get(&known, selector));
                selector
                    .is_some_and(|it| !self.members.contains(&data.edges[data.exit.edge_taken(it)].target))
            };
            if leaves(header) || leaves(self.latch.block) {
                return Some(trip);
            }
            edge = self.latch;
        }
        None
    }

    /// Each copy starts out going round to the loop itself, until the next copy takes that edge.
    fn peel(&self, function: &mut Function, copies: &mut Copies) {
        let (header, mut way_in) = (self.members[0], self.entry);
        for _ in 0..self.trips {
            let first = function.blocks.len();
            let copy_of = |block| Some(Block::new(first + self.members.binary_search(&block).ok()?));
            let mut values = FxHashMap::default();
            for &block in &self.members {
                let copy = copy_block(function, block, &mut values);
                for edge in function.blocks[copy].edges.iter_mut().filter(|edge| edge.target != header) {
                    edge.target = copy_of(edge.target).unwrap_or(edge.target);
                }
                for result in function.defined_in(block).filter(|value| self.results.contains(value)) {
                    copies.entry(result).or_default().push((copy, values[&result]));
                }
            }
            function.blocks[way_in.block].edges[way_in.position].target = Block::new(first);
            way_in = Pred { block: copy_of(self.latch.block).expect("the latch is a member"), ..self.latch };
        }
    }
}

/// Adds a copy of `block` with the same successors. `values` has the copies of values, and gains the block's.
fn copy_block(function: &mut Function, block: Block, values: &mut FxHashMap<Value, Value>) -> Block {
    let renamed = |values: &FxHashMap<Value, Value>, old: &[Value]| -> SmallVec<[Value; 8]> {
        old.iter().map(|old| *values.get(old).unwrap_or(old)).collect()
    };
    let BlockData { params, insts, exit, operands, mut edges } = function.blocks[block].clone();
    let types: Vec<Type> = function[params].iter().map(|&param| function.ty(param)).collect();
    let copy = function.add_block(&types);
    values.extend(function[params].iter().copied().zip(function.params(copy).iter().copied()));
    for inst in insts {
        let args = renamed(values, function.args(inst));
        values.insert(inst, function.append(copy, function.op(inst), &args, function.result_type(inst)));
    }
    edges.iter_mut().for_each(|edge| edge.args = function.add_list(renamed(values, &function[edge.args])));
    function.set_exit(copy, exit, &renamed(values, &function[operands]), &edges);
    copy
}
