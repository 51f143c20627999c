//! Unrolls a small loop whose number of trips is a small constant.
//!
//! As many copies of the body as the loop makes trips are put before it. Peeling trips is right whatever
//! their true number. Constant propagation then folds the tests of each copy, and finds that the loop itself
//! is never reached.
//!
//! With a profile, a loop is unrolled only if that repays its size, and a hot one may be larger.
//!
//! Each loop costs a bounded number of steps, and a budget bounds the growth of a function.

use crate::analysis::{Cfg, Frequencies, Induction, LazyDominators, LoopShape, Loops, Pred};
use crate::ir::*;
use crate::passes::Visit;
use crate::passes::edit::ssa_repair::{self, Copies, WorkBudget};

/// The most instructions that all the copies of one loop may have.
const MAX_SIZE: usize = 256;
const MAX_HOT_SIZE: usize = 768;
const MAX_TRIPS: usize = 16;
/// The instructions that unrolling saves in each trip.
const SAVING: f32 = 4.0;

pub fn run(visit: &Visit, function: &mut Function) {
    if visit.context.for_size {
        return;
    }
    let chosen = choose(function, visit.measurements);
    if chosen.is_empty() {
        return;
    }
    let mut copies = Copies::default();
    for counted in &chosen {
        counted.peel(function, &mut copies);
    }
    ssa_repair::repair(function, copies);
    function.compact(Substitution::default());
    // The copies are of no use until they have been folded.
    function.changes.add_everything();
}

/// A loop that makes at most `trips` trips.
struct CountedLoop {
    shape: LoopShape,
    entry: Pred,
    latch: Pred,
    trips: usize,
    /// The size of all its copies together.
    unrolled_size: usize,
    /// Its values that are used after it, each with the block that defines it.
    results: Vec<(Block, Value)>,
}

fn choose(function: &Function, measurements: Option<&Measurements>) -> Vec<CountedLoop> {
    if !function.has_loop() || function.never_ran() {
        return vec![];
    }
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let dominators = LazyDominators::new(&cfg);
    let shapes = loops.shapes(&cfg).into_iter();
    let max_size = if function.measured_entries().is_some() { MAX_HOT_SIZE } else { MAX_SIZE };
    let mut found: Vec<_> =
        shapes.filter_map(|shape| CountedLoop::new(function, &cfg, &dominators, shape, max_size)).collect();
    if let Some(measurements) = measurements
        && !found.is_empty()
    {
        let frequencies = Frequencies::new(function, &cfg, &loops);
        found.retain(|counted| {
            let trips = frequencies.runs(frequencies.block(counted.shape.header));
            trips.is_none_or(|trips| measurements.repays(trips * SAVING, counted.unrolled_size))
        });
    }
    if found.is_empty() {
        return found;
    }

    let used_after = loops.values_used_outside(function);
    let mut growth_left = function.size() + max_size;
    let mut work = WorkBudget::new(function);
    let mut chosen = vec![];
    for mut counted in found {
        counted.results = counted.shape.results(function, &used_after);
        if counted.unrolled_size <= growth_left && work.try_spend(counted.results.len()) {
            growth_left -= counted.unrolled_size;
            chosen.push(counted);
        }
    }
    chosen
}

impl CountedLoop {
    fn new(
        function: &Function,
        cfg: &Cfg,
        dominators: &LazyDominators,
        shape: LoopShape,
        max_size: usize,
    ) -> Option<Self> {
        let (entry, latch) = (shape.only_entry()?, shape.only_latch()?);
        let size: usize = shape.blocks.iter().map(|&block| function.blocks[block].size()).sum();
        if size > max_size || !shape.is_innermost {
            return None;
        }
        // Beside a call or a throw, the test that unrolling saves is nothing. And copies of a legacy `try` could
        // not share a `catch` that leaves the loop.
        let mut insts = shape.blocks.iter().flat_map(|&block| &function.blocks[block].insts);
        if insts.any(|&inst| function.op(inst).may_throw()) {
            return None;
        }
        let induction = Induction::new(function, &shape)?;
        let limit = MAX_TRIPS.min(max_size / size) as u64;
        let trips = match induction.max_trips(dominators) {
            Some(trips) if trips <= limit => trips as usize,
            _ => induction.trips_by_evaluation(cfg, limit)? as usize,
        };
        drop(induction);
        Some(CountedLoop { shape, entry, latch, trips, unrolled_size: size * trips, results: vec![] })
    }

    /// Each copy starts out going round to the loop itself, until the next copy takes that edge.
    fn peel(&self, function: &mut Function, copies: &mut Copies) {
        let mut way_in = self.entry;
        for _ in 0..self.trips {
            let region = function.clone_region(&self.shape.blocks);
            let copy_of = |block: Block| region.block(block).expect("the block is in the loop");
            for &(block, result) in &self.results {
                copies.entry(result).or_default().push((copy_of(block), region.value(result)));
            }
            way_in.redirect(function, copy_of(self.shape.header));
            way_in = Pred { block: copy_of(self.latch.block), ..self.latch };
            way_in.redirect(function, self.shape.header);
        }
    }
}
