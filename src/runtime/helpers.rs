//! The code behind each [`Helper`], where the signatures are documented.
//!
//! Generated code passes records that are live and describe live storage, which is the safety condition of
//! every function here.

use core::slice;

use rustix::event::{self, Timespec};
use rustix::io::Errno;

use super::abi::{Helper, Memory, Ref, Segment, Table};
use super::{bulk, exceptions};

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
        }
    }
}

unsafe extern "C" fn memory_grow(memory: &mut Memory, pages: u64) -> u64 {
    // SAFETY: the memory is live.
    unsafe { memory.grow(pages) }.unwrap_or(u64::MAX)
}

unsafe extern "C" fn memory_init(memory: &Memory, segment: &Segment, to: u64, from: u64, len: u64) -> bool {
    // SAFETY: both records describe live bytes.
    unsafe { copy(part(memory.base, memory.len, to, len), part(segment.base, segment.len, from, len), len) }
}

unsafe extern "C" fn table_grow(table: &mut Table, value: Ref, count: u64) -> u64 {
    // SAFETY: the table is live.
    unsafe { table.grow(value, count) }.unwrap_or(u64::MAX)
}

unsafe extern "C" fn table_fill(table: &Table, to: u64, value: Ref, count: u64) -> bool {
    let Some(start) = part(table.base, table.len, to, count) else { return false };
    if count > 0 {
        // SAFETY: the elements are within the live table.
        unsafe { slice::from_raw_parts_mut(start, count as usize).fill(value) };
    }
    true
}

unsafe extern "C" fn table_copy(table: &Table, source: &Table, to: u64, from: u64, count: u64) -> bool {
    // SAFETY: both records describe live elements.
    unsafe { copy(part(table.base, table.len, to, count), part(source.base, source.len, from, count), count) }
}

unsafe extern "C" fn table_init(table: &Table, segment: &Segment, to: u64, from: u64, count: u64) -> bool {
    let source = part(segment.base.cast::<Ref>(), segment.len, from, count);
    // SAFETY: both records describe live elements.
    unsafe { copy(part(table.base, table.len, to, count), source, count) }
}

extern "C" fn wait(found: u64, expected: u64, nanoseconds: i64) -> u64 {
    const NOT_EQUAL: u64 = 1;
    const TIMED_OUT: u64 = 2;
    const SECOND: i64 = 1_000_000_000;
    if found != expected {
        return NOT_EQUAL;
    } else if nanoseconds < 0 {
        return 0;
    }
    // Starting over after a signal only waits longer, which is allowed.
    let timeout = Timespec { tv_sec: nanoseconds / SECOND, tv_nsec: nanoseconds % SECOND };
    while event::poll(&mut [], Some(&timeout)) == Err(Errno::INTR) {}
    TIMED_OUT
}

/// The address of item `start` among the `len` at `base`, if `count` items from there are in bounds.
fn part<T>(base: *const T, len: u64, start: u64, count: u64) -> Option<*mut T> {
    (start.checked_add(count)? <= len).then(|| base.wrapping_add(start as usize).cast_mut())
}

/// Copies `count` items if both ranges are in bounds, and returns whether they are.
unsafe fn copy<T>(to: Option<*mut T>, from: Option<*mut T>, count: u64) -> bool {
    let Some((to, from)) = to.zip(from) else { return false };
    // SAFETY: both ranges are within live storage.
    unsafe { bulk::copy(to.cast(), from.cast(), count as usize * size_of::<T>()) };
    true
}
