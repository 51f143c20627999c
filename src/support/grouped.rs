//! A list for each of many dense keys, all in one allocation.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use cranelift_entity::EntityRef;

/// `grouped[key]` is the key's items. The lists lie end to end, in the order of their keys.
#[derive(Clone, Debug)]
pub struct Grouped<Key, Item> {
    items: Vec<Item>,
    /// Where each key's list starts, and then where the last one ends.
    starts: Vec<u32>,
    key: PhantomData<Key>,
}

impl<Key: EntityRef, Item> Grouped<Key, Item> {
    /// No keys yet, and room for this many keys and items.
    pub fn with_capacity(keys: usize, items: usize) -> Self {
        let mut starts = Vec::with_capacity(keys + 1);
        starts.push(0);
        Grouped { items: Vec::with_capacity(items), starts, key: PhantomData }
    }

    /// Sorts `pairs` into the lists of `key_count` keys. Each list keeps the order in which its items came.
    /// This is a counting sort, and so linear.
    pub fn from_pairs(key_count: usize, pairs: &[(Key, Item)]) -> Self
    where
        Item: Copy,
    {
        // Each entry first marks the end of its list, and moves down to the start as the list fills.
        let mut starts = ends(key_count, pairs.iter().map(|&(key, _)| key));
        let mut items: Vec<Item> = pairs.iter().map(|&(_, item)| item).collect();
        for &(key, item) in pairs.iter().rev() {
            starts[key.index()] -= 1;
            items[starts[key.index()] as usize] = item;
        }
        Grouped { items, starts, key: PhantomData }
    }

    /// The lists of a graph whose every edge is turned round. `item` makes one of an edge's source and its position
    /// there. Each list is in the order of its sources.
    pub fn reversed(targets: &Grouped<Key, Key>, item: impl Fn(Key, usize) -> Item) -> Self
    where
        Item: Copy,
    {
        let mut starts = ends(targets.key_count(), targets.items.iter().copied());
        let mut items = vec![item(Key::new(0), 0); targets.items.len()];
        for source in (0..targets.key_count()).rev().map(Key::new) {
            for (position, target) in targets[source].iter().enumerate().rev() {
                starts[target.index()] -= 1;
                items[starts[target.index()] as usize] = item(source, position);
            }
        }
        Grouped { items, starts, key: PhantomData }
    }

    /// Adds the list of the next key.
    #[inline]
    pub fn push(&mut self, items: impl IntoIterator<Item = Item>) {
        for item in items {
            self.items.push(item);
        }
        self.starts.push(self.items.len() as u32);
    }

    pub fn key_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The items of all keys.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// Where the key's list lies in [`items`](Self::items).
    pub fn range(&self, key: Key) -> Range<usize> {
        self.starts[key.index()] as usize..self.starts[key.index() + 1] as usize
    }
}

/// Where each key's list ends, if it has an item for each time that it is among `keys`. The last end is there twice.
fn ends<Key: EntityRef>(key_count: usize, keys: impl Iterator<Item = Key>) -> Vec<u32> {
    let mut ends = vec![0; key_count + 1];
    for key in keys {
        ends[key.index()] += 1;
    }
    let mut total = 0;
    for end in &mut ends {
        total += *end;
        *end = total;
    }
    ends
}

impl<Key: EntityRef, Item> Index<Key> for Grouped<Key, Item> {
    type Output = [Item];

    fn index(&self, key: Key) -> &[Item] {
        &self.items[self.range(key)]
    }
}

impl<Key: EntityRef, Item> IndexMut<Key> for Grouped<Key, Item> {
    fn index_mut(&mut self, key: Key) -> &mut [Item] {
        let range = self.range(key);
        &mut self.items[range]
    }
}
