//! The calls that read a file's attributes and set its times.

use rustix::fs::{self, AtFlags, Stat, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};
use rustix::io::Errno;

use super::clocks::{nanoseconds, timespec};
use super::context::Context;
use super::descriptor::Fd;
use super::embedded::Node;
use super::error::Result;
use super::guest::{Input, Out, Plain};
use super::host_path::Target;
use super::route::{self, Place};
use super::types::{LookupFlags, TimeFlags, file_type, file_type_number};

/// The time of every embedded file, so that the same inputs give the same executable. It is the start of
/// 1980, the earliest that a ZIP archive can record.
const EMBEDDED_TIME: u64 = 315_532_800 * 1_000_000_000;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct FileStat {
    pub device: u64,
    pub inode: u64,
    /// A byte, and seven of padding.
    file_type: u64,
    pub links: u64,
    pub size: u64,
    pub accessed: u64,
    pub modified: u64,
    pub changed: u64,
}

// SAFETY: integers of one size.
unsafe impl Plain for FileStat {}

/// Where a file's attributes come from.
pub enum Status {
    Host(Stat),
    Embedded(Node),
}

impl Status {
    pub fn of(cx: &Context, fd: Fd) -> Result<Status> {
        let descriptor = cx.descriptors.get(fd)?;
        match descriptor.embedded() {
            Some(open) => Ok(Status::Embedded(open.node)),
            None => Ok(Status::Host(fs::fstat(descriptor.fd()?)?)),
        }
    }

    pub fn at(cx: &Context, start: Fd, lookup: LookupFlags, path: Input) -> Result<Status> {
        match route::to_read(cx, start, path)? {
            Place::Host(host) => Ok(Status::Host(host.stat(lookup)?)),
            Place::Embedded(node) => Ok(Status::Embedded(node)),
        }
    }
}

impl FileStat {
    pub fn new(status: &Status) -> FileStat {
        match *status {
            Status::Host(ref stat) => FileStat::of_host(stat),
            Status::Embedded(node) => FileStat::of_embedded(node),
        }
    }

    fn of_host(stat: &Stat) -> FileStat {
        let time = |tv_sec, tv_nsec: u64| nanoseconds(Timespec { tv_sec, tv_nsec: tv_nsec.cast_signed() });
        FileStat {
            device: stat.st_dev,
            inode: stat.st_ino,
            file_type: file_type_number(file_type(stat)).into(),
            links: stat.st_nlink,
            size: stat.st_size.cast_unsigned(),
            accessed: time(stat.st_atime, stat.st_atime_nsec),
            modified: time(stat.st_mtime, stat.st_mtime_nsec),
            changed: time(stat.st_ctime, stat.st_ctime_nsec),
        }
    }

    fn of_embedded(node: Node) -> FileStat {
        FileStat {
            // Linux gives this number to no file system.
            device: 0,
            inode: node.inode(),
            file_type: file_type_number(node.file_type()).into(),
            links: 1,
            size: node.contents().len() as u64,
            accessed: EMBEDDED_TIME,
            modified: EMBEDDED_TIME,
            changed: EMBEDDED_TIME,
        }
    }
}

pub fn fd_filestat_get(cx: &mut Context, fd: Fd, out: Out<FileStat>) -> Result {
    #[cfg(not(stub))]
    if let super::Descriptor::Pipe(_) = cx.descriptors.get(fd)? {
        let file_type = file_type_number(fs::FileType::Fifo).into();
        return cx.memory.write(out, FileStat { file_type, links: 1, ..FileStat::default() });
    }
    cx.memory.write(out, FileStat::new(&Status::of(cx, fd)?))
}

pub fn path_filestat_get(
    cx: &mut Context,
    start: Fd,
    lookup: LookupFlags,
    path: Input,
    out: Out<FileStat>,
) -> Result {
    cx.memory.write(out, FileStat::new(&Status::at(cx, start, lookup, path)?))
}

pub fn fd_filestat_set_times(
    cx: &mut Context,
    fd: Fd,
    accessed: u64,
    modified: u64,
    flags: TimeFlags,
) -> Result {
    set_times(cx, fd, &timestamps(accessed, modified, flags)?)
}

pub fn set_times(cx: &Context, fd: Fd, times: &Timestamps) -> Result {
    Ok(fs::futimens(cx.descriptors.get(fd)?.fd_to_alter()?, times)?)
}

pub fn path_filestat_set_times(
    cx: &mut Context,
    start: Fd,
    lookup: LookupFlags,
    path: Input,
    accessed: u64,
    modified: u64,
    flags: TimeFlags,
) -> Result {
    set_times_at(cx, start, lookup, path, &timestamps(accessed, modified, flags)?)
}

pub fn set_times_at(cx: &Context, start: Fd, lookup: LookupFlags, path: Input, times: &Timestamps) -> Result {
    let Target { entry, follow } = route::to_change(cx, start, path)?.target(lookup)?;
    let flags = if follow { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
    Ok(fs::utimensat(entry.directory(), entry.name(), times, flags)?)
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
