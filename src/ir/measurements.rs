//! What a profile says of a program, besides the weights of its edges and functions. Like those, it proves nothing.

use rustc_hash::FxHashMap;

use super::Position;

#[derive(Clone, Debug, Default)]
pub struct Measurements {
    pub coverage: Coverage,
    /// How many instructions ran, in all.
    pub executed: f32,
    /// For some operators of the input, the values that their last operand often had. The most common comes first.
    pub common_values: FxHashMap<Position, Vec<CommonValue>>,
}

/// How well a profile fits a module, in numbers of functions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub is_same_code: bool,
    pub in_module: usize,
    pub in_profile: usize,
    /// Those that keep their counts.
    pub unchanged: usize,
    /// Those that are known only by their names.
    pub changed: usize,
    /// Those of the profile that ran and that the module lacks, and their share of all the counts, in percent.
    pub gone: usize,
    pub gone_percent: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct CommonValue {
    pub value: u64,
    /// The operator had this value in at least this share of its runs.
    pub share: f32,
}

/// Code may grow by one instruction for each such share of the run that it saves, which is 1% for 20,000. So
/// however long training was, the growth is bounded by what there is to save.
const PRICE_OF_GROWTH: f32 = 5e-7;

impl Measurements {
    /// How many runs of instructions it must save to make the program one instruction larger.
    pub fn price_of_growth(&self) -> f32 {
        (self.executed * PRICE_OF_GROWTH).max(1.0)
    }

    /// Whether running `saved` instructions fewer is worth a program that has `growth` more.
    pub fn repays(&self, saved: f32, growth: usize) -> bool {
        saved > growth as f32 * self.price_of_growth()
    }
}
