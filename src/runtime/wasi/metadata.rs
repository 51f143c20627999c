//! The calls that read a file's attributes and set its times.

use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{self, AtFlags, FileType, OFlags, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};
use rustix::io::Errno;

use super::beneath::Path;
use super::clocks::{nanoseconds, timespec};
use super::context::Context;
use super::descriptors::{Descriptor, Fd};
use super::error::Result;
use super::guest::{Array, Plain, Ptr};
use super::types::{LookupFlags, TimeFlags, file_type_number};

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct FileStat {
    device: u64,
    inode: u64,
    /// A byte, and seven of padding.
    file_type: u64,
    links: u64,
    size: u64,
    accessed: u64,
    modified: u64,
    changed: u64,
}

// SAFETY: integers of one size.
unsafe impl Plain for FileStat {}

impl FileStat {
    fn of(fd: BorrowedFd) -> Result<FileStat> {
        let stat = fs::fstat(fd)?;
        let time = |tv_sec, tv_nsec: u64| nanoseconds(Timespec { tv_sec, tv_nsec: tv_nsec.cast_signed() });
        Ok(FileStat {
            device: stat.st_dev,
            inode: stat.st_ino,
            file_type: file_type_number(FileType::from_raw_mode(stat.st_mode)).into(),
            links: stat.st_nlink,
            size: stat.st_size.cast_unsigned(),
            accessed: time(stat.st_atime, stat.st_atime_nsec),
            modified: time(stat.st_mtime, stat.st_mtime_nsec),
            changed: time(stat.st_ctime, stat.st_ctime_nsec),
        })
    }
}

pub fn fd_filestat_get(cx: &mut Context, fd: Fd, out: Ptr<FileStat>) -> Result {
    let stat = match cx.descriptors.get(fd)? {
        Descriptor::Stream(stream) => {
            FileStat { file_type: file_type_number(stream.file_type()).into(), ..FileStat::default() }
        }
        _ => FileStat::of(cx.descriptors.file_or_directory(fd)?)?,
    };
    cx.memory.write(out, stat)
}

pub fn path_filestat_get(
    cx: &mut Context,
    start: Fd,
    lookup: LookupFlags,
    path: Array<u8>,
    out: Ptr<FileStat>,
) -> Result {
    let file = locate(cx, start, lookup, path)?;
    cx.memory.write(out, FileStat::of(file.as_fd())?)
}

pub fn fd_filestat_set_times(
    cx: &mut Context,
    fd: Fd,
    accessed: u64,
    modified: u64,
    flags: TimeFlags,
) -> Result {
    let times = timestamps(accessed, modified, flags)?;
    Ok(fs::futimens(cx.descriptors.file_or_directory(fd)?, &times)?)
}

pub fn path_filestat_set_times(
    cx: &mut Context,
    start: Fd,
    lookup: LookupFlags,
    path: Array<u8>,
    accessed: u64,
    modified: u64,
    flags: TimeFlags,
) -> Result {
    let times = timestamps(accessed, modified, flags)?;
    Ok(fs::utimensat(locate(cx, start, lookup, path)?, c"", &times, AtFlags::EMPTY_PATH)?)
}

/// A handle on what `path` names, which takes no permission to read it.
fn locate(cx: &Context, start: Fd, lookup: LookupFlags, path: Array<u8>) -> Result<OwnedFd> {
    let start = cx.descriptors.directory(start)?;
    Path::read(&cx.memory, path)?.open(start, lookup, OFlags::PATH)
}

fn timestamps(accessed: u64, modified: u64, flags: TimeFlags) -> Result<Timestamps> {
    let choose = |time, given, now| match (flags.contains(given), flags.contains(now)) {
        (true, true) => Err(Errno::INVAL),
        (true, false) => Ok(timespec(time)),
        (false, true) => Ok(Timespec { tv_sec: 0, tv_nsec: UTIME_NOW }),
        (false, false) => Ok(Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT }),
    };
    Ok(Timestamps {
        last_access: choose(accessed, TimeFlags::ATIM, TimeFlags::ATIM_NOW)?,
        last_modification: choose(modified, TimeFlags::MTIM, TimeFlags::MTIM_NOW)?,
    })
}
