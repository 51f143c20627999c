//! The command's allocator: mimalloc for small blocks, and the system's for the rest.
//!
//! The compiler makes many short-lived vectors on every thread, which costs glibc's allocator a third of the whole
//! time. But mimalloc keeps half a megabyte or more for each size of large block, where glibc joins free neighbours
//! and grows a vector in place. Leaving those to it saves a fifth of the memory on a module of a few megabytes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;

use mimalloc::MiMalloc;

const MAX_SMALL_BYTES: usize = 8 << 10;

#[global_allocator]
static ALLOCATOR: BySize = BySize;

struct BySize;

fn is_small(bytes: usize) -> bool {
    bytes <= MAX_SMALL_BYTES
}

// SAFETY: a block's size says which allocator has it, and each call about a block states its size. So each of the two
// sees only its own blocks, with the caller's promises about them.
unsafe impl GlobalAlloc for BySize {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        unsafe { if is_small(layout.size()) { MiMalloc.alloc(layout) } else { System.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        unsafe {
            if is_small(layout.size()) { MiMalloc.alloc_zeroed(layout) } else { System.alloc_zeroed(layout) }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block goes back to the allocator that its size chose.
        unsafe {
            if is_small(layout.size()) {
                MiMalloc.dealloc(block, layout)
            } else {
                System.dealloc(block, layout)
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        match (is_small(layout.size()), is_small(new_size)) {
            // SAFETY: the block is mimalloc's, and stays so.
            (true, true) => unsafe { MiMalloc.realloc(block, layout, new_size) },
            // SAFETY: the block is the system's, and stays so.
            (false, false) => unsafe { System.realloc(block, layout, new_size) },
            // SAFETY: the caller promises that the new size is valid for the alignment. The two blocks are apart, and
            // both have the bytes that are copied.
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
                if !moved.is_null() {
                    ptr::copy_nonoverlapping(block, moved, layout.size().min(new_size));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}
