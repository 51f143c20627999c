//! Starting and ending a thread, and the segment register by which it finds its data.

use core::arch::{asm, naked_asm};
use core::ffi::c_void;
use core::ops::Range;
use core::sync::atomic::AtomicPtr;

use linux_raw_sys::general::{
    __NR_arch_prctl, __NR_clone, __NR_exit, __NR_munmap, ARCH_SET_FS, CLONE_FILES, CLONE_FS, CLONE_SETTLS,
    CLONE_SIGHAND, CLONE_SYSVSEM, CLONE_THREAD, CLONE_VM,
};

use super::syscall;

/// Makes `data` the start of the present thread's data.
///
/// # Safety
/// The first word there must hold that address, for as long as the thread runs.
pub unsafe fn set_data(data: *mut c_void) {
    // SAFETY: with no C library, nothing else uses the register.
    unsafe { syscall(__NR_arch_prctl, [ARCH_SET_FS as usize, data.expose_provenance(), 0, 0]) };
}

/// The start of the present thread's data.
///
/// # Safety
/// The thread must have been given some, by [`set_data`] or [`spawn`].
pub unsafe fn data() -> *mut c_void {
    let data;
    // SAFETY: the caller vouches that the segment starts with its own address.
    unsafe { asm!("mov {}, fs:[0]", out(reg) data, options(nostack, preserves_flags, readonly)) };
    data
}

/// Starts a thread with this `data`, which calls `main(argument)` with its stack pointer at `top`. Returns
/// whether the system allowed it.
///
/// # Safety
/// `top` must be the aligned end of an unused stack, `data` must be as for [`set_data`], and `argument` must suit
/// `main`.
pub unsafe fn spawn<T>(
    main: unsafe extern "C" fn(*mut T) -> !,
    argument: *mut T,
    top: usize,
    data: *mut c_void,
) -> bool {
    const FLAGS: u32 =
        CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS;
    let result: isize;
    // SAFETY: for this thread it is an ordinary system call. The new one has the same registers but for `rax`
    // and `rsp`, and never comes back to this frame.
    unsafe {
        asm!(
            "syscall",
            "test rax, rax",
            "jz {begin}",
            begin = sym begin,
            inout("rax") __NR_clone as isize => result,
            in("rdi") FLAGS as usize,
            in("rsi") top,
            in("rdx") 0usize,
            in("r10") 0usize,
            in("r8") data,
            in("r12") argument,
            in("r13") main,
            out("rcx") _,
            out("r11") _,
            options(nostack),
        );
    }
    result > 0
}

/// The outermost frame of a spawned thread, with nulls for its return address and the frame before.
///
/// # Safety
/// Only [`spawn`] may jump to it.
#[unsafe(naked)]
unsafe extern "C" fn begin() -> ! {
    naked_asm!("push 0", "push 0", "mov rbp, rsp", "mov rdi, r12", "call r13", "ud2")
}

/// Removes `mapping`, which may hold the present stack, and ends the present thread.
///
/// # Safety
/// No other thread may use the mapping, and every signal must be blocked.
pub unsafe fn unmap_and_exit(mapping: Range<usize>) -> ! {
    // SAFETY: nothing touches the stack between the two calls, since no signal can be delivered.
    unsafe {
        asm!(
            "syscall",
            "mov eax, {exit}",
            "xor edi, edi",
            "syscall",
            exit = const __NR_exit,
            in("rax") __NR_munmap as usize,
            in("rdi") mapping.start,
            in("rsi") mapping.len(),
            options(noreturn, nostack),
        )
    }
}

/// Stores `value` in `slot`, with release ordering, and ends the present thread. Another may then use its stack.
///
/// # Safety
/// Every signal must be blocked.
pub unsafe fn publish_and_exit(slot: &AtomicPtr<c_void>, value: *mut c_void) -> ! {
    // SAFETY: nothing touches the stack after the store, since no signal can be delivered.
    unsafe {
        asm!(
            "mov [{slot}], {value}",
            "syscall",
            slot = in(reg) slot.as_ptr(),
            value = in(reg) value,
            in("rax") __NR_exit as usize,
            in("rdi") 0usize,
            options(noreturn, nostack),
        )
    }
}
