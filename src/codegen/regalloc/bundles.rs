//! The bundles of one class, with where they are live and where they are used. The later steps read these,
//! and see values no more.

use cranelift_entity::PrimaryMap;

use super::coalesce::{BundleId, Membership, coalesce};
use super::live_ranges::LiveRanges;
use super::points::{Point, Points, Span, Spans, total_len};
use super::use_points::{self, UsePoint, take_in};
use crate::analysis::live_ranges::overlaps;
use crate::codegen::machine::asm::{Class, Width};
use crate::codegen::mir::VReg;
use crate::support::Grouped;

/// Added to a length in a density, so that very short ranges are not all but immovable.
const LENGTH_BIAS: f32 = 50.0;

pub struct Bundles {
    pub class: Class,
    pub spans: PrimaryMap<BundleId, Spans>,
    /// Whether some bundles' spans cover more than where they are live.
    pub are_approximate: bool,
    pub widths: PrimaryMap<BundleId, Width>,
    membership: Membership,
    use_points: Grouped<BundleId, UsePoint>,
}

impl Bundles {
    pub fn new(points: &Points, class: Class) -> Bundles {
        let LiveRanges { spans, are_approximate } = LiveRanges::new(points, class);
        let (spans, membership) = coalesce(points, spans);
        let use_points = use_points::find(points, class, &membership, spans.len());
        let mut widths: PrimaryMap<BundleId, Width> = spans.keys().map(|_| class.width()).collect();
        for (vreg, data) in points.mir.vregs.iter() {
            if let Some(bundle) = membership[vreg] {
                widths[bundle] = widths[bundle].max(data.width);
            }
        }
        Bundles { class, spans, are_approximate, widths, membership, use_points }
    }

    /// None for a constant and for a value of the other class.
    pub fn of(&self, vreg: VReg) -> Option<BundleId> {
        self.membership[vreg]
    }

    pub fn is_live(&self, bundle: BundleId, point: Point) -> bool {
        overlaps(&self.spans[bundle], Span::at(point))
    }

    pub fn uses(&self, bundle: BundleId) -> &[UsePoint] {
        &self.use_points[bundle]
    }

    /// The bundle's use points that start in `span`.
    pub fn uses_in(&self, bundle: BundleId, span: Span) -> &[UsePoint] {
        take_in(&mut self.uses(bundle), span)
    }

    /// The bundle's use points that start in any of `spans`, which are sorted.
    pub fn uses_in_all(&self, bundle: BundleId, spans: &[Span]) -> impl Iterator<Item = &UsePoint> {
        let mut later = self.uses(bundle);
        spans.iter().flat_map(move |&span| take_in(&mut later, span))
    }

    /// What it costs to keep the bundle in memory throughout `spans`.
    pub fn weight(&self, bundle: BundleId, spans: &[Span]) -> f32 {
        self.uses_in_all(bundle, spans).map(|use_point| use_point.weight).sum()
    }
}

/// Weight per point.
pub fn density(weight: f32, spans: &[Span]) -> f32 {
    weight / (total_len(spans) as f32 + LENGTH_BIAS)
}
