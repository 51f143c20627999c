//! x86-64 Linux.

pub mod bulk;
#[cfg(stub)]
pub mod handlers;
pub mod processor;
#[cfg(not(stub))]
pub mod segment;
pub mod signal;
pub mod stack_switch;
#[cfg(stub)]
pub mod startup;
#[cfg(stub)]
pub mod thread;

use core::arch::asm;

/// The size of an ordinary page.
pub const SMALL_PAGE: usize = 4 << 10;
/// The size of a transparent huge page.
pub const HUGE_PAGE: usize = 2 << 20;

/// Makes a system call that rustix lacks, and returns its result or a negated error number.
///
/// # Safety
/// The arguments must suit the call. One that is an address must have had its provenance exposed.
pub unsafe fn syscall(number: u32, arguments: [usize; 4]) -> isize {
    let result;
    // SAFETY: these are the registers that a system call reads and changes.
    unsafe {
        asm!(
            "syscall",
            inout("rax") number as isize => result,
            in("rdi") arguments[0],
            in("rsi") arguments[1],
            in("rdx") arguments[2],
            in("r10") arguments[3],
            out("rcx") _,
            out("r11") _,
            options(nostack),
        );
    }
    result
}

/// The word at `address`, as the processor sees it.
///
/// This is for walking and scanning stacks. Those hold padding, words never written, and the locals of Rust
/// functions, none of which a Rust pointer may read. Nor may it read what another thread is writing.
///
/// # Safety
/// The word must be in a readable mapping.
pub unsafe fn load_word(address: usize) -> usize {
    let word;
    // SAFETY: the caller vouches that the load does not fault, and any bits are a valid `usize`.
    unsafe {
        asm!("mov {}, [{}]", lateout(reg) word, in(reg) address, options(nostack, preserves_flags, readonly));
    }
    word
}

/// Starts to bring the bytes at `address` into the cache.
#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults, and changes nothing.
    unsafe { asm!("prefetcht0 [{}]", in(reg) address, options(nomem, nostack, preserves_flags)) };
}

/// An address at or below every frame of the functions that are running.
pub fn stack_pointer() -> usize {
    let sp;
    // SAFETY: this only reads a register.
    unsafe { asm!("mov {}, rsp", out(reg) sp, options(nomem, nostack, preserves_flags)) };
    sp
}
