//! What the analysis of induction variables claims, against running the loop.

use crate::analysis::{Cfg, Induction, LazyDominators, Loops, Ranges};
use crate::ir::{Block, Const, Exit, Family, Function, Prim, Substitution, Type, evaluate};

/// `i = first; do { i += stride } while ((tests_next ? i : old i) family bound)`
#[derive(Clone, Copy, Debug)]
struct Counting {
    first: i32,
    stride: i32,
    family: Family,
    bound: i32,
    tests_next: bool,
}

impl Counting {
    fn to_function(self) -> Function {
        let mut function = Function::default();
        let entry = function.add_block(&[]);
        let header = function.add_block(&[Type::I32]);
        let first = function.add_int(Type::I32, self.first.into());
        function.jump(entry, header, &[first]);
        let counter = function.params(header)[0];
        let next = function.append_with_constant(header, Family::Add, counter, self.stride.into());
        let tested = if self.tests_next { next } else { counter };
        let goes_on = function.append_with_constant(header, self.family, tested, self.bound.into());
        let latch = function.add_edge(header, &[next]);
        let after = function.side_exit(header, goes_on, true, latch);
        function.set_exit(after, Exit::Return, &[], &[]);
        function.compact(Substitution::default());
        function
    }

    /// The counter's value on each trip, unless the loop is still running after `limit` trips.
    fn run(self, limit: usize) -> Option<Vec<i32>> {
        let mut values = vec![self.first];
        while values.len() <= limit {
            let counter = values[values.len() - 1];
            let next = counter.wrapping_add(self.stride);
            let operands = [if self.tests_next { next } else { counter }, self.bound];
            let operands = operands.map(|operand| Const::int(Type::I32, operand.into()));
            if evaluate(Prim::on_integers(self.family, Type::I32), &operands).unwrap().bits() == 0 {
                return Some(values);
            }
            values.push(next);
        }
        None
    }
}

/// With numbers that are multiples of 2^26, or next to one for the bound, a loop that ends does so within 64
/// trips. So running it decides whether it ends, and wrapping is common.
#[test]
fn trips_and_ranges_agree_with_running_the_loop() {
    use Family::*;
    let mut random = fastrand::Rng::with_seed(0);
    let (mut counted, mut endless) = (0, 0);
    for _ in 0..5000 {
        let counting = Counting {
            first: random.i32(..) >> 26 << 26,
            stride: random.i32(-6..=6) << 26,
            family: random.choice([Eq, Ne, LtS, LtU, LeS, LeU, GtS, GtU, GeS, GeU]).unwrap(),
            bound: (random.i32(..) >> 26 << 26).wrapping_add(random.i32(-1..=1)),
            tests_next: random.bool(),
        };
        let function = counting.to_function();
        let cfg = Cfg::new(&function);
        let shapes = Loops::new(&cfg).shapes(&cfg);
        let induction = Induction::new(&function, &shapes[0]).unwrap();
        let dominators = LazyDominators::new(&cfg);
        let trips = induction.max_trips(&dominators);

        let Some(values) = counting.run(64) else {
            assert!(!induction.is_finite(&dominators) && trips.is_none(), "{counting:?}");
            assert_eq!(induction.trips_by_evaluation(&cfg, 64), None, "{counting:?}");
            endless += 1;
            continue;
        };
        assert!(induction.is_finite(&dominators) || counting.stride == 0, "{counting:?}");
        assert_eq!(induction.trips_by_evaluation(&cfg, 64), Some(values.len() as u64), "{counting:?}");
        assert!(trips.is_none_or(|trips| trips == values.len() as u64), "{counting:?}");
        let range = Ranges::new(&function, &cfg)[function.params(Block::from_u32(1))[0]];
        assert!(values.iter().all(|&value| range.contains(u64::from(value as u32))), "{counting:?}");
        counted += usize::from(values.len() > 1 && !range.is_full());
    }
    assert!(counted > 1000 && endless > 100, "{counted} loops were counted, and {endless} never end");
}
