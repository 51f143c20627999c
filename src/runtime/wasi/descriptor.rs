//! What a descriptor can stand for. Several threads may use one at once, so what changes in it is locked.

use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::io::{Errno, Result};

use super::cookies::Cookies;
use super::embedded::{Node, OpenNode};
use super::scope::{HAS_PATHS, Scope};
use super::streams::OpenStream;
use super::types::{FdFlags, Rights};
use crate::runtime::lock::Lock;

/// The module's number for a descriptor.
pub type Fd = u32;

pub enum Descriptor {
    /// Even if it is a directory, no path starts from it.
    Stream(OpenStream),
    File(File),
    Directory(Directory),
    Embedded(OpenNode),
    /// Stands for the root where no grant does, and has nothing in it. Without it, wasi-libc would refuse a
    /// path outside the grants by itself, and there would be nothing to give a hint about.
    Ungranted,
    #[cfg(not(stub))]
    Pipe(super::Pipe),
}

/// Anything opened by path that is not a directory. The kernel keeps its position.
pub struct File {
    pub fd: OwnedFd,
    /// `FD_READ`, `FD_WRITE` or both.
    pub access: Rights,
    pub flags: Lock<FdFlags>,
    /// Whether it was opened in a read-only scope, so that not even its times may be set.
    pub read_only: bool,
}

pub struct Directory {
    pub fd: OwnedFd,
    pub flags: Lock<FdFlags>,
    pub scope: Scope,
    /// The embedded directory whose entries appear in it too.
    pub overlay: Option<Node>,
    /// The module's name for it, if it was granted at start-up.
    pub granted_as: Option<&'static [u8]>,
    /// Held for the whole of a listing, which also moves the kernel's position.
    pub cookies: Lock<Cookies>,
}

impl Directory {
    pub fn new(fd: OwnedFd, flags: FdFlags, scope: Scope, overlay: Option<Node>) -> Directory {
        Directory {
            fd,
            flags: Lock::new(flags),
            scope,
            overlay,
            granted_as: None,
            cookies: Lock::new(Cookies::new()),
        }
    }
}

impl Descriptor {
    pub fn embedded(&self) -> Option<&OpenNode> {
        match self {
            Descriptor::Embedded(open) if HAS_PATHS => Some(open),
            _ => None,
        }
    }

    /// Its flags, if they are kept here.
    pub fn flags(&self) -> Option<&Lock<FdFlags>> {
        match self {
            Descriptor::File(file) => Some(&file.flags),
            Descriptor::Directory(directory) => Some(&directory.flags),
            Descriptor::Embedded(open) => Some(&open.flags),
            #[cfg(not(stub))]
            Descriptor::Pipe(pipe) => Some(&pipe.flags),
            Descriptor::Stream(_) | Descriptor::Ungranted => None,
        }
    }

    /// The kernel's descriptor, for a call that neither moves bytes nor changes the file.
    pub fn fd(&self) -> Result<BorrowedFd<'_>> {
        match self {
            Descriptor::Stream(open) => Ok(open.fd()),
            Descriptor::File(file) => Ok(file.fd.as_fd()),
            Descriptor::Directory(directory) => Ok(directory.fd.as_fd()),
            Descriptor::Embedded(_) | Descriptor::Ungranted => Err(Errno::BADF),
            #[cfg(not(stub))]
            Descriptor::Pipe(_) => Err(Errno::SPIPE),
        }
    }

    /// The kernel's descriptor, for a call that sets the file's size or times.
    pub fn fd_to_alter(&self) -> Result<BorrowedFd<'_>> {
        match self {
            Descriptor::Stream(open) if !open.may_overwrite()? => Err(Errno::PERM),
            Descriptor::File(file) if file.read_only => Err(Errno::ROFS),
            Descriptor::Directory(directory) if directory.scope.read_only => Err(Errno::ROFS),
            Descriptor::Embedded(_) => Err(Errno::ROFS),
            _ => self.fd(),
        }
    }
}
