//! Makes a freshly decoded program count its entries, its edges and the values of some operands.
//!
//! A count changes nothing that the module can see. Every pass keeps it as it keeps any other write, so it runs as
//! often at one level as at another.
//!
//! A *straight* loop has no call, and no branch but its exits. It counts its trips in a variable, and adds them to its
//! counters as it leaves. So it can still be vectorized, at the price that a trap within it loses those trips. Linear.

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::outline::{FunctionOutline, Outline};
use crate::analysis::{Cfg, LoopShape, Loops, Pred};
use crate::ir::{Block, Exit, Family, Function, Op, Program, Substitution, Type, Value};
use crate::runtime::profile::{Header, SAMPLE_LEN};

/// So many counters take 1 GiB.
const MAX_COUNTERS: usize = 1 << 27;
/// Each exit of a straight loop adds to the counters of all of them.
const MAX_EXITS: usize = 4;

/// What the counters of an instrumented program stand for.
pub struct Counters {
    pub digest: u64,
    pub headers: Vec<Header>,
}

/// `program` has just been decoded from `module`.
pub fn instrument(program: &mut Program, module: &[u8]) -> Result<Counters> {
    let outline = Outline::of(module, &program.module)?;
    let headers: Vec<Header> = outline.functions.iter().map(|function| function.header).collect();
    let mut firsts = vec![];
    let mut count = 0;
    for header in &headers {
        firsts.push(count);
        count += header.counter_count();
    }
    ensure!(
        count <= MAX_COUNTERS,
        "its profile would need {count} counters, and the limit is {MAX_COUNTERS}"
    );
    program.module.counter_count = count as u32;
    program.transform_functions(|_, func, function| {
        let number = outline.number_of(func);
        instrument_function(function, &outline.functions[number], firsts[number]);
    });
    Ok(Counters { digest: outline.digest, headers })
}

/// The function's counters start at `first`.
fn instrument_function(function: &mut Function, outline: &FunctionOutline, first: usize) {
    let first_edge = first + 1;
    let first_sample = first_edge + outline.header.edges as usize;
    add_samples(function, outline, first_sample);

    let cfg = Cfg::new(function);
    let branches = outline.branches(function);
    // The counter of the first edge of each branch that is still to be counted.
    let mut pending: FxHashMap<Block, usize> =
        branches.iter().map(|&(block, number)| (block, first_edge + number)).collect();
    let mut straight_loops = vec![];
    for shape in Loops::new(&cfg).shapes(&cfg) {
        straight_loops.extend(StraightLoop::new(function, &shape, &pending));
    }

    function.current_position = function.entry_position;
    add_one(function, Block::ENTRY, first);
    // One loop may leave straight into the next, so all have their variables before any edge is split.
    let trips: Vec<Value> = straight_loops.iter().map(|straight| straight.add_trip_count(function)).collect();
    for (straight, trips) in straight_loops.iter().zip(trips) {
        straight.count_on_exits(function, &cfg, trips);
        for test in &straight.tests {
            pending.remove(&test.leaves.block);
        }
    }
    for (block, _) in branches {
        let Some(&counter) = pending.get(&block) else { continue };
        for position in 0..function.blocks[block].edges.len() {
            let place = own_block(function, &cfg, Pred { block, position });
            add_one(function, place, counter + position);
        }
    }
    function.compact(Substitution::default());
}

struct StraightLoop {
    header: Block,
    entry: Pred,
    latch: Pred,
    /// In the order in which a trip makes them.
    tests: Vec<ExitTest>,
}

struct ExitTest {
    leaves: Pred,
    leaving_counter: usize,
    staying_counter: usize,
}

impl StraightLoop {
    fn new(
        function: &Function,
        shape: &LoopShape,
        counters: &FxHashMap<Block, usize>,
    ) -> Option<StraightLoop> {
        if !shape.is_innermost {
            return None;
        }
        let mut tests = vec![];
        for &block in &shape.blocks {
            let data = &function.blocks[block];
            if data.insts.iter().any(|&inst| function.op(inst).may_throw()) {
                return None;
            }
            if data.exit == Exit::Jump {
                continue;
            }
            if data.exit != Exit::Branch || tests.len() == MAX_EXITS {
                return None;
            }
            let position = data.edges.iter().position(|edge| !shape.contains(edge.target))?;
            let first = *counters.get(&block)?;
            let leaves = Pred { block, position };
            tests.push(ExitTest {
                leaves,
                leaving_counter: first + position,
                staying_counter: first + 1 - position,
            });
        }
        Some(StraightLoop {
            header: shape.header,
            entry: shape.only_entry()?,
            latch: shape.only_latch()?,
            tests,
        })
    }

    /// Adds a variable for how many whole trips the loop has made.
    fn add_trip_count(&self, function: &mut Function) -> Value {
        function.current_position = function.blocks[self.latch.block].exit_position;
        let trips = function.add_param(Type::I64);
        function.blocks[self.header].params =
            function.extended_list(function.blocks[self.header].params, [trips]);
        let zero = function.add_int(Type::I64, 0);
        let next = function.append_with_constant(self.latch.block, Family::Add, trips, 1);
        for (edge, value) in [(self.entry, zero), (self.latch, next)] {
            let args = function.extended_list(edge.edge(function).args, [value]);
            function.blocks[edge.block].edges[edge.position].args = args;
        }
        trips
    }

    /// Each whole trip has passed all tests, and the last trip those before the one that it leaves by.
    fn count_on_exits(&self, function: &mut Function, cfg: &Cfg, trips: Value) {
        for (number, test) in self.tests.iter().enumerate() {
            let place = own_block(function, cfg, test.leaves);
            add_one(function, place, test.leaving_counter);
            for passed in &self.tests[..number] {
                add_one(function, place, passed.staying_counter);
            }
            for any in &self.tests {
                add(function, place, any.staying_counter, trips);
            }
        }
    }
}

/// A block that runs exactly when `edge` is taken. New code gets the position of the edge's branch.
fn own_block(function: &mut Function, cfg: &Cfg, edge: Pred) -> Block {
    function.current_position = function.blocks[edge.block].exit_position;
    let target = edge.edge(function).target;
    if cfg.preds(target).len() == 1 { target } else { edge.split(function) }
}

fn add_samples(function: &mut Function, outline: &FunctionOutline, first_sample: usize) {
    for block in function.blocks.keys() {
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            if let Some(number) = outline.sample_of(function, inst) {
                let operand = *function.args(inst).last().expect("it has an operand to watch");
                function.current_position = function.position(inst);
                function.append(
                    block,
                    Op::Sample((first_sample + number * SAMPLE_LEN) as u32),
                    &[operand],
                    None,
                );
            }
            function.blocks[block].insts.push(inst);
        }
    }
}

fn add_one(function: &mut Function, block: Block, counter: usize) {
    let one = function.add_int(Type::I64, 1);
    add(function, block, counter, one);
}

/// Adds `amount` to `counter` at the start of `block`.
fn add(function: &mut Function, block: Block, counter: usize, amount: Value) {
    let count = function.add_inst(Op::Count(counter as u32), &[amount], None);
    function.blocks[block].insts.insert(0, count);
}
