//! The way into a signal handler and out of it, where no C library provides one.

use core::arch::naked_asm;
use core::ffi::c_int;
use core::ptr;
use core::sync::atomic::AtomicPtr;

use linux_raw_sys::general::{__NR_rt_sigreturn, SIGRTMIN, siginfo};

use super::signal::SignalContext;

pub type SignalHandler = extern "C" fn(c_int, &siginfo, &SignalContext);

/// The [`SignalHandler`] of each signal that has one, by its number.
pub static HANDLERS: [AtomicPtr<()>; SIGRTMIN as usize + 1] = [const { AtomicPtr::new(ptr::null_mut()) }; _];

/// Calls the handler of `signal` on an aligned stack. The kernel gives it one, but QEMU 7 does not.
///
/// # Safety
/// Only the kernel may call it, with `SA_SIGINFO`, for a signal that is in [`HANDLERS`].
#[unsafe(naked)]
pub unsafe extern "C" fn dispatch(signal: c_int) {
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        "and rsp, -16",
        "mov edi, edi",
        "lea rax, [rip + {handlers}]",
        "call [rax + rdi * 8]",
        "leave",
        "ret",
        handlers = sym HANDLERS,
    )
}

/// What a signal handler returns to.
///
/// # Safety
/// Only the kernel may use it, as the `sa_restorer` of an action.
#[unsafe(naked)]
pub unsafe extern "C" fn restorer() {
    naked_asm!("mov eax, {number}", "syscall", number = const __NR_rt_sigreturn)
}
