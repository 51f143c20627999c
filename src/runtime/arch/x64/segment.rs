//! The base of `gs`, by which the code of a hosted instance finds its records and its memory.
//!
//! Neither Linux nor a C library uses that register. To write it takes as long as a whole call should, and to read
//! it next to nothing. So it is written only when it is wrong, and never put back.

use core::arch::asm;
use core::mem::offset_of;
use core::sync::atomic::{AtomicBool, Ordering};

use linux_raw_sys::general::__NR_arch_prctl;

use super::syscall;
use crate::runtime::abi::Control;

const ARCH_SET_GS: usize = 0x1001;
/// In `AT_HWCAP2`: the kernel lets a program read and write the base itself, as it does since Linux 5.9.
const HWCAP2_FSGSBASE: u64 = 1 << 1;

static HAS_INSTRUCTIONS: AtomicBool = AtomicBool::new(false);

/// Until this has been called, each [`set_base`] is a system call.
pub fn detect() {
    // SAFETY: it only reads the auxiliary vector.
    let capabilities = unsafe { libc::getauxval(libc::AT_HWCAP2) };
    HAS_INSTRUCTIONS.store(capabilities & HWCAP2_FSGSBASE != 0, Ordering::Relaxed);
}

/// # Safety
/// Whatever generated code this thread goes back to must have its own base set again first.
#[inline]
pub unsafe fn set_base(base: usize) {
    // SAFETY: the kernel has said that the instructions work, and nothing but generated code depends on the base.
    unsafe {
        if !HAS_INSTRUCTIONS.load(Ordering::Relaxed) {
            syscall(__NR_arch_prctl, [ARCH_SET_GS, base, 0, 0]);
            return;
        }
        let present: usize;
        asm!("rdgsbase {}", out(reg) present, options(nostack, preserves_flags));
        if present != base {
            asm!("wrgsbase {}", in(reg) base, options(nostack, preserves_flags));
        }
    }
}

/// The `instance` of the [`Control`] that the base leads to.
///
/// # Safety
/// The base must be that of a live instance.
#[inline]
pub unsafe fn instance() -> *const () {
    const FIELD: i32 = Control::field(offset_of!(Control, instance));
    let instance;
    // SAFETY: the caller vouches for the record.
    unsafe { asm!("mov {}, gs:[{}]", out(reg) instance, const FIELD, options(nostack, preserves_flags)) };
    instance
}

/// # Safety
/// As for [`instance`].
pub unsafe fn is_interrupted() -> bool {
    const FIELD: i32 = Control::field(offset_of!(Control, state));
    let state: i32;
    // SAFETY: the caller vouches for the record, and an aligned load is atomic.
    unsafe { asm!("mov {:e}, gs:[{}]", out(reg) state, const FIELD, options(nostack, preserves_flags)) };
    state < 0
}
