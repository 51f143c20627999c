//! The values of a loop that change by the same amount on every trip, as sums of terms.
//!
//! `base + ((i + 1) << 3)` is `base + 8 i + 8`. Two addresses with the same terms are a constant apart, however
//! the code spells them. All arithmetic wraps.

use smallvec::{SmallVec, smallvec};

use crate::ir::{Const, Type, Value};

/// A counter or an invariant, times a constant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Term {
    pub value: Value,
    pub factor: i64,
}

#[derive(Clone)]
pub struct Linear {
    /// In the order of their values.
    pub terms: SmallVec<[Term; 3]>,
    pub constant: i64,
    /// How much the sum grows on each trip. It is zero for an invariant.
    pub stride: i64,
}

impl Linear {
    pub fn constant(constant: i64) -> Linear {
        Linear { terms: SmallVec::new(), constant, stride: 0 }
    }

    /// A value that is not taken apart.
    pub fn term(value: Value, stride: i64) -> Linear {
        Linear { terms: smallvec![Term { value, factor: 1 }], constant: 0, stride }
    }

    /// `self + other * factor`, in the arithmetic of `ty`.
    pub fn plus(&self, other: &Linear, factor: i64, ty: Type) -> Linear {
        let combine =
            |ours: i64, theirs: i64| Const::int(ty, ours.wrapping_add(theirs.wrapping_mul(factor))).signed();
        let mut terms = self.terms.clone();
        for term in &other.terms {
            match terms.binary_search_by_key(&term.value, |ours| ours.value) {
                Ok(index) => terms[index].factor = combine(terms[index].factor, term.factor),
                Err(index) => {
                    terms.insert(index, Term { value: term.value, factor: combine(0, term.factor) })
                }
            }
        }
        terms.retain(|term| term.factor != 0);
        Linear {
            terms,
            constant: combine(self.constant, other.constant),
            stride: combine(self.stride, other.stride),
        }
    }

    pub fn times(&self, factor: i64, ty: Type) -> Linear {
        Linear::constant(0).plus(self, factor, ty)
    }
}
