//! The command's allocator. The compiler makes many short-lived vectors on every thread, which costs glibc's
//! allocator a third of the whole time.
//!
//! | Block | Where it comes from | Why |
//! |---|---|---|
//! | small | the thread's `cache`, or else mimalloc | speed |
//! | large | the system | mimalloc keeps half a megabyte or more for each large size, where glibc joins free neighbours. That is a fifth of the memory for a module of a few megabytes. |

mod cache;

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;

use cache::SizeClass;

#[global_allocator]
static ALLOCATOR: BySize = BySize;

struct BySize;

/// glibc finds a large free block by walking the list of their distinct sizes, which takes a twentieth of the time to
/// compile the largest modules. So each block, with glibc's own word before it, is a multiple of this.
const LARGE_STEP: usize = 512;

/// What the system is asked for in place of `layout`. It is never less.
fn rounded(layout: Layout) -> Layout {
    let size = (layout.size() + size_of::<usize>()).next_multiple_of(LARGE_STEP) - size_of::<usize>();
    Layout::from_size_align(size, layout.align()).unwrap_or(layout)
}

// SAFETY: a block's layout says where it came from, and each call about a block states its layout. So the system gets
// back only its own blocks, rounded as they were made, and the cache only those of the class that it is told. A class's blocks fit its layouts.
unsafe impl GlobalAlloc for BySize {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match SizeClass::of(layout) {
            Some(class) => cache::take(class),
            // SAFETY: the caller's promises are passed on.
            None => unsafe { System.alloc(rounded(layout)) },
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let Some(class) = SizeClass::of(layout) else {
            // SAFETY: the caller's promises are passed on.
            return unsafe { System.alloc_zeroed(rounded(layout)) };
        };
        let block = cache::take(class);
        if !block.is_null() {
            // SAFETY: the block has at least this many bytes.
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match SizeClass::of(layout) {
            // SAFETY: the block was taken for this class, and the caller is done with it.
            Some(class) => unsafe { cache::give_back(block, class) },
            // SAFETY: the block is the system's.
            None => unsafe { System.dealloc(block, rounded(layout)) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the new size is valid for the alignment.
        let new_layout = unsafe { Layout::from_size_align_unchecked(new_size, layout.align()) };
        match (SizeClass::of(layout), SizeClass::of(new_layout)) {
            (Some(old), Some(new)) if old == new => block,
            // SAFETY: the block is the system's, and stays so.
            (None, None) => unsafe { System.realloc(block, rounded(layout), rounded(new_layout).size()) },
            // SAFETY: the two blocks are apart, and both have the bytes that are copied.
            _ => unsafe {
                let moved = self.alloc(new_layout);
                if !moved.is_null() {
                    ptr::copy_nonoverlapping(block, moved, layout.size().min(new_size));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_vector_keeps_its_bytes_through_every_size() {
        let byte = |index: usize| (index % 251) as u8;
        let mut bytes: Vec<u8> = vec![];
        for len in 0..20_000 {
            bytes.reserve_exact(1);
            bytes.push(byte(len));
        }
        while bytes.len() > 7 {
            bytes.truncate(bytes.len() - 7);
            bytes.shrink_to_fit();
            assert!(bytes.iter().enumerate().all(|(index, &found)| found == byte(index)));
        }
    }

    #[test]
    fn a_block_that_is_used_again_is_zeroed_if_asked() {
        for len in [1, 16, 17, 100, 8192, 8193] {
            drop(std::hint::black_box(vec![0xff_u8; len]));
            assert!(std::hint::black_box(vec![0_u8; len]).iter().all(|&byte| byte == 0));
        }
    }
}
