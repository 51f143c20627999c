//! How much of training each function of the input took, by which a profile ranks all that is said.

use std::cmp::Reverse;

use rayon::prelude::*;

use crate::analysis::executed_instructions;
use crate::ir::Program;

#[derive(Clone, Copy, Default)]
pub struct Heat {
    /// Its share of all instructions that ran, without those of its callees.
    pub share: f32,
    pub calls: u64,
}

/// The heat of each function of the input, unless the profile lacks it or there is none.
pub struct Heats(Vec<Option<Heat>>);

impl Heats {
    pub fn of(input: &Program) -> Heats {
        let total = input.measurements.as_ref().map_or(0.0, |measurements| measurements.executed).max(1.0);
        let heats = input.bodies.values().as_slice().par_iter().map(|body| {
            let function = body.as_ref()?;
            let calls = function.measured_entries()? as u64;
            Some(Heat { share: executed_instructions(function) / total, calls })
        });
        Heats(heats.collect())
    }

    /// That of the function with this `index` in the input.
    pub fn get(&self, index: u32) -> Option<Heat> {
        *self.0.get(index as usize)?
    }

    /// A key that sorts the hottest function first. Without a profile, all have the same.
    pub fn rank(&self, index: u32) -> impl Ord + use<> {
        // Floats that are not negative are in the order of their bits.
        Reverse(self.get(index).unwrap_or_default().share.to_bits())
    }

    /// The indices of at most `count` functions that ran, the hottest first.
    pub fn hottest(&self, count: usize) -> Vec<(u32, Heat)> {
        let mut ran = vec![];
        for (index, &heat) in (0..).zip(&self.0) {
            if let Some(heat) = heat
                && heat.calls > 0
            {
                ran.push((index, heat));
            }
        }
        ran.sort_by_key(|&(index, _)| self.rank(index));
        ran.truncate(count);
        ran
    }
}
