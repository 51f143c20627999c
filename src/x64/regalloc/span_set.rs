//! A set of points that grows by merging. It is a sorted list until inserting into that would be slow.

use std::collections::BTreeMap;

use super::points::{Point, Span, Spans};

const MAX_LIST_LEN: usize = 512;

/// No two of its spans touch.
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

impl SpanSet {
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
        match std::mem::replace(self, SpanSet::List(Spans::new())) {
            SpanSet::List(spans) => spans,
            SpanSet::Tree(ends) => ends.into_iter().map(|(start, end)| Span { start, end }).collect(),
        }
    }

    /// Costs about as much as this set is long.
    pub fn intersects(&self, other: &SpanSet) -> bool {
        match self {
            SpanSet::List(spans) => spans.iter().any(|&span| other.overlaps(span)),
            SpanSet::Tree(ends) => ends.iter().any(|(&start, &end)| other.overlaps(Span { start, end })),
        }
    }

    fn overlaps(&self, span: Span) -> bool {
        match self {
            SpanSet::List(spans) => overlaps(spans, span),
            SpanSet::Tree(ends) => {
                ends.range(..span.end).next_back().is_some_and(|(_, &end)| end > span.start)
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
        let (mut set, mut bitmap) = (SpanSet::List(Spans::new()), [false; 20_000]);
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..4000 {
            let start = rng.u32(..19_990);
            let span = Span { start, end: start + rng.u32(1..8) };
            assert_eq!(set.overlaps(span), bitmap[span.indices()].contains(&true));
            set.insert(span);
            bitmap[span.indices()].fill(true);
        }
        assert!(matches!(set, SpanSet::Tree(_)));
        let mut expected = Spans::new();
        (0..)
            .zip(bitmap)
            .filter(|&(_, bit)| bit)
            .for_each(|(point, _)| Span::at(point).append_to(&mut expected));
        assert_eq!(set.take(), expected);
    }
}
