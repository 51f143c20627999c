//! The few C functions that Rust's `core` expects. Each is unsafe under the C standard's contract for it.

use core::ffi::c_int;

use crate::runtime::arch::x64::bulk;

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    // SAFETY: the caller vouches for both ranges.
    unsafe { bulk::copy(to, from, len) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memmove(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    // SAFETY: the caller vouches for both ranges, and they may overlap.
    unsafe { bulk::copy(to, from, len) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: u32, len: usize) -> *mut u8 {
    // SAFETY: the caller vouches for the range.
    unsafe { bulk::fill(to, byte, len) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, len: usize) -> c_int {
    for offset in 0..len {
        // SAFETY: the caller vouches for both ranges.
        let difference = unsafe { c_int::from(*left.add(offset)) - c_int::from(*right.add(offset)) };
        if difference != 0 {
            return difference;
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(left: *const u8, right: *const u8, len: usize) -> c_int {
    // SAFETY: the two have one contract.
    unsafe { memcmp(left, right, len) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    let mut len = 0;
    // SAFETY: the caller vouches for the bytes up to a NUL. They are read as volatile, or else this loop
    // could be compiled to a call of `strlen`.
    while unsafe { text.add(len).read_volatile() } != 0 {
        len += 1;
    }
    len
}
