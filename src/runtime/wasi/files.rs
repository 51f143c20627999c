//! The calls on the contents of an open file or stream.

use core::num::NonZeroU64;

use rustix::event::{self, PollFd};
use rustix::fd::BorrowedFd;
use rustix::fs::{self, Advice, SeekFrom};
use rustix::io::{self, Errno};

use super::context::Context;
use super::descriptors::{Descriptor, Descriptors, Direction, Fd};
use super::error::Result;
use super::guest::{Buffers, Ptr};

pub fn fd_read(cx: &mut Context, fd: Fd, buffers: Buffers, count_out: Ptr<u32>) -> Result {
    let fd = channel(cx.descriptors, fd, Direction::Read)?;
    let count =
        cx.memory.scatter(buffers, |slices| blocking(fd, Direction::Read, || io::readv(fd, slices)))??;
    cx.memory.write(count_out, count as u32)
}

pub fn fd_write(cx: &mut Context, fd: Fd, buffers: Buffers, count_out: Ptr<u32>) -> Result {
    let fd = channel(cx.descriptors, fd, Direction::Write)?;
    let count =
        cx.memory.gather(buffers, |slices| blocking(fd, Direction::Write, || io::writev(fd, slices)))??;
    cx.memory.write(count_out, count as u32)
}

pub fn fd_pread(cx: &mut Context, fd: Fd, buffers: Buffers, offset: u64, count_out: Ptr<u32>) -> Result {
    channel(cx.descriptors, fd, Direction::Read)?;
    let fd = seekable(cx.descriptors, fd)?;
    let count = cx.memory.scatter(buffers, |slices| io::preadv(fd, slices, offset))??;
    cx.memory.write(count_out, count as u32)
}

/// In append mode the offset is ignored, as it is on Linux.
pub fn fd_pwrite(cx: &mut Context, fd: Fd, buffers: Buffers, offset: u64, count_out: Ptr<u32>) -> Result {
    channel(cx.descriptors, fd, Direction::Write)?;
    let fd = seekable(cx.descriptors, fd)?;
    let count = cx.memory.gather(buffers, |slices| io::pwritev(fd, slices, offset))??;
    cx.memory.write(count_out, count as u32)
}

pub fn fd_seek(cx: &mut Context, fd: Fd, offset: u64, whence: u32, position_out: Ptr<u64>) -> Result {
    let target = match whence {
        0 => SeekFrom::Start(offset),
        1 => SeekFrom::Current(offset.cast_signed()),
        2 => SeekFrom::End(offset.cast_signed()),
        _ => return Err(Errno::INVAL.into()),
    };
    cx.memory.write(position_out, fs::seek(seekable(cx.descriptors, fd)?, target)?)
}

pub fn fd_tell(cx: &mut Context, fd: Fd, position_out: Ptr<u64>) -> Result {
    cx.memory.write(position_out, fs::tell(seekable(cx.descriptors, fd)?)?)
}

pub fn fd_advise(cx: &mut Context, fd: Fd, offset: u64, len: u64, advice: u32) -> Result {
    use Advice::*;
    let advice = *[Normal, Sequential, Random, WillNeed, DontNeed, NoReuse]
        .get(advice as usize)
        .ok_or(Errno::INVAL)?;
    Ok(fs::fadvise(cx.descriptors.file(fd)?, offset, NonZeroU64::new(len), advice)?)
}

pub fn fd_allocate(cx: &mut Context, fd: Fd, _offset: u64, _len: u64) -> Result {
    cx.descriptors.file(fd)?;
    Err(Errno::NOTSUP.into())
}

pub fn fd_filestat_set_size(cx: &mut Context, fd: Fd, size: u64) -> Result {
    Ok(fs::ftruncate(cx.descriptors.file(fd)?, size)?)
}

pub fn fd_sync(cx: &mut Context, fd: Fd) -> Result {
    Ok(fs::fsync(cx.descriptors.file(fd)?)?)
}

pub fn fd_datasync(cx: &mut Context, fd: Fd) -> Result {
    Ok(fs::fdatasync(cx.descriptors.file(fd)?)?)
}

/// A file, or a stream that flows in `direction`.
fn channel(descriptors: &Descriptors, fd: Fd, direction: Direction) -> Result<BorrowedFd<'_>> {
    match descriptors.get(fd)? {
        Descriptor::Stream(stream) if stream.direction() == direction => Ok(stream.fd()),
        _ => descriptors.file(fd),
    }
}

/// A file. A stream cannot seek, even if it was redirected to a file.
fn seekable(descriptors: &Descriptors, fd: Fd) -> Result<BorrowedFd<'_>> {
    match descriptors.get(fd)? {
        Descriptor::Stream(_) => Err(Errno::SPIPE.into()),
        _ => descriptors.file(fd),
    }
}

/// The module is told that streams block, but the parent process may have left one non-blocking.
fn blocking(
    fd: BorrowedFd,
    direction: Direction,
    mut transfer: impl FnMut() -> io::Result<usize>,
) -> io::Result<usize> {
    loop {
        match transfer() {
            Err(Errno::AGAIN) => {
                event::poll(&mut [PollFd::from_borrowed_fd(fd, direction.readiness())], None)?
            }
            outcome => return outcome,
        };
    }
}
