//! How often an edge is taken, or a function entered. Weights steer the optimizer and prove nothing.

use std::fmt;

/// Where a weight comes from. A later source is trusted more, and overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WeightSource {
    /// The compiler's own guess.
    Estimate,
    /// The module's branch hints.
    Hint,
    /// What training runs counted.
    Profile,
}

/// A count. That of an edge means something only beside those of the other edges of its exit, so a pass may
/// copy a block or redirect an edge without scaling anything.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Weight {
    pub count: f32,
    pub source: WeightSource,
}

impl Weight {
    /// The two edges of a hinted branch.
    pub const HINTED_LIKELY: Weight = Weight { count: 256.0, source: WeightSource::Hint };
    pub const HINTED_UNLIKELY: Weight = Weight { count: 1.0, source: WeightSource::Hint };

    pub fn estimate(count: f32) -> Weight {
        Weight { count, source: WeightSource::Estimate }
    }

    pub fn measured(count: f32) -> Weight {
        Weight { count, source: WeightSource::Profile }
    }

    /// The count, if it is from a profile.
    pub fn if_measured(weight: Option<Weight>) -> Option<f32> {
        match weight {
            Some(Weight { count, source: WeightSource::Profile }) => Some(count),
            _ => None,
        }
    }

    /// What is left of a function's entries once `count` of them go elsewhere. That is never nothing, since `count` may
    /// be a little off, and a function that is still hot must not be taken for one that never ran.
    pub fn less(self, count: f32) -> Weight {
        const LEAST_SHARE_LEFT: f32 = 1e-3;
        let floor = if self.source == WeightSource::Profile { self.count * LEAST_SHARE_LEFT } else { 0.0 };
        Weight { count: (self.count - count).max(floor), ..self }
    }

    pub fn scaled(self, factor: f32) -> Weight {
        Weight { count: self.count * factor, ..self }
    }

    /// The weight of one edge that stands for several. It is known only if all of theirs are, and is trusted
    /// no more than any of them.
    pub fn sum(weights: impl IntoIterator<Item = Option<Weight>>) -> Option<Weight> {
        let mut weights = weights.into_iter();
        let mut sum = weights.next()??;
        for weight in weights {
            let weight = weight?;
            sum = Weight { count: sum.count + weight.count, source: sum.source.min(weight.source) };
        }
        Some(sum)
    }
}

impl fmt::Display for Weight {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let source = match self.source {
            WeightSource::Estimate => "estimate",
            WeightSource::Hint => "hint",
            WeightSource::Profile => "counted",
        };
        write!(f, "{source} {}", self.count)
    }
}
