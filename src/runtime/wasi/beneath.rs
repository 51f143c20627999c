//! Resolving the module's paths so that none leaves the directory it starts from.
//!
//! The kernel does the walking: `openat2` with `RESOLVE_BENEATH` refuses absolute paths, and any `..` or
//! symbolic link that leads out, without races. A call that has no such flag gets an [`Entry`] instead:
//! a directory opened that way, and one name in it that is not `..` and is not followed.

use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{self, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::error::Result;
use super::guest::{Array, Guest};
use super::types::LookupFlags;

/// A path from the module, which is UTF-8. It has not been resolved, so it may lead anywhere.
#[derive(Clone, Copy)]
pub struct Path<'a>(&'a [u8]);

impl<'a> Path<'a> {
    pub fn read(memory: &'a Guest, path: Array<u8>) -> Result<Path<'a>> {
        let bytes = memory.slice(path)?;
        str::from_utf8(bytes).map_err(|_| Errno::ILSEQ)?;
        Ok(Path(bytes))
    }

    /// Opens the path. The final symbolic link is followed only if `lookup` says so.
    pub fn open(self, start: BorrowedFd, lookup: LookupFlags, mut flags: OFlags) -> Result<OwnedFd> {
        flags.set(OFlags::NOFOLLOW, !lookup.contains(LookupFlags::SYMLINK_FOLLOW));
        let mode = Mode::from_raw_mode(if flags.contains(OFlags::CREATE) { 0o666 } else { 0 });
        let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_MAGICLINKS;
        loop {
            match fs::openat2(start, self.0, flags, mode, resolve) {
                // A rename raced with the walk, so the kernel could not vouch for a `..`.
                Err(Errno::AGAIN) => {}
                Err(Errno::XDEV) => return Err(Errno::PERM.into()),
                outcome => return Ok(outcome?),
            }
        }
    }

    /// The entry that the path names.
    pub fn entry(self, start: BorrowedFd<'a>) -> Result<Entry<'a>> {
        let last_slash = self.0.iter().rposition(|&byte| byte == b'/');
        let (parent, name) = self.0.split_at(last_slash.map_or(0, |slash| slash + 1));
        // These name a directory by walking into it, which only `open` may do.
        let (parent, name) = if matches!(name, b"" | b"..") { (self.0, &b"."[..]) } else { (parent, name) };
        let parent = if parent.is_empty() && !self.0.is_empty() {
            None
        } else {
            Some(Path(parent).open(start, LookupFlags::SYMLINK_FOLLOW, OFlags::PATH | OFlags::DIRECTORY)?)
        };
        Ok(Entry { start, parent, name })
    }

    /// The path without the slashes that end it, and whether there were any. The root stays the root.
    pub fn trim_slashes(self) -> (Path<'a>, bool) {
        let len = self.0.iter().rposition(|&byte| byte != b'/').map_or(self.0.len(), |last| last + 1);
        (Path(&self.0[..len]), len < self.0.len())
    }

    /// The path as the contents of a new symbolic link. An absolute one could never be followed from
    /// here, but it could mislead a program outside the sandbox.
    pub fn link_contents(self) -> Result<&'a [u8]> {
        if self.0.starts_with(b"/") { Err(Errno::PERM.into()) } else { Ok(self.0) }
    }
}

/// One name in a directory that lies beneath the start. Pass it only to calls that do not follow a
/// final symbolic link.
pub struct Entry<'a> {
    start: BorrowedFd<'a>,
    /// The directory, unless it is `start`.
    parent: Option<OwnedFd>,
    name: &'a [u8],
}

impl Entry<'_> {
    pub fn directory(&self) -> BorrowedFd<'_> {
        self.parent.as_ref().map_or(self.start, AsFd::as_fd)
    }

    pub fn name(&self) -> &[u8] {
        self.name
    }
}
