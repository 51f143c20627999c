//! The calls that ask about a descriptor itself, or change it.

use rustix::fs::{self, FileType, OFlags};
use rustix::io::Errno;

use super::context::Context;
use super::descriptors::{Descriptor, Direction, Directory, Fd};
use super::error::Result;
use super::guest::{Array, Plain, Ptr};
use super::types::{FdFlags, Rights, file_type_number};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct FdStat {
    /// A byte, and one of padding.
    file_type: u16,
    flags: u16,
    padding: u32,
    rights: u64,
    inherited_rights: u64,
}

// SAFETY: integers, with the padding spelled out.
unsafe impl Plain for FdStat {}

pub fn fd_close(cx: &mut Context, fd: Fd) -> Result {
    cx.descriptors.remove(fd).map(drop)
}

pub fn fd_renumber(cx: &mut Context, from: Fd, to: Fd) -> Result {
    cx.descriptors.get(to)?;
    if from != to {
        let moved = cx.descriptors.remove(from)?;
        *cx.descriptors.get_mut(to)? = moved;
    }
    Ok(())
}

pub fn fd_fdstat_get(cx: &mut Context, fd: Fd, out: Ptr<FdStat>) -> Result {
    let descriptor = cx.descriptors.get(fd)?;
    let (file_type, flags) = match descriptor {
        Descriptor::Stream(stream) => (stream.file_type(), FdFlags::empty()),
        Descriptor::File(file) => (file.file_type, file.flags),
        _ => (FileType::Directory, FdFlags::empty()),
    };
    let (rights, inherited_rights) = rights(descriptor);
    let stat = FdStat {
        file_type: file_type_number(file_type).into(),
        flags: flags.bits() as u16,
        padding: 0,
        rights: rights.bits(),
        inherited_rights: inherited_rights.bits(),
    };
    cx.memory.write(out, stat)
}

/// The rights to report for a descriptor, and for what is opened through it. C libraries work out a
/// file's access mode from these.
fn rights(descriptor: &Descriptor) -> (Rights, Rights) {
    let rights = match descriptor {
        Descriptor::Stream(stream) if stream.direction() == Direction::Read => Rights::FD_READ,
        Descriptor::Stream(_) => Rights::FD_WRITE,
        Descriptor::File(file) => file.rights,
        Descriptor::Directory(Directory { granted_as: Some(_), .. }) => {
            let inherited = !(Rights::PATH_FILESTAT_SET_SIZE | Rights::SOCK_SHUTDOWN | Rights::SOCK_ACCEPT);
            let of_files = Rights::FD_DATASYNC
                | Rights::FD_READ
                | Rights::FD_SEEK
                | Rights::FD_FDSTAT_SET_FLAGS
                | Rights::FD_SYNC
                | Rights::FD_TELL
                | Rights::FD_WRITE
                | Rights::FD_ADVISE
                | Rights::FD_ALLOCATE
                | Rights::FD_FILESTAT_SET_SIZE
                | Rights::POLL_FD_READWRITE;
            return (inherited - of_files, inherited);
        }
        _ => {
            !(Rights::FD_SEEK
                | Rights::FD_WRITE
                | Rights::FD_FILESTAT_SET_SIZE
                | Rights::PATH_FILESTAT_SET_SIZE)
        }
    };
    (rights, rights)
}

/// `NONBLOCK` is only remembered: every transfer blocks.
pub fn fd_fdstat_set_flags(cx: &mut Context, fd: Fd, flags: FdFlags) -> Result {
    let Descriptor::File(file) = cx.descriptors.get_mut(fd)? else { return Err(Errno::BADF.into()) };
    if flags.intersects(FdFlags::SYNCHRONIZED) {
        return Err(Errno::INVAL.into());
    }
    fs::fcntl_setfl(
        &file.fd,
        if flags.contains(FdFlags::APPEND) { OFlags::APPEND } else { OFlags::empty() },
    )?;
    file.flags = flags;
    Ok(())
}

pub fn fd_fdstat_set_rights(cx: &mut Context, fd: Fd, _rights: Rights, _inherited: Rights) -> Result {
    cx.descriptors.file_or_directory(fd)?;
    Err(Errno::NOTSUP.into())
}

/// The record is a tag, which is zero for a directory, and the length of the name.
pub fn fd_prestat_get(cx: &mut Context, fd: Fd, out: Ptr<[u32; 2]>) -> Result {
    let name = granted_name(cx.descriptors.get(fd)?).ok_or(Errno::BADF)?;
    cx.memory.write(out, [0, name.len() as u32])
}

pub fn fd_prestat_dir_name(cx: &mut Context, fd: Fd, buffer: Array<u8>) -> Result {
    let name = granted_name(cx.descriptors.get(fd)?).ok_or(Errno::NOTDIR)?;
    cx.memory.slice_mut(buffer)?.get_mut(..name.len()).ok_or(Errno::NAMETOOLONG)?.copy_from_slice(name);
    Ok(())
}

fn granted_name(descriptor: &Descriptor) -> Option<&'static [u8]> {
    match descriptor {
        Descriptor::Directory(directory) => directory.granted_as,
        _ => None,
    }
}
