//! Setting up what the module starts with: its directories and its memories.

use rustix::fs::{self, Mode, OFlags, ResolveFlags};
use rustix::io::Result;
use rustix::mm::{self, MremapFlags};

use super::super::wasi::Descriptors;
use super::super::{abi, bulk, manifest};

pub fn directory(descriptors: &mut Descriptors, host: &[u8], guest: &'static [u8]) -> Result<()> {
    // The sandbox rests on `openat2`, so a kernel that lacks it had better fail here.
    let fd = fs::openat2(fs::CWD, host, OFlags::DIRECTORY, Mode::empty(), ResolveFlags::empty())?;
    descriptors.grant_directory(fd, guest)
}

/// Reserves a memory and gives it its initial contents.
///
/// # Safety
/// `plan` must be of this executable's manifest, and not loaded yet.
pub unsafe fn memory(plan: &manifest::Memory) -> Result<()> {
    // SAFETY: the compiler has put a record at that address, and kept the extents within the initial size.
    // A mapped one has its pages to itself, and nothing looks for it at its old address again.
    unsafe {
        let memory = &mut *(plan.record as *mut abi::Memory);
        memory.reserve(plan.fixed != 0)?;
        for manifest::Extent { offset, bytes } in plan.mapped.iter() {
            let (from, to, len) = (bytes.as_ptr().cast_mut(), memory.base.add(*offset as usize), bytes.len());
            mm::mremap_fixed(from.cast(), len, len, MremapFlags::MAYMOVE, to.cast())?;
        }
        for manifest::Extent { offset, bytes } in plan.copied.iter() {
            bulk::copy(memory.base.add(*offset as usize), bytes.as_ptr(), bytes.len());
        }
    }
    Ok(())
}
