//! Addresses in the vector loop. One index grows, and each address is a stream's base plus a multiple of it.

use cranelift_entity::PrimaryMap;

use super::streams::{StreamId, Streams};
use crate::ir::{Family, Value};
use crate::passes::vectorize::vectors::Vectors;

pub struct Addresses<'a> {
    pub streams: &'a Streams,
    bases: &'a PrimaryMap<StreamId, Value>,
    pub index: Value,
    /// How far the index goes for each trip of the loop itself. It divides every stride.
    pub unit: i64,
}

impl<'a> Addresses<'a> {
    pub fn new(streams: &'a Streams, bases: &'a PrimaryMap<StreamId, Value>, index: Value) -> Self {
        let mut unit = 0;
        for stream in streams.all.values() {
            unit = greatest_common_divisor(unit, stream.stride.abs());
        }
        Addresses { streams, bases, index, unit }
    }

    /// The address that is `distance` from where the base of `stream` is on the first of the present trips.
    pub fn at(&self, vectors: &mut Vectors, stream: StreamId, distance: i64) -> Value {
        let (function, block) = (&mut *vectors.function, vectors.block);
        let stride = self.streams.all[stream].stride;
        let travel = function.append_with_constant(block, Family::Mul, self.index, stride.abs() / self.unit);
        let direction = if stride < 0 { Family::Sub } else { Family::Add };
        let base = function.append_binary(block, direction, self.bases[stream], travel);
        function.append_with_constant(block, Family::Add, base, distance)
    }
}

fn greatest_common_divisor(mut a: i64, mut b: i64) -> i64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
