//! From offsets in the merged module's code to offsets in the input.
//!
//! Instructions keep their order, but an index may take more or fewer bytes than it did.

/// Sorted by `merged`.
#[derive(Clone, Default)]
pub struct Origins(pub(super) Vec<Run>);

/// Some code that starts at the offset `merged`, and ends where the next run starts.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub merged: u32,
    pub input: u32,
    /// If so, all of it is said to be at `input`. Otherwise it is a copy of what starts there.
    pub is_generated: bool,
}

impl Run {
    pub fn input_offset(self, merged: u32) -> u32 {
        if self.is_generated { self.input } else { self.input + (merged - self.merged) }
    }
}

impl Origins {
    pub fn input_offset(&self, merged: u32) -> u32 {
        let passed = self.0.partition_point(|run| run.merged <= merged);
        self.0[..passed].last().map_or(0, |run| run.input_offset(merged))
    }
}
