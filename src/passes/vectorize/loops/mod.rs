//! Vectorizing loops behind a guard.
//!
//! ```text
//!     guard ---- too few trips, or unsafe ----+
//!       |                                     v
//!   vector loop ---- trips are left ----> the loop itself
//!       |                                     |
//!       +----------------> after <------------+
//! ```
//!
//! The vector loop stands for the first trips, and only for trips that the guard has shown to be made in full,
//! with no trap and with no store that a load of the same vector should see. The loop itself stays, and makes the
//! other trips. So it alone can trap, and it does so with the memory as it always was.

mod addresses;
mod body;
mod guard;
mod linear;
mod overlap;
mod plan;
mod reduction;
mod sharing;
mod streams;
mod strided;
mod vector_loop;

use cranelift_entity::EntitySet;

use self::body::{Body, Test};
use self::guard::Guard;
use self::plan::Plan;
use self::streams::Streams;
use self::vector_loop::{Guarded, Layout, VectorLoop};
use super::widen::integer_widths;
use super::{Obstacle, cost};
use crate::analysis::{Cfg, Frequencies, LoopShape, Loops, Range, Ranges};
use crate::ir::{Edge, Exit, Family, Function, Module, Op, Position, Substitution, Value, Weight};
use crate::passes::edit::ssa_repair::{self, Copies, WorkBudget};

/// The vector loop must cost at most this share of the trips that it stands for.
const MAX_COST_RATIO: f32 = 0.75;
/// What entering and leaving a vector loop costs, and what each stream, check and reduction adds to that.
const GUARD_COST: u32 = 8;
const STREAM_COST: u32 = 3;
const CHECK_COST: u32 = 3;
const REDUCTION_COST: u32 = 8;
/// Many runs of a loop make up to so many times its mean number of trips.
const LONG_RUN_FACTOR: f32 = 2.0;

/// Vectorizes what loops it can, reports on each that looks hot, and returns whether it changed any.
pub fn vectorize(
    module: &Module,
    function: &mut Function,
    report: impl Fn(Position, Result<u32, Obstacle>),
) -> bool {
    if !function.has_loop() {
        return false;
    }
    let candidates = find_candidates(module, function, &report);
    if candidates.is_empty() {
        return false;
    }
    let mut copies = Copies::default();
    let mut changed = false;
    // Later loops come first. So where one loop's exit is the next one's entry, its copy leads to that guard too.
    for candidate in &candidates {
        let outcome = candidate.vectorize(function, &mut copies);
        changed |= outcome.is_ok();
        report(candidate.position, outcome.map(Layout::elements));
    }
    if !copies.is_empty() {
        ssa_repair::repair(function, copies);
    }
    if changed {
        function.compact(Substitution::default());
    }
    function.current_position = Position::UNKNOWN;
    changed
}

fn find_candidates(
    module: &Module,
    function: &Function,
    report: impl Fn(Position, Result<u32, Obstacle>),
) -> Vec<Candidate> {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let mut ranges = None;
    let mut candidates = vec![];
    for shape in loops.shapes(&cfg).into_iter().filter(|shape| looks_hot(function, shape)) {
        let position = position_of(function, &shape);
        let found = Body::new(module, function, &cfg, &shape).and_then(|body| {
            let streams = Streams::new(function, &body)?;
            let ranges = ranges.get_or_insert_with(|| Ranges::new(function, &cfg));
            let candidate = Candidate::new(function, ranges, body, streams, position)?;
            sharing::check(module, &candidate.streams, &candidate.plan)?;
            Ok(candidate)
        });
        match found {
            Ok(candidate) => candidates.push(candidate),
            Err(obstacle) => report(position, Err(obstacle)),
        }
    }
    if candidates.is_empty() {
        return candidates;
    }

    let frequencies = Frequencies::new(function, &cfg, &loops);
    candidates.retain(|candidate| !frequencies.is_doomed(candidate.body.header));
    let used_after = loops.values_used_outside(function);
    let mut work = WorkBudget::new(function);
    for candidate in &mut candidates {
        candidate.usual_trips = measured_trips(&cfg, &frequencies, &candidate.body);
        candidate.find_results(function, &used_after, &mut work);
    }
    candidates
}

/// How many trips the loop made in training each time that it was entered, if it ran.
fn measured_trips(cfg: &Cfg, frequencies: &Frequencies, body: &Body) -> Option<f32> {
    let trips = frequencies.block(body.header);
    if !frequencies.are_measured() || frequencies.is_cold(trips) {
        return None;
    }
    Some(trips / frequencies.edge(cfg.edge(body.entry)))
}

/// Whether the loop has no other in it, makes no call, and uses memory.
fn looks_hot(function: &Function, shape: &LoopShape) -> bool {
    let ops = || {
        shape.blocks.iter().flat_map(|&block| &function.blocks[block].insts).map(|&inst| function.op(inst))
    };
    shape.is_innermost && !ops().any(Op::is_call) && ops().any(|op| matches!(op, Op::Load(_) | Op::Store(_)))
}

/// The position of a loop that looks hot, which is that of its first instruction.
fn position_of(function: &Function, shape: &LoopShape) -> Position {
    let mut insts = shape.blocks.iter().flat_map(|&block| &function.blocks[block].insts);
    function.position(*insts.next().expect("the loop uses memory"))
}

/// A loop whose work can be packed.
struct Candidate {
    position: Position,
    body: Body,
    streams: Streams,
    plan: Plan,
    /// The most trips that it makes, as far as ranges show.
    max_trips: u64,
    /// Their mean number in training.
    usual_trips: Option<f32>,
    /// The cost of one of its trips.
    cost: u32,
    /// Its values that other blocks use, if the vector loop can give them all and so can make the last trip too.
    results: Option<Vec<Value>>,
}

impl Candidate {
    fn new(
        function: &Function,
        ranges: &Ranges,
        body: Body,
        streams: Streams,
        position: Position,
    ) -> Result<Candidate, Obstacle> {
        let plan = Plan::new(function, ranges, &body, &streams)?;
        let max_trips = body.tests.iter().map(|test| max_trips(function, ranges, &body, test)).min();
        // Affine values fold into addresses, so only the counters themselves cost anything.
        let mut cost = (body.params.len() + body.tests.len()) as u32;
        for &inst in body.insts.iter().filter(|&&inst| body.stride(inst).is_none()) {
            cost += cost::of_instruction(function, inst);
        }
        Ok(Candidate {
            position,
            body,
            streams,
            plan,
            max_trips: max_trips.unwrap_or(u64::MAX),
            usual_trips: None,
            cost,
            results: None,
        })
    }

    fn find_results(&mut self, function: &Function, used_after: &EntitySet<Value>, work: &mut WorkBudget) {
        let body = &self.body;
        if !body.exits_at_latch {
            return;
        }
        let mut results: Vec<Value> = body.params.iter().chain(&body.insts).copied().collect();
        results.retain(|&value| used_after.contains(value));
        let exit = function.blocks[body.latch.block].edges[1 - body.latch.position];
        let is_available =
            |value: &Value| body.stride(*value).is_some() || body.latch.args(function).contains(value);
        if results.iter().chain(&function[exit.args]).all(is_available) && work.try_spend(results.len()) {
            self.results = Some(results);
        }
    }

    /// Takes the first layout that works and pays: the one with the narrowest lanes, in the widest vectors.
    fn vectorize(&self, function: &mut Function, copies: &mut Copies) -> Result<Layout, Obstacle> {
        function.current_position = self.position;
        let mut obstacle = TOO_SHORT;
        for integer_bits in integer_widths(self.plan.min_integer_bits()) {
            for vector_bits in [256, 128] {
                let Some(layout) = Layout::new(&self.plan, integer_bits, vector_bits) else { continue };
                if let Err(found) = self.check_trips(layout.trips) {
                    obstacle = found;
                    continue;
                }
                let checkpoint = function.checkpoint();
                match self.attempt(function, layout, copies) {
                    Ok(()) => return Ok(layout),
                    Err(found) => obstacle = found,
                }
                function.roll_back(checkpoint);
                break;
            }
        }
        Err(obstacle)
    }

    /// Writes the guard and the vector loop in new blocks, and leads control into them only if all went well.
    fn attempt(&self, function: &mut Function, layout: Layout, copies: &mut Copies) -> Result<(), Obstacle> {
        let Candidate { body, streams, plan, .. } = self;
        let checks = overlap::checks(streams, layout.trips.into())?;
        let mut guard = Guard::new(function, body);
        let (mut trips, threshold) = guard.passing_trips();
        // If the vector loop can give the results, it may also make the trip that fails the test.
        let failing_trips = u32::from(self.results.is_some());
        trips = guard.with_constant(Family::Add, trips, failing_trips.into());
        trips = guard.with_constant(Family::And, trips, -i64::from(layout.trips));
        let bases = guard.require_safety(streams, &checks, trips);
        let start = guard.start;
        let (block, first_values) = guard.all_first_values();
        let guarded = Guarded { block, trips, bases, first_values };
        let vector_loop = vector_loop::write(function, body, streams, plan, layout, &guarded)?;

        let min_trips = self.trips_to_break_even(layout, vector_loop.cost, checks.len())?;
        threshold.set(function, min_trips - failing_trips);
        self.resume(function, &vector_loop, copies);
        self.reweigh(function, &vector_loop, layout);
        body.entry.redirect(function, start);
        Ok(())
    }

    fn trips_to_break_even(&self, layout: Layout, vector_cost: u32, checks: usize) -> Result<u32, Obstacle> {
        let scalar_cost = self.cost * layout.trips;
        if vector_cost as f32 > scalar_cost as f32 * MAX_COST_RATIO {
            return Err(Obstacle("the vector code would be no faster"));
        }
        let overhead = GUARD_COST
            + STREAM_COST * self.streams.all.len() as u32
            + CHECK_COST * checks as u32
            + REDUCTION_COST * self.plan.reductions.len() as u32;
        let trips = overhead.div_ceil(scalar_cost - vector_cost) * layout.trips;
        self.check_trips(trips)?;
        Ok(trips)
    }

    /// Checks that the loop can make so many trips, and that in training it did.
    fn check_trips(&self, trips: u32) -> Result<(), Obstacle> {
        if u64::from(trips) > self.max_trips {
            return Err(TOO_SHORT);
        }
        if self.usual_trips.is_some_and(|usual| usual * LONG_RUN_FACTOR < trips as f32) {
            return Err(Obstacle("in training it made too few trips"));
        }
        Ok(())
    }

    /// The vector loop takes over the trips that training counted, and leaves the loop itself only a few.
    fn reweigh(&self, function: &mut Function, vector_loop: &VectorLoop, layout: Layout) {
        let Some(trips) = self.usual_trips else { return };
        let once = Some(Weight::measured(1.0));
        function.weigh_branch(vector_loop.block, Some(Weight::measured(trips / layout.trips as f32)), once);
        for edge in &mut function.blocks[self.body.latch.block].edges {
            edge.weight = None;
        }
    }

    /// Goes on from the vector loop as the last of the trips that it stood for would have.
    fn resume(&self, function: &mut Function, vector_loop: &VectorLoop, copies: &mut Copies) {
        let VectorLoop { after, ref last_values, .. } = *vector_loop;
        let last_value = |value: Value| last_values.get(&value).copied().unwrap_or(value);
        let mut edges: Vec<Edge> = vec![];
        for edge in function.blocks[self.body.latch.block].edges.clone() {
            let args: Vec<Value> = function[edge.args].iter().copied().map(last_value).collect();
            edges.push(function.add_edge(edge.target, &args));
        }
        let again = edges[self.body.latch.position];
        let Some(results) = &self.results else {
            return function.set_exit(after, Exit::Jump, &[], &[again]);
        };
        let test = self.body.tests[0].comparison;
        let counter = last_value(test.left);
        let goes_on = match test.right {
            Some(bound) => function.append_binary(after, test.family, counter, last_value(bound)),
            None => function.append_with_constant(after, test.family, counter, 0),
        };
        function.set_exit(after, Exit::Branch, &[goes_on], &[again, edges[1 - self.body.latch.position]]);
        for &result in results {
            copies.entry(result).or_default().push((after, last_value(result)));
        }
    }
}

const TOO_SHORT: Obstacle = Obstacle("it makes too few trips");

/// The most trips that `test` allows, to judge by the ranges of the counter's first value and of the bound.
fn max_trips(function: &Function, ranges: &Ranges, body: &Body, test: &Test) -> u64 {
    let ty = function.ty(test.comparison.left);
    let form = |value| body.form(function, value).expect("a test is of affine values");
    let mut distance = form(test.comparison.left).times(-test.stride.signum(), ty);
    if let Some(bound) = test.comparison.right {
        distance = distance.plus(&form(bound), test.stride.signum(), ty);
    }
    let mut range = Range::between(ty, distance.constant as u64, distance.constant as u64);
    for term in &distance.terms {
        let first = match body.params.binary_search(&term.value) {
            Ok(position) => body.entry.args(function)[position],
            Err(_) => term.value,
        };
        range = match term.factor {
            1 if function.ty(first) == ty => range.plus(ranges[first]),
            -1 if function.ty(first) == ty => range.plus(ranges[first].negated()),
            _ => return u64::MAX,
        };
    }
    // A range that reaches below zero is that of a count which an earlier test has shown not to be zero.
    let (_, greatest) = range.ends();
    if range.span() > u64::from(u16::MAX) {
        u64::MAX
    } else {
        greatest.div_ceil(test.stride.unsigned_abs()).saturating_add(1)
    }
}
