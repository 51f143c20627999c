//! Keeping allocation linear when thousands of values are live at once.
//!
//! The later steps cost about as much as the bundles are long. Where the lengths add up to many times that of
//! the function, most bundles cannot have a register anyway. The sparsest are then *banished*: they stay in
//! memory without competing, and `spill` finds a register for each of their mentions.

use super::assign::density;
use super::bundles::Bundles;
use super::occupancy::Owner;
use super::points::{Points, read_point};

/// How many bundles may compete at an average point.
const COMPETITORS: u64 = 48;
/// The length that they may have besides, so that none is banished from a small function.
const SPARE_LENGTH: u64 = 1 << 20;

/// Whether each bundle is banished.
pub fn banished(points: &Points, bundles: &Bundles) -> Vec<bool> {
    let length =
        |bundle: usize| bundles.list[bundle].spans.iter().map(|span| u64::from(span.len())).sum::<u64>();
    let mut total: u64 = (0..bundles.list.len()).map(length).sum();
    let allowed = SPARE_LENGTH + COMPETITORS * u64::from(read_point(points.mir.insts.len()));
    let mut banished = vec![false; bundles.list.len()];
    if total <= allowed {
        return banished;
    }

    let weight = |bundle: usize| bundles.mentions(bundle as Owner).iter().map(|mention| mention.weight).sum();
    let densities =
        bundles.list.iter().enumerate().map(|(id, bundle)| (density(weight(id), &bundle.spans), id));
    let mut order: Vec<_> = densities.collect();
    order.sort_by(|a, b| a.0.total_cmp(&b.0));
    // Short bundles cost little, so banishing one from a cold block would be a loss for nothing.
    for (_, bundle) in order.into_iter().filter(|&(_, bundle)| length(bundle) > COMPETITORS) {
        if total > allowed {
            total -= length(bundle);
            banished[bundle] = true;
        }
    }
    banished
}
