//! Setting up what the module starts with: its streams and its memories.

use rustix::fd::{AsRawFd, IntoRawFd};
use rustix::mm::{self, MremapFlags};
use rustix::{io, pipe};

use crate::runtime::arch::x64::bulk;
use crate::runtime::manifest::{Extent, MemoryPlan};
use crate::runtime::memory::{MemoryError, Placement};
use crate::runtime::wasi::Stream;

/// Takes the number of each standard stream that the parent left closed. Otherwise the kernel would give it
/// to a file, and output would land there.
///
/// What takes it is the reading end of a pipe with no writer. That is empty to read, fails to be written just
/// as a closed stream does, and needs no `/dev/null`.
pub fn occupy_closed_streams() -> io::Result<()> {
    for stream in Stream::ALL {
        if io::fcntl_getfd(stream.fd()) == Err(io::Errno::BADF) {
            // The lower streams are open by now, and the reading end gets the lowest free number.
            let (reader, _writer) = pipe::pipe()?;
            assert!(reader.into_raw_fd() == stream.fd().as_raw_fd());
        }
    }
    Ok(())
}

/// Reserves a memory and gives it its initial contents.
///
/// # Safety
/// `plan` must be of this executable's manifest, and not loaded yet.
pub unsafe fn load_memory(plan: &MemoryPlan) -> Result<(), MemoryError> {
    // SAFETY: the compiler has put a record at that address, and no code is running that could use it.
    let memory = unsafe { &mut *plan.record() };
    memory.reserve(if plan.fixed != 0 { Placement::Fixed } else { Placement::Anywhere })?;
    let (base, len) = (memory.base, memory.size());

    for Extent { offset, bytes } in plan.mapped.iter() {
        let from = bytes.as_ptr().cast_mut().cast();
        let to = base.wrapping_add(*offset as usize).cast();
        // SAFETY: the extent is within the initial size. It has its pages to itself, and nothing looks for it
        // at its old address again.
        if unsafe { mm::mremap_fixed(from, bytes.len(), bytes.len(), MremapFlags::MAYMOVE, to) }.is_err() {
            return Err(MemoryError::Allocation(len));
        }
        // SAFETY: the memory is reserved, and no code is running yet.
        unsafe { memory.credit_data(bytes.len()) };
    }
    for Extent { offset, bytes } in plan.copied.iter() {
        // SAFETY: the extent is within the initial size.
        unsafe { bulk::copy(base.add(*offset as usize), bytes.as_ptr(), bytes.len()) };
    }
    Ok(())
}
