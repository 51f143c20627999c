//! Dividing by a constant with a multiplication (Granlund and Montgomery, *Division by Invariant Integers using
//! Multiplication*).

/// `n / divisor` is `n * multiplier >> shift`.
pub struct Reciprocal {
    pub multiplier: u128,
    pub shift: u32,
}

impl Reciprocal {
    /// The one with the least shift from `min_shift` up that is right for each `n` of `bits` bits. It is
    /// rounded up, by so little that no product reaches the next quotient.
    pub fn of(divisor: u64, bits: u32, min_shift: u32) -> Reciprocal {
        let with_shift =
            |shift: u32| Reciprocal { multiplier: (1u128 << shift).div_ceil(divisor.into()), shift };
        let excess = |it: &Reciprocal| it.multiplier * u128::from(divisor) - (1 << it.shift);
        (min_shift..)
            .map(with_shift)
            .find(|it| excess(it) <= 1 << (it.shift - bits))
            .expect("the range has no end")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reciprocals_divide_every_ten_bit_number_exactly() {
        for divisor in 2..1 << 10 {
            let Reciprocal { multiplier, shift } = Reciprocal::of(divisor, 10, 10);
            assert!(multiplier < 1 << 11);
            for n in 0..1 << 10 {
                assert_eq!((n * multiplier) >> shift, n / u128::from(divisor));
            }
        }
    }
}
