//! The helpers that differ for a hosted instance, which has a limit on its memory and can be interrupted.
//!
//! Only its code calls them, with records of its own, which is the safety condition of every function here.

use super::instance::Instance;
use crate::runtime::abi::{Helper, Memory, PAGE_SIZE, Ref, Table, Waited};
use crate::runtime::helpers::wait_unless;

/// Where the code of a helper is in this process.
pub const fn helper_address(helper: Helper) -> *const u8 {
    match helper {
        Helper::MemoryGrow => memory_grow as _,
        Helper::TableGrow => table_grow as _,
        Helper::Wait => wait as _,
        _ => helper.address(),
    }
}

unsafe extern "C" fn memory_grow(memory: &Memory, pages: u64) -> u64 {
    // SAFETY: the instance's code is the caller, and no other thread has its memories.
    unsafe {
        let instance = Instance::current();
        within_limit(instance, pages.saturating_mul(PAGE_SIZE), || {
            // This has waited, since many instances never grow.
            if memory.base == instance.space.base && !instance.has_notes.get() {
                memory.open_notes().ok()?;
                instance.has_notes.set(true);
            }
            memory.grow(pages)
        })
    }
}

unsafe extern "C" fn table_grow(table: &mut Table, value: Ref, count: u64) -> u64 {
    let bytes = count.saturating_mul(size_of::<Ref>() as u64);
    // SAFETY: the instance's code is the caller, and the table is live.
    unsafe { within_limit(Instance::current(), bytes, || table.grow(value, count)) }
}

/// The old size that `grow` returns, or `u64::MAX` if that fails or the instance has no room for `bytes`.
fn within_limit(instance: &Instance, bytes: u64, grow: impl FnOnce() -> Option<u64>) -> u64 {
    let Some(room) = instance.room.get().checked_sub(bytes) else { return u64::MAX };
    let Some(old_size) = grow() else { return u64::MAX };
    instance.room.set(room);
    old_size
}

unsafe extern "C" fn wait(found: u64, expected: u64, nanoseconds: i64) -> Waited {
    // SAFETY: the instance's code is the caller.
    let instance = unsafe { Instance::current() };
    wait_unless(found, expected, nanoseconds, || instance.is_interrupted())
}
