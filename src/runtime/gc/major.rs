//! The major collection, which frees the lines on which no live object lies. It moves nothing.
//!
//! It follows a minor one, so every object is old, and a root points at one exactly if its granule is marked. The
//! cost is that of the live objects.

use super::Roots;
use super::objects::Object;
use super::space::Space;
use crate::runtime::abi::Ref;
use crate::runtime::arch::x64::prefetch;
use crate::runtime::object::Shapes;

/// How many objects are fetched from memory while an earlier one is scanned.
const LOOKAHEAD: usize = 8;

/// # Safety
/// There must be no young objects, and `roots` must hold every reference from outside the heap. Every object must
/// have its type in `shapes`.
#[inline(never)]
#[cfg_attr(stub, unsafe(link_section = ".collector"))]
pub unsafe fn collect(space: &mut Space, shapes: Shapes, roots: &Roots) {
    for word in roots.words() {
        if let Some(granule) = space.granule_at(word)
            && space.marked.contains(granule)
        {
            // This keeps a second root from pushing it again.
            space.marked.remove_range(granule..granule + 1);
            space.pending.push(word);
        }
    }
    space.clear_marks();
    for index in 0..space.pending.len() {
        space.marked.insert(space.granule(space.pending.get(index)));
    }

    // Objects wait their turn in a ring, between the stack and their scan.
    let mut ring: [Ref; LOOKAHEAD] = [0; _];
    let (mut entered, mut left) = (0, 0);
    loop {
        while entered - left < LOOKAHEAD
            && let Some(address) = space.pending.pop()
        {
            prefetch(address);
            ring[entered % LOOKAHEAD] = address;
            entered += 1;
        }
        if entered == left {
            return;
        }
        // SAFETY: only objects are pushed.
        scan(space, shapes, unsafe { Object::at(ring[left % LOOKAHEAD]) });
        left += 1;
    }
}

#[inline(always)]
fn scan(space: &mut Space, shapes: Shapes, object: Object) {
    space.occupy(object.address(), object.size(shapes));
    for place in object.references(shapes) {
        // SAFETY: the place is a field of the object.
        let address = unsafe { place.read() };
        if let Some(granule) = space.granule_at(address)
            && !space.marked.contains(granule)
        {
            space.marked.insert(granule);
            space.pending.push(address);
        }
    }
}
