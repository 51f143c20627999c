//! The calls on the position, size and storage of an open file.

use core::num::NonZeroU64;

use rustix::fd::BorrowedFd;
use rustix::fs::{self, Advice, FallocateFlags, SeekFrom};
use rustix::io::{self, Errno};

use super::arguments::Argument;
use super::context::Context;
use super::descriptor::{Descriptor, Fd};
use super::error::Result;
use super::guest::Out;
use super::scope::HAS_PATHS;

pub fn fd_seek(cx: &mut Context, fd: Fd, offset: u64, whence: u32, position_out: Out<u64>) -> Result {
    let target = match whence {
        0 => SeekFrom::Start(offset),
        1 => SeekFrom::Current(offset.cast_signed()),
        2 => SeekFrom::End(offset.cast_signed()),
        _ => return Err(Errno::INVAL.into()),
    };
    seek(cx, fd, target, position_out)
}

pub fn fd_tell(cx: &mut Context, fd: Fd, position_out: Out<u64>) -> Result {
    seek(cx, fd, SeekFrom::Current(0), position_out)
}

/// In WASI a directory has no position.
fn seek(cx: &mut Context, fd: Fd, target: SeekFrom, position_out: Out<u64>) -> Result {
    let position = match cx.descriptors.get(fd)? {
        Descriptor::Directory(_) => return Err(Errno::BADF.into()),
        Descriptor::Embedded(open) if HAS_PATHS => open.seek(target)?,
        descriptor => fs::seek(descriptor.fd()?, target)?,
    };
    cx.memory.write(position_out, position)
}

impl Argument<u32> for Advice {
    fn decode(raw: u32) -> Result<Advice> {
        match raw {
            0 => Ok(Advice::Normal),
            1 => Ok(Advice::Sequential),
            2 => Ok(Advice::Random),
            3 => Ok(Advice::WillNeed),
            4 => Ok(Advice::DontNeed),
            5 => Ok(Advice::NoReuse),
            _ => Err(Errno::INVAL.into()),
        }
    }
}

pub fn fd_advise(cx: &mut Context, fd: Fd, offset: u64, len: u64, advice: Advice) -> Result {
    on_storage(cx, fd, |fd| fs::fadvise(fd, offset, NonZeroU64::new(len), advice))
}

pub fn fd_allocate(cx: &mut Context, fd: Fd, offset: u64, len: u64) -> Result {
    Ok(fs::fallocate(cx.descriptors.get(fd)?.fd_to_alter()?, FallocateFlags::empty(), offset, len)?)
}

pub fn fd_filestat_set_size(cx: &mut Context, fd: Fd, size: u64) -> Result {
    Ok(fs::ftruncate(cx.descriptors.get(fd)?.fd_to_alter()?, size)?)
}

pub fn fd_sync(cx: &mut Context, fd: Fd) -> Result {
    on_storage(cx, fd, |fd| fs::fsync(fd))
}

pub fn fd_datasync(cx: &mut Context, fd: Fd) -> Result {
    on_storage(cx, fd, |fd| fs::fdatasync(fd))
}

/// Makes a `call` about how a file is stored. For an embedded one there is nothing to do.
fn on_storage(cx: &Context, fd: Fd, call: impl FnOnce(BorrowedFd) -> io::Result<()>) -> Result {
    let descriptor = cx.descriptors.get(fd)?;
    if descriptor.embedded().is_some() {
        return Ok(());
    }
    Ok(call(descriptor.fd()?)?)
}
