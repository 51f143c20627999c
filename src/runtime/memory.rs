//! Linear memories: a large reservation that faults, of which a growing prefix is accessible.

use core::arch::asm;
use core::ptr;

use rustix::io::{Errno, Result};
use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};

use super::abi::{FIXED_BASE, Memory, PAGE_SIZE, reserved_len};

const HUGE_PAGE: usize = 2 << 20;

impl Memory {
    /// Reserves the address space, at [`FIXED_BASE`] if `fixed`, and makes `len` bytes of zeros accessible.
    pub fn reserve(&mut self, fixed: bool) -> Result<()> {
        let size = reserved_len(self.max_len) as usize;
        let mut flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        flags.set(MapFlags::FIXED_NOREPLACE, fixed);
        let wanted = ptr::without_provenance_mut(if fixed { FIXED_BASE as usize } else { 0 });
        // SAFETY: the new mapping replaces nothing, and the later calls touch only that mapping.
        unsafe {
            let base = mm::mmap_anonymous(wanted, size, ProtFlags::empty(), flags)?;
            // Kernels before 4.17 take `FIXED_NOREPLACE` as a hint.
            let placed = if fixed && base != wanted { Err(Errno::EXIST) } else { Ok(()) };
            if let Err(error) = placed.and_then(|()| make_accessible(base.cast(), self.len)) {
                mm::munmap(base, size)?;
                return Err(error);
            }
            // Only advice: a kernel without huge pages refuses it.
            let _ = mm::madvise(base, size, Advice::LinuxHugepage);
            self.base = base.cast();
        }
        Ok(())
    }

    /// Gives back the address space, if it was reserved.
    ///
    /// # Safety
    /// `base` must be null or come from [`Memory::reserve`], and nothing may use the memory again.
    pub unsafe fn release(&mut self) {
        let base = core::mem::take(&mut self.base);
        if !base.is_null() {
            // SAFETY: the mapping is ours and unused. Failing to remove it only leaks it.
            let _ = unsafe { mm::munmap(base.cast(), reserved_len(self.max_len) as usize) };
        }
    }

    /// Whether an access to this memory, in or out of bounds, can touch `address`.
    pub fn covers(&self, address: usize) -> bool {
        let (base, address) = (self.base as u64, address as u64);
        let lowest = if base == FIXED_BASE { 0 } else { base };
        (lowest..base + reserved_len(self.max_len)).contains(&address)
    }

    /// Adds `pages` pages of zeros, and returns how many there were before.
    ///
    /// # Safety
    /// The memory must be reserved.
    pub unsafe fn grow(&mut self, pages: u64) -> Option<u64> {
        let (old_len, added) = (self.len, pages.checked_mul(PAGE_SIZE)?);
        let new_len = old_len.checked_add(added).filter(|&len| len <= self.max_len)?;
        let old_end = self.base.wrapping_add(old_len as usize);
        // SAFETY: the reservation extends past `max_len`.
        unsafe { make_accessible(old_end, added).ok()? };
        self.len = new_len;

        // A huge page that is accessible when first touched comes whole. The one that held the old end was
        // not, so it is made of small pages, which are merged once it is complete.
        let straddled = old_end.addr() / HUGE_PAGE * HUGE_PAGE;
        let complete =
            straddled >= self.base.addr() && straddled + HUGE_PAGE <= old_end.addr() + added as usize;
        if straddled < old_end.addr() && complete {
            collapse(straddled);
        }
        Some(old_len / PAGE_SIZE)
    }
}

/// # Safety
/// The range must lie in a memory's reservation.
unsafe fn make_accessible(start: *mut u8, len: u64) -> Result<()> {
    // SAFETY: the caller owns the range, and no access is taken away.
    unsafe { mm::mprotect(start.cast(), len as usize, MprotectFlags::READ | MprotectFlags::WRITE) }
}

/// Asks for the small pages of the huge page at `address` to be merged. rustix lacks this advice.
fn collapse(address: usize) {
    const SYS_MADVISE: usize = 28;
    const MADV_COLLAPSE: usize = 25;
    // SAFETY: whether or not the kernel takes the advice, no byte and no permission changes.
    unsafe {
        asm!(
            "syscall",
            inout("rax") SYS_MADVISE => _,
            in("rdi") address,
            in("rsi") HUGE_PAGE,
            in("rdx") MADV_COLLAPSE,
            out("rcx") _,
            out("r11") _,
            options(nostack),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_keeps_the_contents_and_stops_at_the_maximum() {
        let max_pages = 100;
        let mut memory = Memory { base: ptr::null_mut(), len: 0, max_len: max_pages * PAGE_SIZE };
        memory.reserve(false).unwrap();
        let base = memory.base;
        let last_byte = |page| base.wrapping_add(((page + 1) * PAGE_SIZE - 1) as usize);
        // SAFETY: the memory is reserved, and each page is touched only once it has been added.
        unsafe {
            for page in 0..max_pages {
                assert_eq!(memory.grow(1), Some(page));
                assert_eq!(last_byte(page).replace(page as u8), 0);
            }
            assert_eq!([0, 1, u64::MAX].map(|pages| memory.grow(pages)), [Some(max_pages), None, None]);
            assert!((0..max_pages).all(|page| *last_byte(page) == page as u8));
            memory.release();
        }
    }
}
