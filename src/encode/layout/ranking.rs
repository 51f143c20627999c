//! Ordering items that must follow those they name, so that the ones in most use get one-byte indices.
//!
//! The short indices are dealt out greedily. Each round takes the item that, together with all that it still needs
//! before it, has the most uses per index. The rounds are bounded, and the rest is linear after a sort.

use std::cmp::Reverse;

/// How many indices fit one byte.
const SHORT_INDICES: usize = 128;
/// How many of the items in most use compete for them.
const CANDIDATES: usize = 4 * SHORT_INDICES;

pub struct Item {
    pub uses: u64,
    /// How many indices it takes.
    pub len: usize,
    /// The positions of the items that must come before it. They form no cycle.
    pub needs: Vec<usize>,
}

/// The positions of `items`, in their new order. Where uses do not decide, they keep the old one.
pub fn rank(mut items: Vec<Item>) -> Vec<usize> {
    for item in &mut items {
        item.needs.sort_unstable();
        item.needs.dedup();
    }
    let mut candidates: Vec<usize> = (0..items.len()).collect();
    candidates.sort_by_key(|&position| Reverse(items[position].uses));
    candidates.truncate(CANDIDATES);

    let marks = vec![0; items.len()];
    let is_placed = vec![false; items.len()];
    let mut ranker = Ranker { items: &items, order: vec![], is_placed, taken: 0, marks, searches: 0 };
    while ranker.taken < SHORT_INDICES
        && let Some(best) = ranker.densest(&candidates)
    {
        ranker.place(best);
    }
    for position in 0..items.len() {
        ranker.place(position);
    }
    ranker.order
}

struct Ranker<'a> {
    items: &'a [Item],
    order: Vec<usize>,
    is_placed: Vec<bool>,
    /// How many indices the items in `order` take.
    taken: usize,
    /// For each item, the number of the last search that met it.
    marks: Vec<usize>,
    searches: usize,
}

impl Ranker<'_> {
    fn densest(&mut self, candidates: &[usize]) -> Option<usize> {
        let (mut best, mut best_density) = (None, 0.0);
        for &candidate in candidates {
            if !self.is_placed[candidate]
                && let Some(density) = self.density(candidate)
                && density > best_density
            {
                (best, best_density) = (Some(candidate), density);
            }
        }
        best
    }

    /// The uses per index of `root` and of what it still needs, unless that leaves it no short index.
    fn density(&mut self, root: usize) -> Option<f64> {
        self.searches += 1;
        let (mut uses, mut before) = (0, 0);
        let mut stack = vec![root];
        while let Some(position) = stack.pop() {
            uses += self.items[position].uses;
            for &needed in &self.items[position].needs {
                if self.is_placed[needed] || self.marks[needed] == self.searches {
                    continue;
                }
                self.marks[needed] = self.searches;
                stack.push(needed);
                before += self.items[needed].len;
                if self.taken + before >= SHORT_INDICES {
                    return None;
                }
            }
        }
        Some(uses as f64 / (before + self.items[root].len) as f64)
    }

    /// Appends `root`, after what it still needs.
    fn place(&mut self, root: usize) {
        let mut stack = vec![(root, false)];
        while let Some((position, is_ready)) = stack.pop() {
            if self.is_placed[position] {
                continue;
            }
            let item = &self.items[position];
            if is_ready {
                self.is_placed[position] = true;
                self.order.push(position);
                self.taken += item.len;
            } else {
                stack.push((position, true));
                stack.extend(item.needs.iter().rev().map(|&needed| (needed, false)));
            }
        }
    }
}
