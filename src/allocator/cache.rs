//! The small blocks that a thread has freed last, which it takes again first.
//!
//! mimalloc hands out all of a page before it reuses a block, so each temporary vector would start outside the
//! processor's nearest caches. That costs a tenth of the time to compile.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr;

use mimalloc::MiMalloc;

const MAX_BYTES: usize = 8 << 10;
const ALIGNMENT: usize = 16;
const CLASSES: usize = 32;
/// How many blocks of one class a thread keeps.
const MAX_KEPT: usize = 32;

/// The sizes that share their blocks: up to 16, 32, 48 and 64 bytes, and then four steps for each doubling.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SizeClass {
    index: usize,
    bytes: usize,
}

impl SizeClass {
    /// None unless the layout is small.
    #[inline]
    pub fn of(layout: Layout) -> Option<SizeClass> {
        let last_byte = layout.size().wrapping_sub(1);
        if last_byte >= MAX_BYTES || layout.align() > ALIGNMENT {
            return None;
        }
        let doublings = (last_byte / 64).max(1).ilog2() as usize;
        let step = ALIGNMENT << doublings;
        let whole_steps = last_byte >> step.ilog2();
        Some(SizeClass { index: doublings * 4 + whole_steps, bytes: (whole_steps + 1) * step })
    }

    fn layout(self) -> Layout {
        Layout::from_size_align(self.bytes, ALIGNMENT).expect("a class is small")
    }
}

/// Free blocks of one class. Each starts with the address of the next.
struct Stack {
    top: Cell<*mut u8>,
    len: Cell<usize>,
}

impl Stack {
    #[inline]
    fn pop(&self) -> Option<*mut u8> {
        self.len.set(self.len.get().checked_sub(1)?);
        let block = self.top.get();
        // SAFETY: `push` wrote this address, and the block has been the stack's since.
        self.top.set(unsafe { block.cast::<*mut u8>().read() });
        Some(block)
    }

    /// Says whether there was room.
    ///
    /// # Safety
    /// As for [`give_back`].
    #[inline]
    unsafe fn push(&self, block: *mut u8) -> bool {
        if self.len.get() == MAX_KEPT {
            return false;
        }
        // SAFETY: the block is free, and every class has the room and the alignment for an address.
        unsafe { block.cast::<*mut u8>().write(self.top.get()) };
        self.top.set(block);
        self.len.set(self.len.get() + 1);
        true
    }
}

struct Cache([Stack; CLASSES]);

thread_local! {
    static CACHE: Cache = const { Cache([const { Stack { top: Cell::new(ptr::null_mut()), len: Cell::new(0) } }; _]) };
}

impl Drop for Cache {
    fn drop(&mut self) {
        for bytes in (ALIGNMENT..=MAX_BYTES).step_by(ALIGNMENT) {
            let class = Layout::array::<u8>(bytes).ok().and_then(SizeClass::of).expect("the size is small");
            while let Some(block) = self.0[class.index].pop() {
                // SAFETY: mimalloc made the block with this layout, and nothing uses it.
                unsafe { MiMalloc.dealloc(block, class.layout()) };
            }
        }
    }
}

/// A block of `class`, or null if memory has run out.
#[inline]
pub fn take(class: SizeClass) -> *mut u8 {
    // A thread that is ending may have no cache any more.
    match CACHE.try_with(|cache| cache.0[class.index].pop()) {
        Ok(Some(block)) => block,
        // SAFETY: no class is empty.
        _ => unsafe { MiMalloc.alloc(class.layout()) },
    }
}

/// # Safety
/// [`take`] must have returned `block` for `class`, on any thread, and nothing may use it any more.
#[inline]
pub unsafe fn give_back(block: *mut u8, class: SizeClass) {
    // SAFETY: the caller's promises are passed on.
    if CACHE.try_with(|cache| unsafe { cache.0[class.index].push(block) }) != Ok(true) {
        // SAFETY: mimalloc made the block with this layout.
        unsafe { MiMalloc.dealloc(block, class.layout()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_small_size_has_a_class_that_holds_it_with_little_waste() {
        let mut bytes_of_index = [None; CLASSES];
        for size in 1..=MAX_BYTES {
            let SizeClass { index, bytes } = SizeClass::of(Layout::array::<u8>(size).unwrap()).unwrap();
            assert!(size <= bytes && bytes < size + (size / 4).max(ALIGNMENT), "{size} in {bytes}");
            assert_eq!(*bytes_of_index[index].get_or_insert(bytes), bytes);
        }
        assert!(SizeClass::of(Layout::array::<u8>(MAX_BYTES + 1).unwrap()).is_none());
        assert!(SizeClass::of(Layout::from_size_align(64, 2 * ALIGNMENT).unwrap()).is_none());
    }
}
