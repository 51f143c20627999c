//! Random choices, and values that favor the edges of their types.

use std::ops::RangeInclusive;

use crate::ir::{Const, Shape, Type};

/// Integers at which something changes: a shift's count wraps, an immediate or a lane overflows, a
/// division gets its own sequence, a conversion to floating point rounds.
#[rustfmt::skip]
const INTEGERS: [i64; 32] = [
    0, 1, 2, 3, 7, 8, 10, 31, 32, 63, 64, -1, -2, -7, -128, 127, 128, 255, 0x7fff, -0x8000, 0xffff,
    0x100_0001, 0x7fff_ffff, -0x7fff_ffff, -0x8000_0000, 0x8000_0000, 0xffff_ffff, 0x1_0000_0000,
    0x20_0000_2000_0001, i64::MAX, i64::MIN, i64::MIN + 0x80_0000_0001,
];

/// Numbers that round to even, and the two sides of each bound of a truncation in both widths.
#[rustfmt::skip]
const FLOATS: [f64; 24] = [
    0.0, -0.0, 0.5, -0.75, 1.0, -1.0, 2.0, 2.5, -3.5, 0.1, f64::INFINITY, f64::NEG_INFINITY, f64::MAX,
    2147483520.0, 2147483647.5, 2147483648.0, -2147483648.5, -2147483649.0, 4294967295.5, 4294967296.0,
    9223372036854775808.0, -9223372036854775808.0, 1.8446742974197924e19, 18446744073709551616.0,
];

/// The least subnormal, a quiet NaN and a signaling one.
const ODD_F32_BITS: [u64; 3] = [1, 0x7fc0_0123, 0xffa0_0000];
const ODD_F64_BITS: [u64; 3] = [1, 0x7ff8_0000_0000_0123, 0xfff4_0000_0000_0000];

/// The values of `shape` that are most likely to be mishandled. A vector's lanes take turns at them.
pub fn edges(shape: Shape) -> Vec<Const> {
    let lanes = lane_edges(shape);
    let count = shape.lanes() as usize;
    // Each lane's value is `stride` places after that of the lane before.
    let value =
        |start: usize, stride: usize| pack(shape, |lane| lanes[(start + lane * stride) % lanes.len()]);
    let mut values: Vec<_> = (0..lanes.len()).step_by(count).map(|start| value(start, 1)).collect();
    if count > 1 {
        values.extend((1..5).map(|turn| value(turn * 5, turn * 2 + 1)));
        values.extend([0, u128::MAX].map(|bits| Const::new(Type::V128, bits)));
    }
    values
}

fn lane_edges(shape: Shape) -> Vec<u64> {
    let mut lanes = vec![];
    match shape.lane_type() {
        Type::F32 => {
            lanes.extend(FLOATS.map(|x| u64::from((x as f32).to_bits())));
            lanes.extend(ODD_F32_BITS);
        }
        Type::F64 => {
            lanes.extend(FLOATS.map(f64::to_bits));
            lanes.extend(ODD_F64_BITS);
        }
        _ => lanes.extend(INTEGERS.map(|x| x as u64 & lane_mask(shape))),
    }
    lanes.sort_unstable();
    lanes.dedup();
    lanes
}

fn lane_mask(shape: Shape) -> u64 {
    u64::MAX >> (64 - shape.lane_bits())
}

/// The value whose lanes have the low bits of what `lane` gives for their positions.
fn pack(shape: Shape, mut lane: impl FnMut(usize) -> u64) -> Const {
    let mut bits = 0;
    for position in 0..shape.lanes() {
        bits |= u128::from(lane(position as usize) & lane_mask(shape)) << (position * shape.lane_bits());
    }
    Const::new(shape.ty(), bits)
}

/// The shape that a value of `ty` has when nothing says how it will be used.
pub fn shape_of(ty: Type) -> Shape {
    match ty {
        Type::I32 => Shape::I32,
        Type::F32 => Shape::F32,
        Type::F64 => Shape::F64,
        Type::V128 => Shape::I32x4,
        _ => Shape::I64,
    }
}

pub struct Random(fastrand::Rng);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(fastrand::Rng::with_seed(seed))
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        self.0.u32(..100) < chance
    }

    pub fn within(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.0.u32(range)
    }

    /// One of `items`, of which there are some.
    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.0.usize(..items.len())].clone()
    }

    /// `count` of `items`, which may repeat.
    pub fn picks<T: Clone>(&mut self, items: &[T], count: u32) -> Vec<T> {
        (0..count).map(|_| self.pick(items)).collect()
    }

    /// One of `items`, if there are any.
    pub fn any<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        self.0.choice(Vec::from_iter(items))
    }

    /// One of `choices`, each as likely as its weight says.
    pub fn weighted<T>(&mut self, choices: impl Iterator<Item = (u32, T)> + Clone) -> T {
        let total: u32 = choices.clone().map(|(weight, _)| weight).sum();
        let mut left = self.0.u32(..total);
        for (weight, choice) in choices {
            if left < weight {
                return choice;
            }
            left -= weight;
        }
        unreachable!("the weights add up to the total")
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        self.0.shuffle(items);
    }

    pub fn bytes(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.0.fill(&mut bytes);
        bytes
    }

    /// A value to be read as `shape`.
    pub fn value(&mut self, shape: Shape) -> Const {
        if self.percent(20) {
            let splat = self.lane(shape);
            return pack(shape, |_| splat);
        }
        pack(shape, |_| self.lane(shape))
    }

    /// A value of type `ty`. A reference is null.
    pub fn constant(&mut self, ty: Type) -> Const {
        if ty.is_reference() { Const::zero(ty) } else { self.value(shape_of(ty)) }
    }

    fn lane(&mut self, shape: Shape) -> u64 {
        let power = 1u64 << self.0.u32(..shape.lane_bits());
        let small = self.0.i64(-8..24);
        match (shape.lane_type(), self.0.u32(..10)) {
            (_, 0..3) => self.pick(&lane_edges(shape)),
            (_, 3..5) => self.0.u64(..),
            (Type::F32, _) => (small as f32 / 4.0).to_bits().into(),
            (Type::F64, _) => (small as f64 / 4.0).to_bits(),
            (_, 5..7) => self.pick(&[power, power, power - 1, power + 1, power.wrapping_neg()]),
            _ => small as u64,
        }
    }
}
