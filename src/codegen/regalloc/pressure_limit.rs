//! Keeping allocation linear when thousands of values are live at once.
//!
//! The later steps cost about as much as the bundles are long. Where the lengths add up to many times that of
//! the function, most bundles cannot have a register anyway. The sparsest are then *pre-spilled*: they stay
//! in memory without competing, and `spill` finds a register for each of their use points.

use cranelift_entity::EntitySet;

use super::bundles::{Bundles, density};
use super::coalesce::BundleId;
use super::points::{Points, total_len};

/// How many bundles may compete at an average point.
const MAX_PRESSURE: u64 = 48;
/// The length that they may have besides, so that a small function has none pre-spilled.
const SPARE_LENGTH: u64 = 1 << 20;
/// A bundle this short costs little, so pre-spilling one from a cold block would be a loss for nothing.
const SHORT_LENGTH: u64 = MAX_PRESSURE;

pub fn pre_spilled(points: &Points, bundles: &Bundles) -> EntitySet<BundleId> {
    let length = |bundle: BundleId| u64::from(total_len(&bundles.spans[bundle]));
    let mut total: u64 = bundles.spans.keys().map(length).sum();
    let allowed = SPARE_LENGTH + MAX_PRESSURE * points.count() as u64;
    let mut pre_spilled = EntitySet::new();
    if total <= allowed {
        return pre_spilled;
    }

    let mut candidates = vec![];
    for (bundle, spans) in bundles.spans.iter() {
        if length(bundle) > SHORT_LENGTH {
            candidates.push((density(bundles.weight(bundle, spans), spans), bundle));
        }
    }
    candidates.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    for (_, bundle) in candidates {
        if total <= allowed {
            break;
        }
        total -= length(bundle);
        pre_spilled.insert(bundle);
    }
    pre_spilled
}
