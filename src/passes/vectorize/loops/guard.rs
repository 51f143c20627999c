//! The guard: the tests, made once before a loop, under which the vector loop can stand for its first trips.
//!
//! It finds how many trips are sure to be made. It then shows that on those trips no address wraps or is out of
//! bounds, and that no streams overlap in a way that matters. If a test fails, the loop runs as it always did.
//! The guard itself cannot trap. Its sums are of 64 bits, where nothing overflows.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::body::{Body, Test};
use super::overlap::Check;
use super::streams::{Member, Role, Stream, StreamId, Streams};
use crate::ir::{Access, Block, Edge, Family, Function, List, MemoryId, Op, Prim, Type, Value, Weight};
use crate::runtime::abi::PAGE_SIZE;

/// How often the guard goes on past a test, for each time that it gives up there.
const ODDS_OF_ENOUGH_TRIPS: f32 = 2.0;
const ODDS_OF_SAFETY: f32 = 256.0;

pub struct Guard<'a> {
    pub function: &'a mut Function,
    body: &'a Body,
    /// Where the guard starts. It has the parameters of the loop's header.
    pub start: Block,
    /// Where the next instruction goes.
    pub block: Block,
    /// It enters the loop itself.
    fallback: Block,
    /// What the loop's values are on its first trip.
    first_values: FxHashMap<Value, Value>,
}

/// The bytes that a stream touches on all the trips, as `i64`s.
struct Extent {
    start: Value,
    end: Value,
}

/// The tests that the loop makes enough trips. How many are enough is known only once the vector loop has been written.
#[derive(Default)]
pub struct Threshold {
    /// Each comparison of a counter's distance to its bound, with the counter's step.
    comparisons: Vec<(Value, i64)>,
}

impl Threshold {
    /// Has the guard give up unless so many `trips` pass all of the loop's tests.
    pub fn set(&self, function: &mut Function, trips: u32) {
        for &(comparison, step) in &self.comparisons {
            function.args_mut(comparison)[1] = function.add_int(Type::I64, i64::from(trips) * step);
        }
    }
}

impl<'a> Guard<'a> {
    pub fn new(function: &'a mut Function, body: &'a Body) -> Self {
        let types: Vec<Type> = body.params.iter().map(|&param| function.ty(param)).collect();
        let (start, fallback) = (function.add_block(&types), function.add_block(&[]));
        let params = function.params(start).to_vec();
        function.jump(fallback, body.header, &params);
        let first_values = body.params.iter().copied().zip(params).collect();
        Guard { function, body, start, block: start, fallback, first_values }
    }

    /// What `value`, which is invariant or affine, is on the first trip. The loop's size bounds the recursion.
    pub fn first_value(&mut self, value: Value) -> Value {
        if let Some(&known) = self.first_values.get(&value) {
            return known;
        }
        if !self.body.defines(value) {
            return value;
        }
        let mut args: SmallVec<[Value; 3]> = SmallVec::from_slice(self.function.args(value));
        for arg in &mut args {
            *arg = self.first_value(*arg);
        }
        let (op, ty) = (self.function.op(value), self.function.result_type(value));
        if let Op::Load(access) = op {
            let address = self.extended(args[0]);
            let end =
                self.with_constant(Family::Add, address, access.offset as i64 + i64::from(access.bytes));
            self.require_in_bounds(access.memory, end);
        }
        let copy = self.function.append(self.block, op, &args, ty);
        self.first_values.insert(value, copy);
        copy
    }

    /// What each value of the loop that is invariant or affine is on the first trip.
    pub fn all_first_values(mut self) -> (Block, FxHashMap<Value, Value>) {
        for &inst in &self.body.insts {
            if self.body.stride(inst).is_some() {
                self.first_value(inst);
            }
        }
        (self.block, self.first_values)
    }

    /// A number of trips, as an `i64` below 2^32, that are sure to pass all of the loop's tests.
    pub fn passing_trips(&mut self) -> (Value, Threshold) {
        let body = self.body;
        let mut threshold = Threshold::default();
        let mut trips = self.trips_passing(&body.tests[0], &mut threshold);
        for test in &body.tests[1..] {
            let other = self.trips_passing(test, &mut threshold);
            trips = self.minimum(trips, other);
        }
        (trips, threshold)
    }

    /// The counter cannot pass its bound without first having covered the distance to it.
    fn trips_passing(&mut self, test: &Test, threshold: &mut Threshold) -> Value {
        let family = test.comparison.family;
        let counter = self.first_value(test.comparison.left);
        let ty = self.function.ty(counter);
        let bound = match test.comparison.right {
            Some(bound) => self.first_value(bound),
            None => self.function.add_int(ty, 0),
        };
        if family != Family::Ne {
            let passes_once = self.binary(family, counter, bound);
            self.require(passes_once, ODDS_OF_ENOUGH_TRIPS);
        }
        let (high, low) = if test.stride > 0 { (bound, counter) } else { (counter, bound) };
        let mut distance = self.binary(Family::Sub, high, low);
        if ty == Type::I32 {
            distance = self.extended(distance);
        } else {
            let limit = self.function.add_int(Type::I64, u32::MAX.into());
            distance = self.minimum(distance, limit);
        }
        // A strict order is passed also by the last step that falls short of the bound.
        let step = test.stride.abs();
        if family != Family::Ne {
            distance = self.with_constant(Family::Add, distance, step - 1);
        }
        // Many loops are short on most entries, so they are turned away before the division.
        let is_enough = self.with_constant(Family::GeU, distance, 0);
        self.require(is_enough, ODDS_OF_ENOUGH_TRIPS);
        threshold.comparisons.push((is_enough, step));
        self.with_constant(Family::DivU, distance, step)
    }

    /// Makes every test on memory, for so many `trips`, and returns the base of each stream.
    pub fn require_safety(
        &mut self,
        streams: &Streams,
        checks: &[Check],
        trips: Value,
    ) -> PrimaryMap<StreamId, Value> {
        let mut bases = PrimaryMap::new();
        let mut extents: PrimaryMap<StreamId, Extent> = PrimaryMap::new();
        for stream in streams.all.values() {
            let address = self.first_value(stream.address);
            let base = self.with_constant(Family::Add, address, stream.adjustment);
            bases.push(base);
            extents.push(self.require_extent(stream, base, trips));
        }
        for check in checks {
            let holds = match *check {
                Check::Distance { stored, other, ref unsafe_distances } => {
                    let distance = self.binary(Family::Sub, bases[stored], bases[other]);
                    let within = self.with_constant(Family::Add, distance, -unsafe_distances.start);
                    self.with_constant(Family::GeU, within, unsafe_distances.end - unsafe_distances.start)
                }
                Check::Disjoint { stored, other } => self.are_disjoint(&extents[stored], &extents[other]),
            };
            self.require(holds, ODDS_OF_SAFETY);
        }
        for (id, stream) in streams.all.iter() {
            for &member in stream.members.iter().filter(|member| member.role == Role::PreviousLoad) {
                self.require_loaded(member, bases[id]);
            }
        }
        bases
    }

    /// Requires that `stream` stays in bounds for so many `trips`, and returns what it touches on them.
    fn require_extent(&mut self, stream: &Stream, base: Value, trips: Value) -> Extent {
        let first_base = self.extended(base);
        let travel = self.with_constant(Family::Mul, trips, stream.stride);
        let after_last_trip = self.binary(Family::Add, first_base, travel);
        let last_base = self.with_constant(Family::Add, after_last_trip, -stream.stride);
        let (mut lowest, mut highest) = (first_base, last_base);
        if stream.stride < 0 {
            (lowest, highest) = (last_base, first_base);
            let stays_above_zero = self.with_constant(Family::GeS, lowest, 0);
            self.require(stays_above_zero, ODDS_OF_SAFETY);
        }
        let start = self.with_constant(Family::Add, lowest, stream.start());
        let end = self.with_constant(Family::Add, highest, stream.end());
        self.require_in_bounds(stream.memory, end);
        Extent { start, end }
    }

    fn are_disjoint(&mut self, a: &Extent, b: &Extent) -> Value {
        let (is_below, is_above) =
            (self.binary(Family::LeU, a.end, b.start), self.binary(Family::LeU, b.end, a.start));
        self.binary(Family::Or, is_below, is_above)
    }

    /// On later trips the variable holds what is in memory. This requires that it does on the first one too.
    fn require_loaded(&mut self, variable: Member, base: Value) {
        let mut first = self.first_values[&variable.value];
        let ty = match self.function.ty(first) {
            Type::F32 => {
                first = self.function.append_prim(self.block, Prim::I32ReinterpretF32, &[first]);
                Type::I32
            }
            Type::F64 => {
                first = self.function.append_prim(self.block, Prim::I64ReinterpretF64, &[first]);
                Type::I64
            }
            ty => ty,
        };
        let load = Op::Load(Access { offset: variable.distance as u64, ..variable.access });
        let loaded = self.function.append(self.block, load, &[base], Some(ty));
        let is_equal = self.binary(Family::Eq, first, loaded);
        self.require(is_equal, ODDS_OF_SAFETY);
    }

    fn require_in_bounds(&mut self, memory: MemoryId, end: Value) {
        let pages = self.function.append(self.block, Op::MemorySize(memory), &[], Some(Type::I32));
        let pages = self.extended(pages);
        let size = self.with_constant(Family::Shl, pages, PAGE_SIZE.ilog2().into());
        let fits = self.binary(Family::LeU, end, size);
        self.require(fits, ODDS_OF_SAFETY);
    }

    fn require(&mut self, condition: Value, odds: f32) {
        let tested = self.block;
        self.block =
            self.function.side_exit(tested, condition, false, Edge::new(self.fallback, List::default()));
        self.function.weigh_branch(tested, Some(Weight::estimate(odds)), Some(Weight::estimate(1.0)));
    }

    fn minimum(&mut self, a: Value, b: Value) -> Value {
        let is_less = self.binary(Family::LtU, a, b);
        self.function.append(self.block, Op::Select, &[a, b, is_less], Some(Type::I64))
    }

    fn extended(&mut self, value: Value) -> Value {
        self.function.append_prim(self.block, Prim::I64ExtendI32U, &[value])
    }

    fn binary(&mut self, family: Family, a: Value, b: Value) -> Value {
        self.function.append_binary(self.block, family, a, b)
    }

    pub fn with_constant(&mut self, family: Family, a: Value, constant: i64) -> Value {
        self.function.append_with_constant(self.block, family, a, constant)
    }
}
