//! The table of open descriptors. The module's numbers are positions in it, and never reach the kernel.

use core::mem;

use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::io::{Errno, Result};

use super::cookies::Cookies;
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
}

/// Anything opened by path that is not a directory. The kernel keeps its position.
pub struct File {
    pub fd: OwnedFd,
    /// `FD_READ`, `FD_WRITE` or both.
    pub access: Rights,
    pub flags: FdFlags,
}

pub struct Directory {
    pub fd: OwnedFd,
    pub flags: FdFlags,
    /// The module's name for it, if it was granted at start-up.
    pub granted_as: Option<&'static [u8]>,
    pub cookies: Cookies,
}

impl Descriptor {
    pub fn directory(fd: OwnedFd, flags: FdFlags, granted_as: Option<&'static [u8]>) -> Descriptor {
        Descriptor::Directory(Directory { fd, flags, granted_as, cookies: Cookies::new() })
    }

    /// The kernel's descriptor, for a call that neither moves bytes nor changes the file.
    pub fn fd(&self) -> BorrowedFd<'_> {
        match self {
            Descriptor::Stream(open) => open.stream.fd(),
            Descriptor::File(file) => file.fd.as_fd(),
            Descriptor::Directory(directory) => directory.fd.as_fd(),
        }
    }

    /// The kernel's descriptor, for a call that sets the file's size or times.
    pub fn fd_to_alter(&self) -> Result<BorrowedFd<'_>> {
        match self {
            Descriptor::Stream(open) if !open.may_overwrite()? => Err(Errno::PERM),
            _ => Ok(self.fd()),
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
    pub fn grant_directory(&mut self, fd: OwnedFd, name: &'static [u8]) -> Result<()> {
        self.insert(Descriptor::directory(fd, FdFlags::empty(), Some(name)))?;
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

    /// The directory that a path starts from.
    pub(super) fn directory(&self, fd: Fd) -> Result<BorrowedFd<'_>> {
        match self.get(fd)? {
            Descriptor::Directory(directory) => Ok(directory.fd.as_fd()),
            _ => Err(Errno::NOTDIR),
        }
    }
}
