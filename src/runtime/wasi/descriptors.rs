//! The table of open descriptors. The module's numbers are positions in it, and never reach the kernel.

use core::mem;

use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::io::{Errno, Result};

use super::cookies::Cookies;
use super::embedded::{Node, OpenNode};
use super::scope::{HAS_PATHS, Scope};
use super::streams::{OpenStream, Stream};
use super::types::{FdFlags, Rights};

/// The module's number for a descriptor.
pub type Fd = u32;

/// The most descriptors that can be open at once.
const CAPACITY: usize = 1 << 14;

pub enum Descriptor {
    /// Even if it is a directory, no path starts from it.
    Stream(OpenStream),
    File(File),
    Directory(Directory),
    Embedded(OpenNode),
    /// Stands for the root where no grant does, and has nothing in it. Without it, wasi-libc would refuse a
    /// path outside the grants by itself, and there would be nothing to give a hint about.
    Ungranted,
}

/// Anything opened by path that is not a directory. The kernel keeps its position.
pub struct File {
    pub fd: OwnedFd,
    /// `FD_READ`, `FD_WRITE` or both.
    pub access: Rights,
    pub flags: FdFlags,
    /// Whether it was opened in a read-only scope, so that not even its times may be set.
    pub read_only: bool,
}

pub struct Directory {
    pub fd: OwnedFd,
    pub flags: FdFlags,
    pub scope: Scope,
    /// The embedded directory whose entries appear in it too.
    pub overlay: Option<Node>,
    /// The module's name for it, if it was granted at start-up.
    pub granted_as: Option<&'static [u8]>,
    pub cookies: Cookies,
}

impl Directory {
    pub fn new(fd: OwnedFd, flags: FdFlags, scope: Scope, overlay: Option<Node>) -> Directory {
        Directory { fd, flags, scope, overlay, granted_as: None, cookies: Cookies::new() }
    }
}

impl Descriptor {
    pub fn embedded(&self) -> Option<&OpenNode> {
        match self {
            Descriptor::Embedded(open) if HAS_PATHS => Some(open),
            _ => None,
        }
    }

    pub fn embedded_mut(&mut self) -> Option<&mut OpenNode> {
        match self {
            Descriptor::Embedded(open) if HAS_PATHS => Some(open),
            _ => None,
        }
    }

    /// The kernel's descriptor, for a call that neither moves bytes nor changes the file.
    pub fn fd(&self) -> Result<BorrowedFd<'_>> {
        match self {
            Descriptor::Stream(open) => Ok(open.stream.fd()),
            Descriptor::File(file) => Ok(file.fd.as_fd()),
            Descriptor::Directory(directory) => Ok(directory.fd.as_fd()),
            Descriptor::Embedded(_) | Descriptor::Ungranted => Err(Errno::BADF),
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

/// Its zero value is `Closed`, so the unused part of the table costs neither file space nor memory.
#[repr(u8)]
enum Slot {
    Closed,
    Open(Descriptor),
}

#[repr(C)]
pub struct Descriptors {
    /// Every slot before this one is open.
    search_from: usize,
    slots: [Slot; CAPACITY],
}

impl Descriptors {
    pub const fn new() -> Descriptors {
        Descriptors { search_from: 0, slots: [const { Slot::Closed }; CAPACITY] }
    }

    /// Opens the three standard streams under their usual numbers. This comes before any other grant.
    pub fn grant_streams(&mut self) {
        for stream in Stream::ALL {
            self.slots[stream as usize] = Slot::Open(Descriptor::Stream(OpenStream { stream, blocks: true }));
        }
    }

    /// Hands the module a directory, which it knows by `name`.
    pub fn grant_directory(
        &mut self,
        fd: OwnedFd,
        name: &'static [u8],
        scope: Scope,
        overlay: Option<Node>,
    ) -> Result<()> {
        let directory = Directory::new(fd, FdFlags::empty(), scope, overlay);
        self.insert(Descriptor::Directory(Directory { granted_as: Some(name), ..directory }))?;
        Ok(())
    }

    /// Hands the module a root that holds the `embedded` files, if there are any, and nothing of the host's.
    pub fn grant_root(&mut self, embedded: Option<Node>) -> Result<()> {
        self.insert(match embedded {
            Some(root) => {
                Descriptor::Embedded(OpenNode { is_granted: true, ..OpenNode::new(root, FdFlags::empty()) })
            }
            None => Descriptor::Ungranted,
        })?;
        Ok(())
    }

    /// Gives `descriptor` the lowest number that is free, as POSIX does.
    pub(super) fn insert(&mut self, descriptor: Descriptor) -> Result<Fd> {
        let is_free = |&position: &usize| matches!(self.slots[position], Slot::Closed);
        let position = (self.search_from..CAPACITY).find(is_free).ok_or(Errno::MFILE)?;
        self.slots[position] = Slot::Open(descriptor);
        self.search_from = position + 1;
        Ok(position as Fd)
    }

    pub(super) fn remove(&mut self, fd: Fd) -> Result<Descriptor> {
        let slot = self.slots.get_mut(fd as usize).ok_or(Errno::BADF)?;
        let Slot::Open(descriptor) = mem::replace(slot, Slot::Closed) else { return Err(Errno::BADF) };
        self.search_from = self.search_from.min(fd as usize);
        Ok(descriptor)
    }

    pub(super) fn get(&self, fd: Fd) -> Result<&Descriptor> {
        match self.slots.get(fd as usize) {
            Some(Slot::Open(descriptor)) => Ok(descriptor),
            _ => Err(Errno::BADF),
        }
    }

    pub(super) fn get_mut(&mut self, fd: Fd) -> Result<&mut Descriptor> {
        match self.slots.get_mut(fd as usize) {
            Some(Slot::Open(descriptor)) => Ok(descriptor),
            _ => Err(Errno::BADF),
        }
    }
}
