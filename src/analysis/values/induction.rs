//! Induction variables, and what they show: that a loop ends, how soon, and which values they take.
//!
//! ```text
//!     jump header(0)
//!   header(i):               i: first 0, stride 4
//!     p = base + i           p: first unknown, stride 4
//!     n = i + 4              n: first 4, stride 4
//!     branch n < 40, header(n), after
//! ```
//!
//! A value is *affine* if it changes by the same constant, its stride, on every trip. Here the test of `n`
//! lets the loop go round at most 9 times, so it makes at most 10 trips, and `i` stays within 0 to 36
//! without wrapping.
//!
//! All arithmetic wraps, as WebAssembly's does. A query costs a bounded number of steps for each exit.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Cfg, LazyDominators, LoopShape, Pred, Range};
use crate::ir::{Block, Const, Exit, Family, Function, Type, Value, fold};

/// How many operations may lie between an affine value and the parameters that it is made of.
const MAX_DEPTH: u32 = 4;

/// A value that is `first + stride * k` on trip `k`, counting from 0. One with a stride of 0 is invariant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Affine {
    /// Known if it is a constant.
    pub first: Option<i64>,
    pub stride: i64,
}

impl Affine {
    /// The same in the arithmetic of `ty`, with both numbers sign-extended.
    fn wrapped(self, ty: Type) -> Affine {
        let wrap = |number: i64| Const::int(ty, number).signed();
        Affine { first: self.first.map(wrap), stride: wrap(self.stride) }
    }

    fn plus(self, other: Affine) -> Affine {
        let first = match (self.first, other.first) {
            (Some(a), Some(b)) => Some(a.wrapping_add(b)),
            _ => None,
        };
        Affine { first, stride: self.stride.wrapping_add(other.stride) }
    }
}

/// A comparison of integers, `left family right`. A missing right operand is zero.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub family: Family,
    pub left: Value,
    pub right: Option<Value>,
}

impl Comparison {
    /// What holds whenever `edge` is taken, if it is an edge of a branch.
    pub fn on_edge(function: &Function, edge: Pred) -> Option<Comparison> {
        if function.blocks[edge.block].exit != Exit::Branch {
            return None;
        }
        let condition = function.operands(edge.block)[0];
        let mut comparison = match function.as_prim(condition) {
            Some((family, &[left, right])) if family.is_integer_comparison() => {
                Comparison { family, left, right: Some(right) }
            }
            _ => Comparison { family: Family::Ne, left: condition, right: None },
        };
        if edge.position == 1 {
            comparison.family = comparison.family.negated()?;
        }
        Some(comparison)
    }
}

/// `counter family bound`, where the counter is affine and changes, and the bound is invariant.
#[derive(Clone, Copy)]
pub struct CounterTest {
    /// With the counter on the left.
    pub comparison: Comparison,
    pub counter: Affine,
    /// The bound, if it is a constant.
    constant_bound: Option<Const>,
}

impl CounterTest {
    /// On how many trips in a row the test holds, from the first on.
    fn trips_passed(&self) -> Option<u64> {
        let Some(passing) = Range::satisfying(self.comparison.family, self.constant_bound?) else {
            return Some(0);
        };
        passing.members_in_a_row(self.counter.first? as u64, self.counter.stride)
    }

    /// Whether the test fails on some trip. The counter wraps, so in time it takes every value that has the
    /// same low bits as its first: as many bits as the stride has trailing zeros.
    fn fails_in_time(&self) -> bool {
        let Some(failure) = self.comparison.family.negated() else { return false };
        let Some(bound) = self.constant_bound else {
            // With an odd stride the counter takes every value, so some value fails if the bound itself or
            // its neighbour does.
            use Family::{Eq, GeS, GeU, LeS, LeU, Ne};
            return self.counter.stride % 2 != 0 && matches!(failure, Eq | Ne | LeS | LeU | GeS | GeU);
        };
        let Some(failing) = Range::satisfying(failure, bound) else { return false };
        let fixed_bits = (1u64 << self.counter.stride.trailing_zeros()) - 1;
        let (first_failing, _) = failing.ends();
        let distance_to_hit = match self.counter.first {
            Some(first) => (first as u64).wrapping_sub(first_failing) & fixed_bits,
            None => fixed_bits,
        };
        distance_to_hit <= failing.span()
    }
}

/// The induction variables of one natural loop in a compact function.
pub struct Induction<'a> {
    function: &'a Function,
    shape: &'a LoopShape,
    /// The header's parameters, each with how it changes if it is affine.
    params: &'a [Value],
    variables: SmallVec<[Option<Affine>; 4]>,
}

impl<'a> Induction<'a> {
    /// Fails for a loop that is not natural, or that carries no value from trip to trip.
    pub fn new(function: &'a Function, shape: &'a LoopShape) -> Option<Self> {
        let params = function.params(shape.header);
        if !shape.is_natural || params.is_empty() {
            return None;
        }
        let variables = (0..params.len()).map(|position| variable(function, shape, position)).collect();
        Some(Induction { function, shape, params, variables })
    }

    /// Whether a value that the loop uses comes from outside it. The definition of such a value dominates
    /// the header, so its number is lower than that of any value within the loop.
    pub fn is_from_outside(&self, value: Value) -> bool {
        value < self.params[0] || self.function.constant(value).is_some()
    }

    /// How a value that the loop uses or defines changes from trip to trip, if it is affine.
    pub fn affine(&self, value: Value) -> Option<Affine> {
        self.affine_within(MAX_DEPTH, value)
    }

    fn affine_within(&self, depth: u32, value: Value) -> Option<Affine> {
        if self.is_from_outside(value) {
            return Some(Affine { first: self.function.int(value), stride: 0 });
        }
        if let Ok(position) = self.params.binary_search(&value) {
            return self.variables[position];
        }
        let (depth, ty) = (depth.checked_sub(1)?, self.function.result_type(value)?);
        let affine = match self.function.as_prim(value)? {
            (Family::Add, &[a, b]) if ty.is_integer() => {
                self.affine_within(depth, a)?.plus(self.affine_within(depth, b)?)
            }
            (Family::Wrap, &[a]) => self.affine_within(depth, a)?,
            _ => return None,
        };
        Some(affine.wrapped(ty))
    }

    /// `comparison` as a test of a counter against a bound, if it is one.
    pub fn counter_test(&self, mut comparison: Comparison) -> Option<CounterTest> {
        let mut counter = self.affine(comparison.left)?;
        let mut bound = Affine { first: Some(0), stride: 0 };
        if let Some(right) = comparison.right {
            bound = self.affine(right)?;
            if counter.stride == 0 {
                let family = comparison.family.swapped()?;
                comparison = Comparison { family, left: right, right: Some(comparison.left) };
                std::mem::swap(&mut counter, &mut bound);
            }
        }
        if counter.stride == 0 || bound.stride != 0 {
            return None;
        }
        let ty = self.function.ty(comparison.left);
        let constant_bound = bound.first.map(|bound| Const::int(ty, bound));
        Some(CounterTest { comparison, counter, constant_bound })
    }

    /// The tests of counters that control must pass each time that it goes back to the header.
    fn tests_on_every_trip(&self, dominators: &LazyDominators) -> SmallVec<[CounterTest; 1]> {
        let mut tests = SmallVec::new();
        for &exit in &self.shape.exits {
            if self.function.blocks[exit.block].exit != Exit::Branch {
                continue;
            }
            let stays = Pred { block: exit.block, position: 1 - exit.position };
            if let Some(comparison) = Comparison::on_edge(self.function, stays)
                && let Some(test) = self.counter_test(comparison)
                && self.runs_on_every_trip(exit.block, dominators)
            {
                tests.push(test);
            }
        }
        tests
    }

    fn runs_on_every_trip(&self, block: Block, dominators: &LazyDominators) -> bool {
        let comes_before = |latch: &Pred| block == latch.block || dominators.dominates(block, latch.block);
        block == self.shape.header || self.shape.latches.iter().all(comes_before)
    }

    /// Whether control goes back to the header only finitely often. An inner loop may still run forever.
    pub fn is_finite(&self, dominators: &LazyDominators) -> bool {
        self.tests_on_every_trip(dominators).iter().any(CounterTest::fails_in_time)
    }

    /// The most times that the header runs each time that the loop is entered, if a counter shows it.
    pub fn max_trips(&self, dominators: &LazyDominators) -> Option<u64> {
        let passed =
            self.tests_on_every_trip(dominators).iter().filter_map(CounterTest::trips_passed).min()?;
        passed.checked_add(1)
    }

    /// Each parameter of the header that starts at a constant and cannot wrap, with the values that it takes.
    pub fn ranges(&self, dominators: &LazyDominators) -> SmallVec<[(Value, Range); 2]> {
        let mut ranges = SmallVec::new();
        let Some(trips) = self.max_trips(dominators) else { return ranges };
        for (&param, &variable) in self.params.iter().zip(&self.variables) {
            if let Some(Affine { first: Some(first), stride }) = variable
                && let Some(range) = Range::of_progression(self.function.ty(param), first, stride, trips)
            {
                ranges.push((param, range));
            }
        }
        ranges
    }

    /// The trip, up to `limit`, on which the header or the latch is sure to leave the loop.
    ///
    /// This runs the loop's arithmetic on its first values, so it also follows counters that are not affine,
    /// such as a mask that shifts. It costs `limit` times the size of the loop.
    pub fn trips_by_evaluation(&self, cfg: &Cfg, limit: u64) -> Option<u64> {
        let latch = self.shape.only_latch()?;
        let mut edge = self.shape.only_entry()?;
        let mut trip = Trip { function: self.function, known: FxHashMap::default() };
        for count in 1..=limit {
            trip = trip.next(self.params, edge);
            if trip.known.is_empty() {
                return None;
            }
            for &block in &self.shape.blocks {
                trip.evaluate(block);
            }
            for block in [self.shape.header, latch.block] {
                if let Some(position) = trip.edge_taken(block)
                    && !self.shape.contains(cfg.succs(block)[position])
                {
                    return Some(count);
                }
            }
            edge = latch;
        }
        None
    }
}

/// How the header's parameter at `position` changes, if every latch adds the same constant to it.
fn variable(function: &Function, shape: &LoopShape, position: usize) -> Option<Affine> {
    let param = function.params(shape.header)[position];
    let stride_along = |latch: &Pred| match function.as_prim(latch.args(function)[position])? {
        (Family::Add, &[previous, stride]) if previous == param => function.int(stride),
        _ => None,
    };
    let stride = common(shape.latches.iter().map(stride_along))?;
    let first = common(shape.entries.iter().map(|entry| function.int(entry.args(function)[position])));
    Some(Affine { first, stride })
}

/// The number that all of `numbers` are, if they are known and agree.
fn common(mut numbers: impl Iterator<Item = Option<i64>>) -> Option<i64> {
    let first = numbers.next()?;
    if numbers.all(|number| number == first) { first } else { None }
}

/// The values that are known to be constant on one trip.
struct Trip<'a> {
    function: &'a Function,
    known: FxHashMap<Value, Const>,
}

impl Trip<'_> {
    fn get(&self, value: Value) -> Option<Const> {
        self.known.get(&value).copied().or(self.function.constant(value))
    }

    /// The start of the trip that `edge` leads to.
    fn next(&self, params: &[Value], edge: Pred) -> Self {
        let mut known = FxHashMap::default();
        for (&param, &arg) in params.iter().zip(edge.args(self.function)) {
            if let Some(constant) = self.get(arg) {
                known.insert(param, constant);
            }
        }
        Trip { function: self.function, known }
    }

    fn evaluate(&mut self, block: Block) {
        for &inst in &self.function.blocks[block].insts {
            let args: Option<SmallVec<[Const; 3]>> =
                self.function.args(inst).iter().map(|&arg| self.get(arg)).collect();
            if let Some(args) = args
                && let Some(result) = fold(self.function.op(inst), &args)
            {
                self.known.insert(inst, result);
            }
        }
    }

    fn edge_taken(&self, block: Block) -> Option<usize> {
        let selector = self.get(*self.function.operands(block).first()?)?;
        Some(self.function.blocks[block].exit.edge_taken(selector))
    }
}
