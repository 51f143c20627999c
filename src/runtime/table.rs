//! Growing tables.
//!
//! A table's elements start in the image. The first growth moves them to a mapping with room for the
//! table's maximum, which costs only address space until it is used.

use core::{ptr, slice};

use rustix::mm::{self, MapFlags, ProtFlags};

use super::abi::{Ref, Table};

impl Table {
    /// Appends `count` copies of `value`, and returns the length before.
    ///
    /// # Safety
    /// The record must describe live elements.
    pub unsafe fn grow(&mut self, value: Ref, count: u64) -> Option<u64> {
        let old_len = self.len;
        let new_len = old_len.checked_add(count).filter(|&len| len <= self.max_len)?;
        if count > 0 && self.capacity == 0 {
            let (access, flags) =
                (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
            // SAFETY: the mapping is fresh, and `max_len` is more than the `old_len` live elements.
            unsafe {
                let base =
                    mm::mmap_anonymous(ptr::null_mut(), size(self.max_len), access, flags).ok()?.cast();
                ptr::copy_nonoverlapping(self.base, base, old_len as usize);
                (self.base, self.capacity) = (base, self.max_len);
            }
        }
        // Untouched pages already hold nulls.
        if count > 0 && value != 0 {
            // SAFETY: the mapping holds `max_len` elements.
            unsafe { slice::from_raw_parts_mut(self.base.add(old_len as usize), count as usize).fill(value) };
        }
        self.len = new_len;
        Some(old_len)
    }

    /// Gives back the mapping that growth made, if there is one.
    ///
    /// # Safety
    /// Nothing may use the table again.
    pub unsafe fn release(&mut self) {
        let capacity = core::mem::take(&mut self.capacity);
        if capacity > 0 {
            // SAFETY: the mapping is ours and unused. Failing to remove it only leaks it.
            let _ = unsafe { mm::munmap(self.base.cast(), size(capacity)) };
        }
    }
}

fn size(elements: u64) -> usize {
    elements as usize * size_of::<Ref>()
}
