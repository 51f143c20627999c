//! Linear memories: a large reservation that faults, of which a growing prefix is accessible.
//!
//! ```text
//! base       base + len                   base + reserved_len
//! | accessible | faults                     | Surveys |
//! ```
//!
//! The runtime's own notes on the memory follow the reservation, where no access of the module can reach.
//!
//! A memory never moves or shrinks, so threads go on using it while it grows. Nothing here makes a reference to
//! its bytes.

use core::sync::atomic::Ordering;
use core::{fmt, mem, ptr};

use rustix::io::{self, Errno};
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

use super::abi::{FIXED_BASE, Memory, PAGE_SIZE, reserved_len};
use super::arch::x64::HUGE_PAGE;
use super::huge_pages::{self, Surveys};
#[cfg(stub)]
use super::lock::Lock;

/// Held by the thread that grows or surveys a memory.
#[cfg(stub)]
pub static UPKEEP: Lock<()> = Lock::new(());

/// Where a memory is to lie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// At [`FIXED_BASE`].
    Fixed,
    Anywhere,
}

/// Why a memory could not be made. It displays with the setting of the system that is to blame.
#[derive(Clone, Copy, Debug)]
pub enum MemoryError {
    /// The system lets nothing be mapped as low as [`FIXED_BASE`].
    AddressForbidden,
    /// Something else lies in the fixed range.
    AddressTaken,
    /// The address space, of this many bytes, was refused.
    Reservation(u64, Errno),
    /// The initial size, of this many bytes, was refused.
    Allocation(u64),
}

impl fmt::Display for MemoryError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            MemoryError::AddressForbidden => write!(
                f,
                "cannot map memory at address {FIXED_BASE}: the sysctl `vm.mmap_min_addr` must be no higher"
            ),
            MemoryError::AddressTaken => write!(f, "cannot map memory at address {FIXED_BASE}: it is in use"),
            MemoryError::Reservation(len, errno) => {
                write!(f, "cannot reserve {} GiB of address space for a memory: ", len >> 30)?;
                if errno != Errno::NOMEM {
                    return write!(f, "system error {}", errno.raw_os_error());
                }
                f.write_str("over the limit of `ulimit -v`")?;
                if len > reserved_len(0) {
                    f.write_str("; a 64-bit memory needs less if it has a lower maximum (`--max-memory`)")?;
                }
                Ok(())
            }
            MemoryError::Allocation(len) => write!(
                f,
                "cannot allocate a memory of {} KiB: out of memory, or over the limit of `ulimit -d`",
                len >> 10
            ),
        }
    }
}

impl core::error::Error for MemoryError {}

impl Memory {
    /// The accessible size in bytes.
    pub fn size(&self) -> u64 {
        self.len.load(Ordering::Acquire)
    }

    /// Reserves the address space, sets `base`, and makes `len` bytes of zeros accessible.
    pub fn reserve(&mut self, placement: Placement) -> Result<(), MemoryError> {
        self.base = self.map(placement)?;
        huge_pages::withhold(ptr::slice_from_raw_parts(self.base, self.mapped_len()));
        // SAFETY: both ranges are in the new mapping, which nothing uses yet.
        unsafe {
            let opened = make_accessible(self.surveys().cast(), size_of::<Surveys>() as u64)
                .and_then(|()| make_accessible(self.base, self.size()));
            if opened.is_err() {
                self.release();
                return Err(MemoryError::Allocation(self.size()));
            }
        }
        Ok(())
    }

    /// Makes the notes accessible, in a memory that was mapped by other means than [`Memory::reserve`]. That must
    /// be done before it grows.
    ///
    /// # Safety
    /// The [`Memory::mapped_len`] bytes at `base` must be mapped for this memory.
    #[cfg(not(stub))]
    pub unsafe fn open_notes(&self) -> io::Result<()> {
        // SAFETY: the caller vouches for the mapping.
        unsafe { make_accessible(self.surveys().cast(), size_of::<Surveys>() as u64) }
    }

    /// Makes the mapping, all of it inaccessible.
    fn map(&self, placement: Placement) -> Result<*mut u8, MemoryError> {
        let is_fixed = placement == Placement::Fixed;
        let mut flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        flags.set(MapFlags::FIXED_NOREPLACE, is_fixed);
        let wanted = ptr::without_provenance_mut(if is_fixed { FIXED_BASE as usize } else { 0 });
        // SAFETY: the new mapping replaces nothing.
        match unsafe { mm::mmap_anonymous(wanted, self.mapped_len(), ProtFlags::empty(), flags) } {
            // Kernels before 4.17 take `FIXED_NOREPLACE` as a hint.
            Ok(base) if is_fixed && base != wanted => {
                // SAFETY: the mapping is ours and unused. Failing to remove it only leaks it.
                let _ = unsafe { mm::munmap(base, self.mapped_len()) };
                Err(MemoryError::AddressTaken)
            }
            Ok(base) => Ok(base.cast()),
            Err(Errno::EXIST) => Err(MemoryError::AddressTaken),
            Err(Errno::PERM | Errno::ACCESS) if is_fixed => Err(MemoryError::AddressForbidden),
            Err(errno) => Err(MemoryError::Reservation(reserved_len(self.max_len), errno)),
        }
    }

    /// Gives back the address space, if it was reserved.
    ///
    /// # Safety
    /// `base` must be null or come from [`Memory::reserve`], and nothing may use the memory again.
    pub unsafe fn release(&mut self) {
        let base = mem::take(&mut self.base);
        if !base.is_null() {
            // SAFETY: the mapping is ours and unused. Failing to remove it only leaks it.
            let _ = unsafe { mm::munmap(base.cast(), self.mapped_len()) };
        }
    }

    /// Whether an access to this memory, in or out of bounds, can touch `address`.
    pub fn covers(&self, address: usize) -> bool {
        let base = self.base as u64;
        // The top addresses of a memory at the fixed address wrap to below its base.
        let lowest = if base == FIXED_BASE { 0 } else { base };
        (lowest..base + reserved_len(self.max_len)).contains(&(address as u64))
    }

    /// Adds `pages` pages of zeros, and returns how many there were before.
    ///
    /// # Safety
    /// The memory must be reserved, and nothing else may be growing or surveying it.
    pub unsafe fn grow(&self, pages: u64) -> Option<u64> {
        let old_len = self.size();
        let added = pages.checked_mul(PAGE_SIZE)?;
        if added > self.max_len.saturating_sub(old_len) {
            return None;
        }
        let old_end = self.base.wrapping_add(old_len as usize);
        // SAFETY: the reservation extends past `max_len`.
        unsafe { make_accessible(old_end, added).ok()? };
        // Growth is ordered with atomic accesses, and with `memory.size`.
        self.len.store(old_len + added, Ordering::SeqCst);

        // A heap that grows in small steps has just filled the huge page that held its end. What lies beyond
        // is new, and not worth a look.
        let to_boundary = (HUGE_PAGE - old_end.addr() % HUGE_PAGE) as u64;
        if added >= to_boundary {
            // SAFETY: these bytes are accessible now, and the caller vouches for the rest.
            unsafe {
                self.survey_prefix(old_len + to_boundary);
                (*self.surveys()).note_growth(self.base.addr(), old_len as usize, self.size() as usize);
            }
        }
        Some(old_len / PAGE_SIZE)
    }

    /// Lets `bytes` of initial data count toward the memory's [`huge_pages`].
    ///
    /// # Safety
    /// The memory must be reserved, and nothing else may be using it.
    #[cfg(stub)]
    pub unsafe fn credit_data(&self, bytes: usize) {
        // SAFETY: the caller vouches for the memory, and so for its notes.
        unsafe { (*self.surveys()).credit_data(bytes) };
    }

    /// Looks for parts that have come to deserve [`huge_pages`], and returns whether it found any.
    ///
    /// # Safety
    /// The memory must be reserved, and nothing else may be growing or surveying it.
    pub unsafe fn survey(&self) -> bool {
        // SAFETY: the caller vouches for the memory.
        unsafe { self.survey_prefix(self.size()) }
    }

    /// # Safety
    /// As for [`Memory::survey`], and `len` must be within the memory.
    unsafe fn survey_prefix(&self, len: u64) -> bool {
        let start = self.base.addr();
        // SAFETY: both the prefix and the notes are accessible, and nothing else is using the notes. They
        // started as zeros, which are valid.
        unsafe { (*self.surveys()).survey(start..start + len as usize) }
    }

    fn surveys(&self) -> *mut Surveys {
        self.base.wrapping_add(reserved_len(self.max_len) as usize).cast()
    }

    pub fn mapped_len(&self) -> usize {
        reserved_len(self.max_len) as usize + size_of::<Surveys>()
    }
}

/// # Safety
/// The range must lie in a memory's mapping.
unsafe fn make_accessible(start: *mut u8, len: u64) -> io::Result<()> {
    // SAFETY: the caller owns the range, and no access is taken away.
    unsafe { mm::mprotect(start.cast(), len as usize, MprotectFlags::READ | MprotectFlags::WRITE) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_keeps_the_contents_and_stops_at_the_maximum() {
        let max_pages = 100;
        let mut memory = Memory { base: ptr::null_mut(), len: 0.into(), max_len: max_pages * PAGE_SIZE };
        memory.reserve(Placement::Anywhere).unwrap();
        let base = memory.base;
        let page_start = |page| base.wrapping_add((page * PAGE_SIZE) as usize);
        // SAFETY: the memory is reserved, and each page is touched only once it has been added.
        unsafe {
            for page in 0..max_pages {
                assert_eq!(memory.grow(1), Some(page));
                assert_eq!(*page_start(page), 0);
                page_start(page).write_bytes(page as u8, PAGE_SIZE as usize);
            }
            assert_eq!([0, 1, u64::MAX].map(|pages| memory.grow(pages)), [Some(max_pages), None, None]);
            assert!((0..max_pages).all(|page| *page_start(page + 1).sub(1) == page as u8));
            memory.release();
        }
    }
}
