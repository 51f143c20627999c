//! What a path resolves to.

use core::ffi::CStr;

use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{self, AtFlags, Stat};
use rustix::io::Result;

use super::super::list::List;

/// The size of the longest path that Linux takes, with its NUL.
pub const PATH_MAX: usize = linux_raw_sys::general::PATH_MAX as usize;

/// A path or a name. Most fit inline.
pub type Bytes = List<u8, 256>;

/// A path or a name with a NUL after it. rustix would add one, but with a copy of that code for each call.
pub struct CString(Bytes);

impl CString {
    pub fn new(bytes: &[u8]) -> Result<CString> {
        let mut terminated = Bytes::new();
        terminated.extend(bytes)?;
        terminated.push(0)?;
        Ok(CString(terminated))
    }

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }
}

/// One name, other than `..`, in a directory that lies beneath the start. Pass it only to calls that do not
/// follow a final symbolic link. Without a sandbox, the name may be a whole path.
pub struct Entry<'a> {
    start: BorrowedFd<'a>,
    /// The directory, unless it is `start`.
    parent: Option<OwnedFd>,
    name: CString,
}

impl<'a> Entry<'a> {
    pub fn new(start: BorrowedFd<'a>, parent: Option<OwnedFd>, name: &[u8]) -> Result<Entry<'a>> {
        Ok(Entry { start, parent, name: CString::new(name)? })
    }

    pub fn directory(&self) -> BorrowedFd<'_> {
        self.parent.as_ref().map_or(self.start, AsFd::as_fd)
    }

    pub fn name(&self) -> &CStr {
        self.name.as_c_str()
    }

    pub(super) fn stat(&self) -> Result<Stat> {
        fs::statat(self.directory(), self.name(), AtFlags::SYMLINK_NOFOLLOW)
    }
}
