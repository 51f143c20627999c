//! The code behind each [`Helper`], where the signatures are documented.
//!
//! Generated code passes records that are live and describe live storage, which is the safety condition of
//! every function here.

use core::slice;

use linux_raw_sys::general::{__NR_nanosleep, __kernel_timespec};
use rustix::io::Errno;

use super::abi::{Helper, Memory, Ref, Segment, Table, Waited};
use super::arch::x64::{bulk, syscall};
use super::{exceptions, execution};

impl Helper {
    /// Where its code is in this process.
    pub const fn address(self) -> *const u8 {
        match self {
            Helper::Copy => bulk::copy as _,
            Helper::Fill => bulk::fill as _,
            Helper::MemoryGrow => memory_grow as _,
            Helper::MemoryInit => memory_init as _,
            Helper::TableGrow => table_grow as _,
            Helper::TableFill => table_fill as _,
            Helper::TableCopy => table_copy as _,
            Helper::TableInit => table_init as _,
            Helper::Throw => exceptions::throw as _,
            Helper::Keep => exceptions::keep as _,
            Helper::Wait => wait as _,
            Helper::Refill => execution::refill as _,
            Helper::Repeat => repeat as _,
        }
    }
}

unsafe extern "C" fn memory_grow(memory: &Memory, pages: u64) -> u64 {
    #[cfg(stub)]
    let _upkeep = super::memory::UPKEEP.lock();
    // SAFETY: the memory is live. Only an executable has other threads, and the lock keeps them out.
    unsafe { memory.grow(pages) }.unwrap_or(u64::MAX)
}

unsafe extern "C" fn memory_init(memory: &Memory, segment: &Segment, to: u64, from: u64, len: u64) -> bool {
    let Some(to) = checked_address(memory.base, memory.size(), to, len) else { return false };
    let Some(from) = checked_address(segment.base, segment.len, from, len) else { return false };
    // SAFETY: both ranges are within live bytes.
    unsafe { copy(to, from, len) };
    true
}

unsafe extern "C" fn table_grow(table: &mut Table, value: Ref, count: u64) -> u64 {
    // SAFETY: the table is live.
    unsafe { table.grow(value, count) }.unwrap_or(u64::MAX)
}

unsafe extern "C" fn table_fill(table: &Table, to: u64, value: Ref, count: u64) -> bool {
    let Some(start) = checked_address(table.base, table.len, to, count) else { return false };
    if count > 0 {
        // SAFETY: the elements are within the live table.
        unsafe { slice::from_raw_parts_mut(start, count as usize).fill(value) };
    }
    true
}

unsafe extern "C" fn table_copy(table: &Table, source: &Table, to: u64, from: u64, count: u64) -> bool {
    let Some(to) = checked_address(table.base, table.len, to, count) else { return false };
    let Some(from) = checked_address(source.base, source.len, from, count) else { return false };
    // SAFETY: both ranges are within live tables.
    unsafe { copy(to, from, count) };
    true
}

unsafe extern "C" fn table_init(table: &Table, segment: &Segment, to: u64, from: u64, count: u64) -> bool {
    let Some(to) = checked_address(table.base, table.len, to, count) else { return false };
    let Some(from) = checked_address(segment.base.cast(), segment.len, from, count) else { return false };
    // SAFETY: both ranges are within live elements.
    unsafe { copy(to, from, count) };
    true
}

unsafe extern "C" fn repeat(to: *mut u8, len: usize, width: usize, low: u64, high: u64) {
    let mut done = width.min(len);
    // SAFETY: the range is that of an array's elements. Each copy doubles the part of it that is done.
    unsafe {
        bulk::copy(to, [low, high].as_ptr().cast(), done);
        while done < len {
            let more = done.min(len - done);
            bulk::copy(to.add(done), to, more);
            done += more;
        }
    }
}

extern "C" fn wait(found: u64, expected: u64, nanoseconds: i64) -> Waited {
    wait_unless(found, expected, nanoseconds, || false)
}

/// `Helper::Wait`, which after each signal gives up if it `is_interrupted`.
#[inline]
pub(super) fn wait_unless(
    found: u64,
    expected: u64,
    nanoseconds: i64,
    is_interrupted: impl Fn() -> bool,
) -> Waited {
    if found != expected {
        return Waited::NotEqual;
    }
    if nanoseconds < 0 {
        return Waited::Endless;
    }
    sleep(nanoseconds, is_interrupted);
    Waited::TimedOut
}

/// Sleeps through signals. Time for which the process is stopped counts, as it would not in `poll`.
fn sleep(nanoseconds: i64, is_interrupted: impl Fn() -> bool) {
    const SECOND: i64 = 1_000_000_000;
    let interrupted = -(Errno::INTR.raw_os_error() as isize);
    let mut remaining = __kernel_timespec { tv_sec: nanoseconds / SECOND, tv_nsec: nanoseconds % SECOND };
    let remaining = (&raw mut remaining).expose_provenance();
    // SAFETY: the call reads the record and, if it is interrupted, writes what is left to it.
    while unsafe { syscall(__NR_nanosleep, [remaining, remaining, 0, 0]) } == interrupted && !is_interrupted()
    {
    }
}

/// The address of item `start` among the `len` at `base`, if `count` items from there are in bounds.
fn checked_address<T>(base: *const T, len: u64, start: u64, count: u64) -> Option<*mut T> {
    if start.checked_add(count)? > len {
        return None;
    }
    Some(base.wrapping_add(start as usize).cast_mut())
}

/// # Safety
/// `from` must be readable and `to` writable for `count` items. They may overlap.
unsafe fn copy<T>(to: *mut T, from: *const T, count: u64) {
    // SAFETY: the caller vouches for both ranges.
    unsafe { bulk::copy(to.cast(), from.cast(), count as usize * size_of::<T>()) };
}
