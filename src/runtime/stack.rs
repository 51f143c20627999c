//! The stack that generated code runs on, and the way back from it after a fault.
//!
//! A signal handler does the least that it can: [`Stack::intercept`] notes the fault and makes
//! [`Stack::call`] return it. The abandoned frames stay as they were, so the caller classifies the fault and
//! takes a backtrace in ordinary code.

use core::arch::naked_asm;
use core::cell::Cell;
use core::ffi::c_void;
use core::ops::Range;
use core::ptr;

use rustix::io;
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

use super::abi::{Entry, STACK_GUARD, Slot};
use super::fault::{Fault, SignalContext, SignalInfo};

const GUARD: usize = STACK_GUARD as usize;

/// A mapping that holds a guard and, above it, a stack.
pub struct Stack {
    start: *mut c_void,
    len: usize,
    /// The host's stack pointer while a call is under way.
    host_sp: Cell<usize>,
    fault: Cell<Option<Fault>>,
}

impl Stack {
    /// Maps a stack of `size` bytes, a multiple of 4 KiB.
    pub fn new(size: usize) -> io::Result<Stack> {
        let (len, flags) = (GUARD + size, MapFlags::PRIVATE | MapFlags::NORESERVE | MapFlags::STACK);
        // SAFETY: the mapping is fresh, and only its own upper part is opened.
        unsafe {
            let start = mm::mmap_anonymous(ptr::null_mut(), len, ProtFlags::empty(), flags)?;
            let stack = Stack { start, len, host_sp: Cell::new(0), fault: Cell::new(None) };
            mm::mprotect(start.add(GUARD), size, MprotectFlags::READ | MprotectFlags::WRITE)?;
            Ok(stack)
        }
    }

    /// The addresses whose use means that the stack has overflowed.
    pub fn guard(&self) -> Range<usize> {
        self.start.addr()..self.start.addr() + GUARD
    }

    /// The addresses that can hold frames.
    pub fn frames(&self) -> Range<usize> {
        self.guard().end..self.start.addr() + self.len
    }

    /// Calls `entry(values, code)` on this stack, until it returns or a fault is intercepted.
    ///
    /// # Safety
    /// The arguments must suit `entry`, and no other call may be under way on this stack.
    pub unsafe fn call(&self, entry: Entry, values: *mut Slot, code: *const u8) -> Result<(), Fault> {
        // SAFETY: the stack is free, and the caller vouches for the rest.
        unsafe { enter(values, code, entry, self.frames().end, self.host_sp.as_ptr()) };
        self.fault.take().map_or(Ok(()), Err)
    }

    /// Makes the call under way fail with this signal's fault, once the handler returns.
    ///
    /// # Safety
    /// The arguments must be those of an `SA_SIGINFO` handler that interrupted [`Stack::call`]. The handler
    /// must run on an alternate stack, as this one may be full.
    pub unsafe fn intercept(&self, info: &SignalInfo, context: &mut SignalContext) {
        self.fault.set(Some(Fault::new(info, context)));
        (context.pc, context.sp) = (leave as *const () as usize, self.host_sp.get());
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and a call on it would hold a borrow. Failure only leaks it.
        let _ = unsafe { mm::munmap(self.start, self.len) };
    }
}

/// Saves the host's registers on its stack and that stack's pointer in `host_sp`, then makes the call.
#[unsafe(naked)]
unsafe extern "C" fn enter(
    values: *mut Slot,
    code: *const u8,
    entry: Entry,
    top: usize,
    host_sp: *mut usize,
) {
    naked_asm!(
        "push rbx", "push rbp", "push r12", "push r13", "push r14", "push r15",
        "mov [r8], rsp",
        "mov rbx, rsp",
        "mov rsp, rcx",
        "call rdx",
        "mov rsp, rbx",
        "jmp {leave}",
        leave = sym leave,
    )
}

/// Returns from [`enter`], given only the stack pointer that it saved.
#[unsafe(naked)]
unsafe extern "C" fn leave() {
    naked_asm!("pop r15", "pop r14", "pop r13", "pop r12", "pop rbp", "pop rbx", "ret")
}
