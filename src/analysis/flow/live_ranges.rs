//! Live ranges, as sets of points on a line along which a function's code is laid out.

use std::collections::BTreeMap;
use std::ops::Range;

pub type Point = u32;

/// The points from `start` up to, but not at, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: Point,
    pub end: Point,
}

/// Sorted spans that do not touch.
pub type Spans = smallvec::SmallVec<[Span; 2]>;

impl Span {
    pub fn at(point: Point) -> Span {
        Span { start: point, end: point + 1 }
    }

    pub fn len(self) -> u32 {
        self.end - self.start
    }

    pub fn indices(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Adds this span to the end of a sorted list, where it joins the last one if they touch.
    pub fn append_to<A: smallvec::Array<Item = Span>>(self, spans: &mut smallvec::SmallVec<A>) {
        match spans.last_mut() {
            Some(last) if last.end >= self.start => last.end = last.end.max(self.end),
            _ => spans.push(self),
        }
    }
}

const MAX_LIST_LEN: usize = 512;

/// A set of points that grows by merging. It is a sorted list until inserting into that would be slow. No two
/// of its spans touch.
#[derive(Clone)]
pub enum SpanSet {
    List(Spans),
    /// The end of each span, by its start.
    Tree(BTreeMap<Point, Point>),
}

/// Whether `span` overlaps any of the sorted `spans`.
pub fn overlaps(spans: &[Span], span: Span) -> bool {
    spans
        .get(spans.partition_point(|other| other.end <= span.start))
        .is_some_and(|next| next.start < span.end)
}

impl Default for SpanSet {
    fn default() -> Self {
        SpanSet::List(Spans::new())
    }
}

impl SpanSet {
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many spans it has.
    pub fn len(&self) -> usize {
        match self {
            SpanSet::List(spans) => spans.len(),
            SpanSet::Tree(ends) => ends.len(),
        }
    }

    /// Its span, if it has just one.
    pub fn sole(&self) -> Option<Span> {
        match self {
            SpanSet::List(spans) if let [span] = spans[..] => Some(span),
            _ => None,
        }
    }

    /// Leaves it empty.
    pub fn take(&mut self) -> Spans {
        match std::mem::take(self) {
            SpanSet::List(spans) => spans,
            SpanSet::Tree(ends) => ends.into_iter().map(|(start, end)| Span { start, end }).collect(),
        }
    }

    /// Costs about as much as the shorter set is long.
    pub fn intersects(&self, other: &SpanSet) -> bool {
        let (few, many) = if self.len() <= other.len() { (self, other) } else { (other, self) };
        match few {
            SpanSet::List(spans) => spans.iter().any(|&span| many.overlaps(span)),
            SpanSet::Tree(ends) => ends.iter().any(|(&start, &end)| many.overlaps(Span { start, end })),
        }
    }

    /// Adds all of `other`. Costs about as much as the shorter set is long.
    pub fn absorb(&mut self, mut other: SpanSet) {
        if self.len() < other.len() {
            std::mem::swap(self, &mut other);
        }
        for span in other.take() {
            self.insert(span);
        }
    }

    pub fn overlaps(&self, span: Span) -> bool {
        match self {
            SpanSet::List(spans) => overlaps(spans, span),
            SpanSet::Tree(ends) => {
                ends.range(..span.end).next_back().is_some_and(|(_, &end)| end > span.start)
            }
        }
    }

    /// Takes out `point`, which must be in the set.
    pub fn remove(&mut self, point: Point) {
        let around = match self {
            SpanSet::List(spans) => spans.remove(spans.partition_point(|span| span.end <= point)),
            SpanSet::Tree(ends) => {
                let (&start, &end) = ends.range(..=point).next_back().expect("the point is in the set");
                ends.remove(&start);
                Span { start, end }
            }
        };
        for rest in [Span { end: point, ..around }, Span { start: point + 1, ..around }] {
            if rest.len() > 0 {
                self.insert(rest);
            }
        }
    }

    pub fn insert(&mut self, mut span: Span) {
        if let SpanSet::List(spans) = self
            && spans.len() > MAX_LIST_LEN
        {
            *self = SpanSet::Tree(spans.iter().map(|span| (span.start, span.end)).collect());
        }
        match self {
            SpanSet::List(spans) => {
                let at = spans.partition_point(|other| other.end < span.start);
                while let Some(next) = spans.get(at).filter(|next| next.start <= span.end) {
                    span = Span { start: span.start.min(next.start), end: span.end.max(next.end) };
                    spans.remove(at);
                }
                spans.insert(at, span);
            }
            SpanSet::Tree(ends) => {
                while let Some((&start, &end)) = ends.range(..=span.end).next_back()
                    && end >= span.start
                {
                    span = Span { start: span.start.min(start), end: span.end.max(end) };
                    ends.remove(&start);
                }
                ends.insert(span.start, span.end);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_bitmap_as_a_list_and_as_a_tree() {
        let (mut set, mut bitmap) = (SpanSet::default(), [false; 20_000]);
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..4000 {
            let start = rng.u32(..19_990);
            let span = Span { start, end: start + rng.u32(1..8) };
            assert_eq!(set.overlaps(span), bitmap[span.indices()].contains(&true));
            set.insert(span);
            bitmap[span.indices()].fill(true);
            if rng.bool() {
                let point = rng.u32(span.start..span.end);
                set.remove(point);
                bitmap[point as usize] = false;
            }
        }
        assert!(matches!(set, SpanSet::Tree(_)));
        let mut expected = Spans::new();
        for point in (0..bitmap.len()).filter(|&point| bitmap[point]) {
            Span::at(point as Point).append_to(&mut expected);
        }
        assert_eq!(set.take(), expected);
    }
}
