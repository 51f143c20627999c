//! The standard streams.
//!
//! A stream's flags in the kernel are shared with other processes, such as the shell. So whether it blocks
//! is the module's own setting, which `transfer` carries out whatever the kernel's flag is.

use core::sync::atomic::{AtomicBool, Ordering};

use rustix::event::PollFlags;
use rustix::fd::BorrowedFd;
use rustix::fs::{self, OFlags};
use rustix::io::Result;
#[cfg(stub)]
use rustix::stdio;

use super::types::{FdFlags, Rights};

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Input,
    Output,
    Error,
}

impl Stream {
    pub const ALL: [Stream; 3] = [Stream::Input, Stream::Output, Stream::Error];

    #[cfg(stub)]
    pub fn fd(self) -> BorrowedFd<'static> {
        // SAFETY: start-up sees to it that all three are open, and the runtime never closes one.
        unsafe {
            match self {
                Stream::Input => stdio::stdin(),
                Stream::Output => stdio::stdout(),
                Stream::Error => stdio::stderr(),
            }
        }
    }

    /// The one way that the module may use it, so that a terminal's output does not grant its keyboard.
    pub(super) fn direction(self) -> Direction {
        if self == Stream::Input { Direction::Read } else { Direction::Write }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Read,
    Write,
}

impl Direction {
    pub fn right(self) -> Rights {
        if self == Direction::Read { Rights::FD_READ } else { Rights::FD_WRITE }
    }

    /// What to poll for, to learn that a transfer in this direction would not block.
    pub fn readiness(self) -> PollFlags {
        if self == Direction::Read { PollFlags::IN } else { PollFlags::OUT }
    }

    /// Whether a poll that has `found` these says so. A transfer that is bound to fail does not block either.
    pub fn is_ready(self, found: PollFlags) -> bool {
        found.intersects(self.readiness() | PollFlags::HUP | PollFlags::ERR | PollFlags::NVAL)
    }
}

/// The module's hold on a stream.
pub struct OpenStream {
    pub stream: Stream,
    blocks: AtomicBool,
    /// The descriptor that the host has lent for it.
    #[cfg(not(stub))]
    fd: BorrowedFd<'static>,
}

impl OpenStream {
    pub fn new(stream: Stream, #[cfg(not(stub))] fd: BorrowedFd<'static>) -> OpenStream {
        OpenStream {
            stream,
            blocks: AtomicBool::new(true),
            #[cfg(not(stub))]
            fd,
        }
    }

    pub fn fd(&self) -> BorrowedFd<'static> {
        #[cfg(stub)]
        return self.stream.fd();
        #[cfg(not(stub))]
        return self.fd;
    }

    pub fn blocks(&self) -> bool {
        self.blocks.load(Ordering::Relaxed)
    }

    pub fn flags(&self) -> Result<FdFlags> {
        let mut flags = FdFlags::empty();
        flags.set(FdFlags::APPEND, self.appends()?);
        flags.set(FdFlags::NONBLOCK, !self.blocks());
        Ok(flags)
    }

    /// Appending can be turned on but not off, so that `>> log` does not grant the log's earlier lines.
    pub fn set_flags(&self, flags: FdFlags) -> Result<()> {
        if flags.contains(FdFlags::APPEND) {
            let fd = self.fd();
            fs::fcntl_setfl(fd, fs::fcntl_getfl(fd)? | OFlags::APPEND)?;
        }
        self.blocks.store(!flags.contains(FdFlags::NONBLOCK), Ordering::Relaxed);
        Ok(())
    }

    /// Whether the module may replace what is in the file behind the stream.
    pub fn may_overwrite(&self) -> Result<bool> {
        Ok(self.stream.direction() == Direction::Write && !self.appends()?)
    }

    fn appends(&self) -> Result<bool> {
        Ok(fs::fcntl_getfl(self.fd())?.contains(OFlags::APPEND))
    }
}

#[cfg(stub)]
impl Drop for OpenStream {
    /// Lets go of what is behind the stream, so that the other end of a pipe sees it close. Standard error
    /// takes its number, and stays open for the report of a trap.
    fn drop(&mut self) {
        let prints_results = cfg!(feature = "values");
        let _ = match self.stream {
            Stream::Input => stdio::dup2_stdin(Stream::Error.fd()),
            Stream::Output if !prints_results => stdio::dup2_stdout(Stream::Error.fd()),
            Stream::Output | Stream::Error => Ok(()),
        };
    }
}
