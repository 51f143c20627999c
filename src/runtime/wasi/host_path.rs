//! A path from the module that leads to the host's files, with the directory that it starts from.
//!
//! In a sandbox `beneath` resolves it. Outside one, the kernel gets it whole.

use rustix::fd::{BorrowedFd, OwnedFd};
use rustix::fs::{self, AtFlags, OFlags, Stat};
use rustix::io::{Errno, Result};

use super::beneath::{CString, Entry, LEADS_OUT, Path, creation_mode};
use super::denials::{Denial, Denials};
use super::embedded::Node;
use super::lexical::is_top;
use super::scope::Scope;
use super::types::LookupFlags;

#[derive(Clone, Copy)]
pub struct HostPath<'a> {
    pub start: BorrowedFd<'a>,
    pub path: Path<'a>,
    pub scope: Scope,
    /// The embedded directory that is at the same path, if there is one.
    pub overlay: Option<Node>,
    /// The module's name for `start`, if that was granted.
    pub grant: Option<&'static [u8]>,
    pub denials: &'a Denials,
}

/// An existing file, for a call that is told whether to follow a final symbolic link.
pub struct Target<'a> {
    pub entry: Entry<'a>,
    /// Never in a sandbox, where the link has been followed already.
    pub follow: bool,
}

impl<'a> HostPath<'a> {
    pub fn open(&self, flags: OFlags) -> Result<OwnedFd> {
        if self.scope.is_confined() {
            return self.path.open(self.start, flags).inspect_err(|&error| self.note(error));
        }
        fs::openat(self.start, self.whole()?.name(), flags, creation_mode(flags))
    }

    pub fn stat(&self, lookup: LookupFlags) -> Result<Stat> {
        if self.scope.is_confined() {
            return self.path.stat(self.start, lookup).inspect_err(|&error| self.note(error));
        }
        let flags = if lookup.follows() { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
        fs::statat(self.start, self.whole()?.name(), flags)
    }

    pub fn target(&self, lookup: LookupFlags) -> Result<Target<'a>> {
        if self.scope.is_confined() {
            let entry = self.path.target(self.start, lookup).inspect_err(|&error| self.note(error))?;
            return Ok(Target { entry, follow: false });
        }
        Ok(Target { entry: self.whole()?, follow: lookup.follows() })
    }

    /// For a call that creates, removes or renames.
    pub fn entry(&self) -> Result<Entry<'a>> {
        if self.scope.is_confined() {
            return self.path.entry(self.start).inspect_err(|&error| self.note(error));
        }
        self.whole()
    }

    /// `contents`, for a new symbolic link at this path.
    pub fn link_contents(&self, contents: Path) -> Result<CString> {
        if self.scope.is_confined() { contents.link_contents() } else { CString::new(contents.bytes()) }
    }

    fn whole(&self) -> Result<Entry<'a>> {
        Entry::new(self.start, None, self.path.bytes())
    }

    fn note(&self, error: Errno) {
        let Some(grant) = self.grant else { return };
        if error == LEADS_OUT {
            self.denials.note(Denial::Outside, grant, self.path.bytes());
        } else if error == Errno::NOENT && is_top(grant) {
            self.denials.note(Denial::NotInRoot, grant, self.path.bytes());
        }
    }
}
