//! When to collect. Each collection is put off until the program has allocated a multiple of what the last one of
//! its kind had to look at, so collecting takes a bounded share of the time, whatever the heap's size.

use super::minor::Work;

/// The least that is allocated between two minor collections. It should fit in the processor's caches.
const MIN_NURSERY: usize = 512 << 10;
/// The most that survivors can raise that to. A larger nursery gives objects longer to die, but leaves the caches.
const MAX_NURSERY: usize = 8 << 20;
/// How many bytes are allocated for each that a minor collection copies, and for each that it only scans.
const PER_SURVIVOR: usize = 16;
const PER_SCANNED: usize = 2;

/// The old objects may grow by as much as was live, or by this if that is more.
const MIN_GROWTH: usize = 8 << 20;
/// A heap that has stopped growing is still collected, so that it can shrink, once this many times its size has been
/// allocated.
const PER_OLD_BYTE: usize = 64;
/// What a pinned object counts as. It splits a run of the nursery until a major collection frees it.
const PINNED_COST: usize = 2 << 10;

/// Under stress, these take the place of the above.
const STRESS_NURSERY: usize = 256;
const STRESS_DIVISOR: usize = 4;

pub struct Pacing {
    /// How much may be allocated before the next minor collection, and how much has been.
    nursery: usize,
    young: usize,
    /// The size of the old objects just after the last major collection.
    live: usize,
    /// These two count from then.
    allocated: usize,
    pinned: usize,
}

impl Pacing {
    pub const NEW: Pacing = Pacing { nursery: 0, young: 0, live: 0, allocated: 0, pinned: 0 };

    pub fn note_allocated(&mut self, bytes: usize) {
        self.young += bytes;
        self.allocated += bytes;
    }

    pub fn is_minor_due(&self, stress: bool) -> bool {
        self.young >= self.nursery.max(if stress { STRESS_NURSERY } else { MIN_NURSERY })
    }

    pub fn note_minor(&mut self, work: &Work, stress: bool) {
        self.young = 0;
        self.pinned += work.pinned;
        if stress {
            self.nursery = work.scanned / STRESS_DIVISOR;
            return;
        }
        let wanted = MAX_NURSERY.min(work.survived * PER_SURVIVOR).max(work.scanned * PER_SCANNED);
        // One quiet collection is too little to go by.
        self.nursery = wanted.max(self.nursery - self.nursery / 4);
    }

    /// `old` is the present size of the old objects.
    pub fn is_major_due(&self, old: usize, stress: bool) -> bool {
        if stress {
            return self.allocated >= self.live / STRESS_DIVISOR;
        }
        let has_grown = old + self.pinned * PINNED_COST >= self.live + self.growth();
        has_grown || self.allocated >= old.max(MIN_GROWTH) * PER_OLD_BYTE
    }

    pub fn note_major(&mut self, live: usize) {
        *self = Pacing { live, allocated: 0, pinned: 0, ..*self };
    }

    /// How much free memory will be used before the next major collection.
    pub fn headroom(&self) -> usize {
        self.nursery.max(MIN_NURSERY) + self.growth()
    }

    fn growth(&self) -> usize {
        self.live.max(MIN_GROWTH)
    }
}
