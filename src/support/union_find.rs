//! Disjoint sets of dense keys.

use cranelift_entity::EntityRef;

/// A partition of the keys, in which each set is named by one of its members, its *leader*. Every key starts
/// in a set of its own.
///
/// The caller chooses which leader survives a union, since that usually means something: the value that
/// replaces another, or the header of the outer loop. Path halving alone keeps an operation to amortized
/// O(log n).
#[derive(Clone, Debug)]
pub struct UnionFind<Key> {
    /// A leader is its own parent, and so is every key past the end.
    parents: Vec<Key>,
}

impl<Key> Default for UnionFind<Key> {
    fn default() -> Self {
        UnionFind { parents: vec![] }
    }
}

impl<Key: EntityRef> UnionFind<Key> {
    /// Has room for this many keys from the start.
    pub fn with_keys(count: usize) -> Self {
        UnionFind { parents: (0..count).map(Key::new).collect() }
    }

    pub fn is_leader(&self, key: Key) -> bool {
        self.parent(key) == key
    }

    /// The leader of the set that holds `key`.
    pub fn find(&mut self, mut key: Key) -> Key {
        loop {
            let parent = self.parent(key);
            if parent == key {
                return key;
            }
            let grandparent = self.parent(parent);
            self.parents[key.index()] = grandparent;
            key = grandparent;
        }
    }

    /// Merges the set that `leader` leads into the set that holds `into`, whose leader stays.
    pub fn merge_into(&mut self, leader: Key, into: Key) {
        let known = self.parents.len();
        if leader.index() >= known {
            self.parents.extend((known..(leader.index() + 1).next_power_of_two().max(32)).map(Key::new));
        }
        self.parents[leader.index()] = into;
    }

    fn parent(&self, key: Key) -> Key {
        self.parents.get(key.index()).copied().unwrap_or(key)
    }
}
