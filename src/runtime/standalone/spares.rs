//! The mappings of a few threads that have ended, kept for those that start next.
//!
//! Mapping a stack, faulting its first pages in and unmapping it take several times as long as the rest of a short
//! thread's life. A spare keeps only its top pages, and a thread that finds no free slot unmaps all.

use core::ffi::c_void;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};

use crate::runtime::arch::x64::thread;
use crate::runtime::stack::Stack;

const EMPTY: *mut c_void = ptr::null_mut();
/// A thread is about to put its mapping here.
const PROMISED: *mut c_void = ptr::without_provenance_mut(1);

/// Each is one of those two, or the start of a mapping.
static SLOTS: [AtomicPtr<c_void>; 8] = [const { AtomicPtr::new(EMPTY) }; _];

/// The start of a spare mapping, which is the caller's from now on.
pub fn take() -> Option<*mut c_void> {
    for slot in &SLOTS {
        let start = slot.load(Ordering::Relaxed);
        let is_mapping = start != EMPTY && start != PROMISED;
        if is_mapping && slot.compare_exchange(start, EMPTY, Ordering::Acquire, Ordering::Relaxed).is_ok() {
            return Some(start);
        }
    }
    None
}

/// Ends the present thread, and leaves `stack` as a spare if there is a slot for it.
///
/// # Safety
/// The thread must be running near the top of `stack`, which nothing else may use, with every signal blocked.
pub unsafe fn leave_and_exit(stack: &Stack) -> ! {
    for slot in &SLOTS {
        if slot.compare_exchange(EMPTY, PROMISED, Ordering::Relaxed, Ordering::Relaxed).is_ok() {
            // SAFETY: the frames in use are near the top, and the caller vouches for the rest.
            unsafe {
                stack.discard_depths();
                thread::publish_and_exit(slot, stack.start())
            }
        }
    }
    // SAFETY: the caller vouches for the mapping and the signals.
    unsafe { thread::unmap_and_exit(stack.mapping()) }
}
