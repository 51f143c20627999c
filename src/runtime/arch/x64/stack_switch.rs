//! Calling generated code on a stack of its own, and coming back whether it returns or traps.

use core::arch::naked_asm;

use super::signal::SignalContext;

/// Calls `entry(values, code)` with the stack pointer at `top`. First it saves the host's registers on the
/// host's stack, and that stack's pointer in `host_sp`.
///
/// # Safety
/// `top` must be the aligned end of an unused stack, `host_sp` must be writable, and the arguments must suit
/// `entry`.
#[unsafe(naked)]
pub unsafe extern "C" fn enter(
    values: *mut u128,
    code: *const u8,
    entry: unsafe extern "C" fn(*mut u128, *const u8),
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

/// As [`enter`], but it stays on the present stack, and takes no notice of `top`.
///
/// # Safety
/// As for `enter`.
#[cfg(not(stub))]
#[unsafe(naked)]
pub unsafe extern "C" fn enter_here(
    values: *mut u128,
    code: *const u8,
    entry: unsafe extern "C" fn(*mut u128, *const u8),
    top: usize,
    host_sp: *mut usize,
) {
    // That is past the six registers, and aligned.
    naked_asm!("lea rcx, [rsp - 56]", "jmp {enter}", enter = sym enter)
}

/// Makes the interrupted thread resume by returning from the [`enter`] that saved `host_sp`.
pub fn resume_in_host(context: &mut SignalContext, host_sp: usize) {
    context.pc = leave as *const () as usize;
    context.sp = host_sp;
}

/// Returns from [`enter`].
///
/// # Safety
/// It must be jumped to, with the stack pointer that `enter` saved.
#[unsafe(naked)]
unsafe extern "C" fn leave() {
    naked_asm!("pop r15", "pop r14", "pop r13", "pop r12", "pop rbp", "pop rbx", "ret")
}
