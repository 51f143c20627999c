//! Growing tables.
//!
//! A table's elements start in the image. The first growth moves them to a mapping with room for the
//! table's maximum, which costs only address space until it is used.

use core::{ptr, slice};

use rustix::io;
use rustix::mm::{self, MapFlags, ProtFlags};

use super::abi::{Ref, Table};

impl Table {
    /// Appends `count` copies of `value`, and returns the length before.
    ///
    /// # Safety
    /// The record must describe live elements.
    pub unsafe fn grow(&mut self, value: Ref, count: u64) -> Option<u64> {
        let old_len = self.len;
        if count > self.max_len.saturating_sub(old_len) {
            return None;
        }
        if count == 0 {
            return Some(old_len);
        }
        if self.capacity == 0 {
            // SAFETY: the caller vouches for the elements.
            unsafe { self.move_out_of_image().ok()? };
        }
        // Untouched pages already hold nulls.
        if value != 0 {
            // SAFETY: the mapping holds `max_len` elements.
            unsafe { slice::from_raw_parts_mut(self.base.add(old_len as usize), count as usize).fill(value) };
        }
        self.len += count;
        Some(old_len)
    }

    /// # Safety
    /// The record must describe live elements, no more than `max_len` of them.
    unsafe fn move_out_of_image(&mut self) -> io::Result<()> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the mapping is fresh, and has room for the elements.
        unsafe {
            let base = mm::mmap_anonymous(ptr::null_mut(), size(self.max_len), access, flags)?.cast();
            ptr::copy_nonoverlapping(self.base, base, self.len as usize);
            self.base = base;
        }
        self.capacity = self.max_len;
        Ok(())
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
