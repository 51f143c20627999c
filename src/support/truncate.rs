//! What `PrimaryMap` lacks of `Vec`.

use cranelift_entity::{EntityRef, PrimaryMap};

/// Keeps the first `len` entries.
pub fn truncate<K: EntityRef, V>(map: &mut PrimaryMap<K, V>, len: usize) {
    let mut entries = Vec::from(std::mem::take(map));
    entries.truncate(len);
    *map = entries.into();
}
