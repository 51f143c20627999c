//! The stack that generated code runs on, and the way back from it after a fault.
//!
//! On a trap, a signal handler calls [`Stack::abandon`], which makes [`Stack::call`] return. The abandoned
//! frames stay as they were, so the caller takes a backtrace in ordinary code.

use core::cell::Cell;
use core::ffi::c_void;
use core::ops::Range;
use core::ptr;

use rustix::io;
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

use super::abi::{Entry, STACK_GUARD, Slot};
use super::arch::x64::signal::SignalContext;
use super::arch::x64::stack_switch;

const GUARD: usize = STACK_GUARD as usize;

/// A mapping that holds a guard and, above it, a stack.
pub struct Stack {
    start: *mut c_void,
    len: usize,
    /// Where the frames end. What lies above has been set aside.
    top: usize,
    /// The host's stack pointer while a call is under way.
    host_sp: Cell<usize>,
}

impl Stack {
    /// Maps a stack of `size` bytes, a multiple of 4 KiB.
    pub fn new(size: usize) -> io::Result<Stack> {
        let len = GUARD + size;
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE | MapFlags::STACK;
        // SAFETY: the mapping is fresh, and only its own upper part is opened.
        unsafe {
            let start = mm::mmap_anonymous(ptr::null_mut(), len, ProtFlags::empty(), flags)?;
            let stack = Stack { start, len, top: start.addr() + len, host_sp: Cell::new(0) };
            mm::mprotect(start.add(GUARD), size, MprotectFlags::READ | MprotectFlags::WRITE)?;
            Ok(stack)
        }
    }

    /// The addresses whose use means that the stack has overflowed.
    pub fn guard(&self) -> Range<usize> {
        self.start.addr()..self.start.addr() + GUARD
    }

    /// The addresses that can hold frames.
    pub fn usable(&self) -> Range<usize> {
        self.guard().end..self.top
    }

    /// Calls `entry(values, code)` on this stack, until it returns or is abandoned.
    ///
    /// # Safety
    /// The arguments must suit `entry`, and no other call may be under way on this stack.
    pub unsafe fn call(&self, entry: Entry, values: *mut Slot, code: *const u8) {
        // SAFETY: the stack is free, and the caller vouches for the rest.
        unsafe { stack_switch::enter(values, code, entry, self.usable().end, self.host_sp.as_ptr()) };
    }

    /// Makes the call under way return as soon as the signal handler does.
    ///
    /// # Safety
    /// `context` must be that of a signal which interrupted generated code within [`Stack::call`], so that
    /// no Rust frame is skipped.
    pub unsafe fn abandon(&self, context: &mut SignalContext) {
        stack_switch::resume_in_host(context, self.host_sp.get());
    }
}

/// For threads, which keep more than frames in the mapping, and hand it on.
#[cfg(stub)]
impl Stack {
    /// Takes over the mapping of a stack that was never dropped.
    ///
    /// # Safety
    /// That stack must have had this [`Stack::start`] and this `size`, and nothing may use it again.
    pub unsafe fn reclaim(start: *mut c_void, size: usize) -> Stack {
        let len = GUARD + size;
        Stack { start, len, top: start.addr() + len, host_sp: Cell::new(0) }
    }

    pub fn start(&self) -> *mut c_void {
        self.start
    }

    /// The whole mapping.
    pub fn mapping(&self) -> Range<usize> {
        self.start.addr()..self.start.addr() + self.len
    }

    /// Takes `bytes` bytes from the top of a stack that holds no frame. They are aligned as a frame is.
    pub fn set_aside(&mut self, bytes: usize) -> *mut c_void {
        let bytes = bytes.next_multiple_of(align_of::<Slot>());
        assert!(bytes < self.usable().len());
        self.top -= bytes;
        self.start.with_addr(self.top)
    }

    /// Gives the pages back to the system, but for those near the top that any call of the host touches.
    ///
    /// # Safety
    /// No frame that is in use may lie below those.
    pub unsafe fn discard_depths(&self) {
        const KEPT: usize = 2 * super::abi::HOST_STACK as usize;
        let depths = self.usable().len().saturating_sub(KEPT) & !(super::arch::x64::SMALL_PAGE - 1);
        // SAFETY: the range is ours, and holds nothing in use. Failure only keeps its pages.
        let _ = unsafe { mm::madvise(self.start.add(GUARD), depths, mm::Advice::LinuxDontNeed) };
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and a call on it would hold a borrow. Failure only leaks it.
        let _ = unsafe { mm::munmap(self.start, self.len) };
    }
}
