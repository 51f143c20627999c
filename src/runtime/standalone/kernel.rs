//! The system calls that rustix keeps from its users, since they would upset a C library.

use core::arch::asm;
use core::ffi::c_int;
use core::mem::MaybeUninit;

use super::super::fault::{SignalContext, SignalInfo};

const SYS_RT_SIGACTION: usize = 13;
const SYS_RT_SIGPROCMASK: usize = 14;
const SYS_SIGALTSTACK: usize = 131;
const SYS_EXIT_GROUP: usize = 231;

const SA_SIGINFO: usize = 4;
/// The kernel insists on this flag, but only a handler that returns uses the restorer.
const SA_RESTORER: usize = 0x0400_0000;
const SA_ONSTACK: usize = 0x0800_0000;
const SIG_UNBLOCK: usize = 1;

pub type Handler = extern "C" fn(c_int, &SignalInfo, &SignalContext) -> !;

pub fn exit(status: u32) -> ! {
    // SAFETY: the call does not return.
    unsafe { asm!("syscall", in("rax") SYS_EXIT_GROUP, in("edi") status, options(noreturn, nostack)) }
}

/// Has `handler` end the process on any of `signals`. It runs on a stack of its own, as the usual one may
/// be full.
pub fn catch(signals: &[c_int], handler: Handler) {
    const STACK_SIZE: usize = 128 << 10;
    static mut STACK: MaybeUninit<[u8; STACK_SIZE]> = MaybeUninit::uninit();

    let set = signals.iter().fold(0, |set, signal| set | 1 << (signal - 1));
    let stack = [&raw mut STACK as usize, 0, STACK_SIZE];
    let action = [handler as usize, SA_SIGINFO | SA_ONSTACK | SA_RESTORER, 0, set];
    // SAFETY: the arrays are the kernel's `stack_t` and `sigaction`, and nothing else uses `STACK`. With
    // these arguments no call can fail.
    unsafe {
        syscall(SYS_SIGALTSTACK, [stack.as_ptr() as usize, 0, 0, 0]);
        for &signal in signals {
            syscall(SYS_RT_SIGACTION, [signal as usize, action.as_ptr() as usize, 0, size_of_val(&set)]);
        }
        // The parent may have left them blocked.
        syscall(SYS_RT_SIGPROCMASK, [SIG_UNBLOCK, &raw const set as usize, 0, size_of_val(&set)]);
    }
}

/// # Safety
/// The arguments must suit the call.
unsafe fn syscall(number: usize, arguments: [usize; 4]) {
    // SAFETY: these are the registers that a system call reads and changes.
    unsafe {
        asm!(
            "syscall",
            inout("rax") number => _,
            in("rdi") arguments[0],
            in("rsi") arguments[1],
            in("rdx") arguments[2],
            in("r10") arguments[3],
            out("rcx") _,
            out("r11") _,
            options(nostack),
        );
    }
}
