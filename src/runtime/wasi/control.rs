//! The calls that ask about a descriptor itself, or change it.

use rustix::fd::{AsFd, BorrowedFd};
use rustix::fs::{self, FileType};
use rustix::io::Errno;
use rustix::termios;

use super::context::Context;
use super::descriptor::{Descriptor, Fd};
use super::error::Result;
use super::guest::{Out, Output, Plain};
use super::scope::HAS_PATHS;
use super::types::{FdFlags, Rights, file_type_number, type_of};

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

impl FdStat {
    fn new(file_type: FileType, flags: FdFlags, rights: Rights, inherited_rights: Rights) -> FdStat {
        FdStat {
            file_type: file_type_number(file_type).into(),
            flags: flags.bits() as u16,
            padding: 0,
            rights: rights.bits(),
            inherited_rights: inherited_rights.bits(),
        }
    }

    /// C libraries ask for no more rights than a directory passes on, so every one passes on all.
    fn of_directory(flags: FdFlags) -> FdStat {
        let inherited = Rights::OF_DIRECTORIES | Rights::OF_FILES | Rights::FD_READ | Rights::FD_WRITE;
        FdStat::new(FileType::Directory, flags, Rights::OF_DIRECTORIES, inherited)
    }

    /// C libraries take a character device without the rights to seek and tell for a terminal.
    fn of_file(fd: BorrowedFd, flags: FdFlags, access: Rights) -> Result<FdStat> {
        let file_type = type_of(fd)?;
        let can_seek = match file_type {
            FileType::Fifo | FileType::Socket => false,
            FileType::CharacterDevice => !termios::isatty(fd),
            _ => true,
        };
        let mut rights = Rights::OF_FILES | access;
        rights.set(Rights::FD_SEEK | Rights::FD_TELL, can_seek);
        Ok(FdStat::new(file_type, flags, rights, Rights::empty()))
    }
}

pub fn fd_close(cx: &mut Context, fd: Fd) -> Result {
    Ok(cx.descriptors.close(fd)?)
}

pub fn fd_renumber(cx: &mut Context, from: Fd, to: Fd) -> Result {
    Ok(cx.descriptors.renumber(from, to)?)
}

pub fn fd_fdstat_get(cx: &mut Context, fd: Fd, out: Out<FdStat>) -> Result {
    let descriptor = cx.descriptors.get(fd)?;
    let flags = match descriptor.flags() {
        Some(flags) => *flags.lock(),
        None => FdFlags::empty(),
    };
    let stat = match descriptor {
        Descriptor::Stream(open) => {
            let access = open.stream.direction().right();
            FdStat::of_file(open.fd(), open.flags()?, access)?
        }
        #[cfg(not(stub))]
        Descriptor::Pipe(pipe) => {
            let rights = (Rights::OF_FILES - Rights::FD_SEEK - Rights::FD_TELL) | pipe.direction.right();
            FdStat::new(FileType::Fifo, flags, rights, Rights::empty())
        }
        Descriptor::File(file) => FdStat::of_file(file.fd.as_fd(), flags, file.access)?,
        Descriptor::Embedded(open) if HAS_PATHS && open.node.is_file() => {
            FdStat::new(FileType::RegularFile, flags, Rights::OF_FILES | Rights::FD_READ, Rights::empty())
        }
        Descriptor::Directory(_) | Descriptor::Embedded(_) | Descriptor::Ungranted => {
            FdStat::of_directory(flags)
        }
    };
    cx.memory.write(out, stat)
}

/// As on Linux, the flags for synchronized I/O stay as they were when the file was opened.
pub fn fd_fdstat_set_flags(cx: &mut Context, fd: Fd, flags: FdFlags) -> Result {
    let changeable = flags - FdFlags::SYNCHRONIZED;
    let descriptor = cx.descriptors.get(fd)?;
    if let Descriptor::Stream(open) = descriptor {
        return Ok(open.set_flags(changeable)?);
    }
    let mut current = descriptor.flags().ok_or(Errno::BADF)?.lock();
    if let Descriptor::File(file) = descriptor {
        fs::fcntl_setfl(&file.fd, changeable.open_flags())?;
    }
    *current = (*current & FdFlags::SYNCHRONIZED) | changeable;
    Ok(())
}

pub fn fd_fdstat_set_rights(cx: &mut Context, fd: Fd, _rights: Rights, _inherited: Rights) -> Result {
    cx.descriptors.get(fd)?;
    Err(Errno::NOTSUP.into())
}

/// What the module is told of a grant.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Prestat {
    /// A byte, and three of padding.
    kind: u32,
    name_len: u32,
}

// SAFETY: integers of one size.
unsafe impl Plain for Prestat {}

/// The only kind of grant that WASI has.
const DIRECTORY: u32 = 0;

pub fn fd_prestat_get(cx: &mut Context, fd: Fd, out: Out<Prestat>) -> Result {
    let name = granted_name(cx.descriptors.get(fd)?).ok_or(Errno::BADF)?;
    cx.memory.write(out, Prestat { kind: DIRECTORY, name_len: name.len() as u32 })
}

pub fn fd_prestat_dir_name(cx: &mut Context, fd: Fd, buffer: Output) -> Result {
    let name = granted_name(cx.descriptors.get(fd)?).ok_or(Errno::NOTDIR)?;
    let mut room = cx.memory.room(buffer)?;
    if room.len() < name.len() {
        return Err(Errno::NAMETOOLONG.into());
    }
    room.put(name);
    Ok(())
}

pub fn granted_name(descriptor: &Descriptor) -> Option<&'static [u8]> {
    match descriptor {
        Descriptor::Directory(directory) => directory.granted_as,
        Descriptor::Embedded(open) if open.is_granted => Some(b"/"),
        Descriptor::Ungranted => Some(b"/"),
        _ => None,
    }
}
