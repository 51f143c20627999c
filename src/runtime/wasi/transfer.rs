//! The calls that read and write.

use rustix::event::{self, PollFd, Timespec};
use rustix::fd::BorrowedFd;
use rustix::fs::FileType;
use rustix::io::{self, Errno};

use super::context::Context;
use super::descriptor::{Descriptor, Fd};
use super::error::Result;
use super::guest::{Gather, MAX_TRANSFER, Out, Scatter};
use super::streams::Direction;
use super::surroundings::blocking;
use super::types::type_of;

/// The most bytes that a pipe which polls as writable is sure to take at once.
pub const PIPE_BUF: usize = linux_raw_sys::general::PIPE_BUF as usize;

pub fn fd_read(cx: &mut Context, fd: Fd, buffers: Scatter, count_out: Out<u32>) -> Result {
    let descriptor = cx.descriptors.get(fd)?;
    if let Some(open) = descriptor.embedded() {
        let mut position = open.position.lock();
        let count = cx.memory.fill(buffers, open.bytes_from(*position)?)?;
        *position += count as u64;
        return cx.memory.write(count_out, count as u32);
    }
    #[cfg(not(stub))]
    if let Descriptor::Pipe(pipe) = descriptor {
        let count = pipe.read(&mut cx.memory, buffers)?;
        return cx.memory.write(count_out, count as u32);
    }
    let channel = Channel::new(descriptor, Direction::Read)?;
    let count = {
        let mut slices = cx.memory.scatter(buffers)?;
        channel.attempt(slices.len(), &mut || io::readv(channel.fd, &mut slices))?
    };
    cx.memory.write(count_out, count as u32)
}

/// A write that blocks is whole unless it fails. Linux would cut it short when the process is stopped and
/// continued, but a module knows nothing of signals, and many do not check the count.
pub fn fd_write(cx: &mut Context, fd: Fd, buffers: Gather, count_out: Out<u32>) -> Result {
    let descriptor = cx.descriptors.get(fd)?;
    #[cfg(not(stub))]
    if let Descriptor::Pipe(pipe) = descriptor {
        let count = pipe.write(&cx.memory, buffers)?;
        return cx.memory.write(count_out, count as u32);
    }
    let channel = Channel::new(descriptor, Direction::Write)?;
    let total = cx.memory.gathered_len(buffers)?;
    let must_split = channel.blocking == Blocking::Never && total > PIPE_BUF && !channel.is_regular_file();
    let piece = if must_split { PIPE_BUF } else { total };

    let mut written = 0;
    loop {
        let slices = cx.memory.gather(buffers, written..total.min(written + piece))?;
        let count = match channel.attempt(slices.len(), &mut || io::writev(channel.fd, &slices)) {
            Ok(count) => count,
            // The next write will meet the error again.
            Err(_) if written > 0 => break,
            Err(error) => return Err(error.into()),
        };
        written += count;
        // A file that takes only a part has reached a limit, and to go on could raise `SIGXFSZ`.
        if written == total || count == 0 || (count < piece && channel.is_regular_file()) {
            break;
        }
    }
    cx.memory.write(count_out, written as u32)
}

pub fn fd_pread(cx: &mut Context, fd: Fd, buffers: Scatter, offset: u64, count_out: Out<u32>) -> Result {
    let descriptor = cx.descriptors.get(fd)?;
    if let Some(open) = descriptor.embedded() {
        let count = cx.memory.fill(buffers, open.bytes_from(offset)?)?;
        return cx.memory.write(count_out, count as u32);
    }
    let channel = Channel::new(descriptor, Direction::Read)?;
    let count = io::preadv(channel.fd, &mut cx.memory.scatter(buffers)?, offset)?;
    cx.memory.write(count_out, count as u32)
}

/// In append mode the offset is ignored, as it is on Linux.
pub fn fd_pwrite(cx: &mut Context, fd: Fd, buffers: Gather, offset: u64, count_out: Out<u32>) -> Result {
    let channel = Channel::new(cx.descriptors.get(fd)?, Direction::Write)?;
    let count = io::pwritev(channel.fd, &cx.memory.gather(buffers, 0..MAX_TRANSFER)?, offset)?;
    cx.memory.write(count_out, count as u32)
}

/// A descriptor, as used in one direction.
pub struct Channel<'a> {
    pub fd: BorrowedFd<'a>,
    pub direction: Direction,
    pub blocking: Blocking,
}

/// Whether a transfer waits until it can be made.
#[derive(Clone, Copy, PartialEq)]
pub enum Blocking {
    /// As the kernel's flag says, which is the module's to set.
    ByFlag,
    Always,
    Never,
}

impl<'a> Channel<'a> {
    pub fn new(descriptor: &'a Descriptor, direction: Direction) -> io::Result<Channel<'a>> {
        let blocking = match descriptor {
            Descriptor::Stream(open) if open.stream.direction() != direction => return Err(Errno::BADF),
            Descriptor::Stream(open) if open.blocks() => Blocking::Always,
            Descriptor::Stream(_) => Blocking::Never,
            Descriptor::File(_) => Blocking::ByFlag,
            #[cfg(not(stub))]
            Descriptor::Pipe(_) => return Err(Errno::SPIPE),
            Descriptor::Directory(_) if direction == Direction::Read => return Err(Errno::ISDIR),
            Descriptor::Directory(_) | Descriptor::Embedded(_) | Descriptor::Ungranted => {
                return Err(Errno::BADF);
            }
        };
        Ok(Channel { fd: descriptor.fd()?, direction, blocking })
    }

    /// Makes one `transfer`, of this many `buffers`. With none, there is nothing to wait for.
    pub fn attempt(
        &self,
        buffers: usize,
        transfer: &mut dyn FnMut() -> io::Result<usize>,
    ) -> io::Result<usize> {
        if self.blocking == Blocking::Never && buffers > 0 && !self.poll(Some(&Timespec::default()))? {
            return Err(Errno::AGAIN);
        }
        loop {
            match blocking(&mut *transfer) {
                Err(Errno::AGAIN) if self.blocking == Blocking::Always => self.poll(None)?,
                outcome => return outcome,
            };
        }
    }

    /// Whether it becomes ready within `timeout`.
    pub fn poll(&self, timeout: Option<&Timespec>) -> io::Result<bool> {
        let mut request = [PollFd::from_borrowed_fd(self.fd, self.direction.readiness())];
        Ok(blocking(|| event::poll(&mut request, timeout))? > 0)
    }

    pub fn is_regular_file(&self) -> bool {
        type_of(self.fd).is_ok_and(FileType::is_file)
    }
}
