//! The table of open descriptors. The module's numbers are positions in it, and never reach the kernel.

use core::mem;

use rustix::event::PollFlags;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::FileType;
use rustix::io::Errno;
use rustix::{stdio, termios};

use super::error::Result;
use super::types::{FdFlags, Rights};

/// The module's number for a descriptor.
pub type Fd = u32;

/// The most descriptors that can be open at once.
const CAPACITY: usize = 1 << 14;

/// Its zero value is `Closed`, so the unused part of the table costs neither file space nor memory.
#[repr(u8)]
pub enum Descriptor {
    Closed,
    Stream(Stream),
    File(File),
    Directory(Directory),
}

/// A standard stream. Closing it leaves the process's own open, so that a trap can still be reported.
#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Input,
    Output,
    Error,
}

impl Stream {
    pub const ALL: [Stream; 3] = [Stream::Input, Stream::Output, Stream::Error];

    pub fn fd(self) -> BorrowedFd<'static> {
        // SAFETY: the runtime never closes a standard stream.
        unsafe {
            match self {
                Stream::Input => stdio::stdin(),
                Stream::Output => stdio::stdout(),
                Stream::Error => stdio::stderr(),
            }
        }
    }

    pub fn direction(self) -> Direction {
        if self == Stream::Input { Direction::Read } else { Direction::Write }
    }

    /// All that the module learns of what is behind the stream: whether it is a terminal.
    pub fn file_type(self) -> FileType {
        if termios::isatty(self.fd()) { FileType::CharacterDevice } else { FileType::Unknown }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Read,
    Write,
}

impl Direction {
    /// What to poll for, to learn that a transfer in this direction would not block.
    pub fn readiness(self) -> PollFlags {
        if self == Direction::Read { PollFlags::IN } else { PollFlags::OUT }
    }
}

/// Anything opened by path that is not a directory. The kernel keeps its position.
pub struct File {
    pub fd: OwnedFd,
    pub file_type: FileType,
    pub rights: Rights,
    pub flags: FdFlags,
}

pub struct Directory {
    pub fd: OwnedFd,
    /// The module's name for it, if it was granted at start-up.
    pub granted_as: Option<&'static [u8]>,
    /// Where the last listing stopped.
    pub cursor: Cursor,
}

/// A place in a directory, in the module's terms and in the kernel's.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub cookie: u64,
    pub offset: u64,
}

impl Descriptor {
    pub fn directory(fd: OwnedFd, granted_as: Option<&'static [u8]>) -> Descriptor {
        Descriptor::Directory(Directory { fd, granted_as, cursor: Cursor::default() })
    }
}

#[repr(C)]
pub struct Descriptors {
    /// How many slots have ever been used.
    len: usize,
    slots: [Descriptor; CAPACITY],
}

impl Descriptors {
    pub const fn new() -> Descriptors {
        Descriptors { len: 0, slots: [const { Descriptor::Closed }; CAPACITY] }
    }

    /// Opens the three standard streams under their usual numbers. This comes before any other grant.
    pub fn grant_streams(&mut self) {
        Stream::ALL.into_iter().for_each(|stream| self.slots[stream as usize] = Descriptor::Stream(stream));
        self.len = Stream::ALL.len();
    }

    /// Hands the module a directory, which it knows by `name`.
    pub fn grant_directory(&mut self, fd: OwnedFd, name: &'static [u8]) -> Result<(), Errno> {
        self.insert(Descriptor::directory(fd, Some(name))).map(drop)
    }

    /// Gives `descriptor` the highest number that has been closed, or else a new one.
    pub(super) fn insert(&mut self, descriptor: Descriptor) -> Result<Fd, Errno> {
        let closed = self.slots[..self.len].iter().rposition(|slot| matches!(slot, Descriptor::Closed));
        let position = closed.unwrap_or(self.len);
        *self.slots.get_mut(position).ok_or(Errno::MFILE)? = descriptor;
        self.len = self.len.max(position + 1);
        Ok(position as Fd)
    }

    pub(super) fn remove(&mut self, fd: Fd) -> Result<Descriptor> {
        Ok(mem::replace(self.get_mut(fd)?, Descriptor::Closed))
    }

    pub(super) fn get(&self, fd: Fd) -> Result<&Descriptor> {
        match self.slots.get(fd as usize) {
            None | Some(Descriptor::Closed) => Err(Errno::BADF.into()),
            Some(descriptor) => Ok(descriptor),
        }
    }

    pub(super) fn get_mut(&mut self, fd: Fd) -> Result<&mut Descriptor> {
        self.get(fd)?;
        Ok(&mut self.slots[fd as usize])
    }

    pub(super) fn file(&self, fd: Fd) -> Result<BorrowedFd<'_>> {
        match self.get(fd)? {
            Descriptor::File(file) => Ok(file.fd.as_fd()),
            _ => Err(Errno::BADF.into()),
        }
    }

    pub(super) fn directory(&self, fd: Fd) -> Result<BorrowedFd<'_>> {
        match self.get(fd)? {
            Descriptor::Directory(directory) => Ok(directory.fd.as_fd()),
            _ => Err(Errno::BADF.into()),
        }
    }

    pub(super) fn file_or_directory(&self, fd: Fd) -> Result<BorrowedFd<'_>> {
        self.file(fd).or_else(|_| self.directory(fd))
    }
}
