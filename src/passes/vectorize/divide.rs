//! Dividing each integer lane by the same positive constant.

use super::Obstacle;
use super::vectors::{Vectors, shape_for};
use crate::ir::{Family, Shape, Type, Value};
use crate::support::Reciprocal;

/// The shuffle that takes the even 32-bit lanes from one vector, and the odd ones from another.
const EVEN_AND_ODD: [u8; 16] = [0, 1, 2, 3, 20, 21, 22, 23, 8, 9, 10, 11, 28, 29, 30, 31];

pub struct Division {
    /// The width of each lane. It must be 32, unless the divisor is a power of two that fits a lane.
    pub lane_bits: u32,
    pub divisor: u32,
    /// No dividend has a greater magnitude.
    pub max_magnitude: u32,
    /// Whether a dividend may be negative.
    pub is_signed: bool,
}

impl Division {
    /// Rounding toward zero is the same on both sides of it, so a signed quotient is that of the magnitude.
    pub fn quotient(&self, vectors: &mut Vectors, dividend: Value) -> Result<Value, Obstacle> {
        if !self.is_signed {
            return self.unsigned_quotient(vectors, dividend);
        }
        let shape = self.shape();
        let magnitude = vectors.operate(Family::Abs, shape, &[dividend])?;
        let quotient = self.unsigned_quotient(vectors, magnitude)?;
        let sign = vectors.shift(Family::ShrS, shape, dividend, self.lane_bits - 1)?;
        let flipped = vectors.operate(Family::Xor, shape, &[quotient, sign])?;
        vectors.operate(Family::Sub, shape, &[flipped, sign])
    }

    pub fn remainder(&self, vectors: &mut Vectors, dividend: Value) -> Result<Value, Obstacle> {
        let quotient = self.quotient(vectors, dividend)?;
        let divisor = vectors.repeated(self.lane_bits, self.divisor.into());
        let product = vectors.operate(Family::Mul, self.shape(), &[quotient, divisor])?;
        vectors.operate(Family::Sub, self.shape(), &[dividend, product])
    }

    fn shape(&self) -> Shape {
        shape_for(Type::I32, self.lane_bits)
    }

    fn unsigned_quotient(&self, vectors: &mut Vectors, dividend: Value) -> Result<Value, Obstacle> {
        let shape = self.shape();
        if self.divisor.is_power_of_two() {
            return vectors.shift(Family::ShrU, shape, dividend, self.divisor.ilog2());
        }
        let dividend_bits = u32::BITS - self.max_magnitude.leading_zeros();
        let Reciprocal { multiplier, shift } = Reciprocal::of(self.divisor.into(), dividend_bits, 32);
        let high = high_product(vectors, dividend, multiplier as u32)?;
        if multiplier >> 32 == 0 {
            return vectors.shift(Family::ShrU, shape, high, shift - 32);
        }
        // The multiplier's 33rd bit adds the dividend to the high half. Halving first keeps that from carrying.
        let difference = vectors.operate(Family::Sub, shape, &[dividend, high])?;
        let half = vectors.shift(Family::ShrU, shape, difference, 1)?;
        let mean = vectors.operate(Family::Add, shape, &[half, high])?;
        vectors.shift(Family::ShrU, shape, mean, shift - 33)
    }
}

/// The high half of each unsigned 32-bit lane times `multiplier`.
fn high_product(vectors: &mut Vectors, vector: Value, multiplier: u32) -> Result<Value, Obstacle> {
    let multiplier = vectors.repeated(32, multiplier.into());
    let odd_lanes = vectors.shift(Family::ShrU, Shape::I64x2, vector, 32)?;
    let even_products = vectors.multiply_low_halves(vector, multiplier, false);
    let odd_products = vectors.multiply_low_halves(odd_lanes, multiplier, false);
    let even_highs = vectors.shift(Family::ShrU, Shape::I64x2, even_products, 32)?;
    Ok(vectors.shuffle(even_highs, odd_products, EVEN_AND_ODD))
}
