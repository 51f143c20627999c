//! How much a function has changed since each pass last saw it.

/// Counts the values that have come or gone, once for each pass that runs more than once.
#[derive(Clone, Copy, Debug)]
pub struct Changes([u16; 8]);

/// To a pass that has not seen a function, all of it is new.
impl Default for Changes {
    fn default() -> Self {
        Changes([Changes::EVERYTHING; _])
    }
}

impl Changes {
    /// Where a count stops.
    pub const EVERYTHING: u16 = u16::MAX;

    pub fn add(&mut self, values: usize) {
        let values = u16::try_from(values).unwrap_or(Changes::EVERYTHING);
        for count in &mut self.0 {
            *count = count.saturating_add(values);
        }
    }

    /// Makes every pass look at the function again, however little of it has changed.
    pub fn add_everything(&mut self) {
        *self = Changes::default();
    }

    pub fn unseen_by(&self, counter: usize) -> u16 {
        self.0[counter]
    }

    pub fn mark_seen_by(&mut self, counter: usize) {
        self.0[counter] = 0;
    }
}
