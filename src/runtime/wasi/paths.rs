//! The calls that open, create, move and remove what is in a directory.

use core::mem::MaybeUninit;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::beneath::{Entry, Path};
use super::context::Context;
use super::descriptors::{Descriptor, Fd, File};
use super::error::Result;
use super::guest::{Array, Ptr};
use super::types::{FdFlags, LookupFlags, OpenFlags, Rights};

/// The size of the longest path that Linux takes, with its NUL.
const PATH_MAX: usize = 4096;

#[expect(clippy::too_many_arguments, reason = "WASI fixes the signature")]
pub fn path_open(
    cx: &mut Context,
    start: Fd,
    lookup: LookupFlags,
    path: Array<u8>,
    how: OpenFlags,
    requested: Rights,
    _inherited: Rights,
    flags: FdFlags,
    fd_out: Ptr<Fd>,
) -> Result {
    let path = Path::read(&cx.memory, path)?;
    if let Descriptor::File(_) = cx.descriptors.get(start)? {
        return Err(Errno::NOTDIR.into());
    }
    let start = cx.descriptors.directory(start)?;
    if flags.intersects(FdFlags::SYNCHRONIZED) {
        return Err(Errno::NOTSUP.into());
    }
    if how.contains(OpenFlags::DIRECTORY) && how.intersects(!OpenFlags::DIRECTORY) {
        return Err(Errno::INVAL.into());
    }

    let reads = requested.contains(Rights::FD_READ) || !requested.contains(Rights::FD_WRITE);
    let writes = requested.contains(Rights::FD_WRITE) || how.intersects(OpenFlags::CREAT | OpenFlags::TRUNC);
    let (mut native, rights) = match (reads, writes) {
        (true, true) => (OFlags::RDWR, Rights::all()),
        (false, true) => (OFlags::WRONLY, !(Rights::FD_READ | Rights::FD_READDIR)),
        (_, false) => (OFlags::RDONLY, !Rights::FD_WRITE),
    };
    native.set(OFlags::CREATE, how.contains(OpenFlags::CREAT));
    native.set(OFlags::EXCL, how.contains(OpenFlags::CREAT | OpenFlags::EXCL));
    native.set(OFlags::TRUNC, how.contains(OpenFlags::TRUNC));
    native.set(OFlags::DIRECTORY, how.contains(OpenFlags::DIRECTORY));
    native.set(OFlags::APPEND, flags.contains(FdFlags::APPEND));

    let fd = path.open(start, lookup, native | OFlags::NOCTTY)?;
    let descriptor = match FileType::from_raw_mode(fs::fstat(&fd)?.st_mode) {
        FileType::Directory => Descriptor::directory(fd, None),
        file_type => Descriptor::File(File { fd, file_type, rights, flags }),
    };
    cx.memory.write(fd_out, cx.descriptors.insert(descriptor)?)
}

pub fn path_create_directory(cx: &mut Context, start: Fd, path: Array<u8>) -> Result {
    let (entry, _) = trimmed_entry(cx, start, path)?;
    Ok(fs::mkdirat(entry.directory(), entry.name(), Mode::from_raw_mode(0o777))?)
}

/// As in wasmtime, `name/` means `name/.`, which cannot be removed.
pub fn path_remove_directory(cx: &mut Context, start: Fd, path: Array<u8>) -> Result {
    let entry = entry(cx, start, path)?;
    Ok(fs::unlinkat(entry.directory(), entry.name(), AtFlags::REMOVEDIR)?)
}

pub fn path_unlink_file(cx: &mut Context, start: Fd, path: Array<u8>) -> Result {
    let entry = entry(cx, start, path)?;
    Ok(fs::unlinkat(entry.directory(), entry.name(), AtFlags::empty())?)
}

pub fn path_rename(cx: &mut Context, old_start: Fd, old: Array<u8>, new_start: Fd, new: Array<u8>) -> Result {
    let (old, old_had_slash) = trimmed_entry(cx, old_start, old)?;
    let (new, new_had_slash) = trimmed_entry(cx, new_start, new)?;
    if old_had_slash || new_had_slash {
        let mode = fs::statat(old.directory(), old.name(), AtFlags::SYMLINK_NOFOLLOW)?.st_mode;
        if !FileType::from_raw_mode(mode).is_dir() {
            return Err(Errno::NOTDIR.into());
        }
    }
    Ok(fs::renameat(old.directory(), old.name(), new.directory(), new.name())?)
}

pub fn path_link(
    cx: &mut Context,
    old_start: Fd,
    lookup: LookupFlags,
    old: Array<u8>,
    new_start: Fd,
    new: Array<u8>,
) -> Result {
    let (old, new) = (entry(cx, old_start, old)?, entry(cx, new_start, new)?);
    if lookup.contains(LookupFlags::SYMLINK_FOLLOW) {
        return Err(Errno::INVAL.into());
    }
    Ok(fs::linkat(old.directory(), old.name(), new.directory(), new.name(), AtFlags::empty())?)
}

pub fn path_symlink(cx: &mut Context, contents: Array<u8>, start: Fd, path: Array<u8>) -> Result {
    let entry = entry(cx, start, path)?;
    let contents = Path::read(&cx.memory, contents)?.link_contents()?;
    Ok(fs::symlinkat(contents, entry.directory(), entry.name())?)
}

/// Contents that do not fit are cut short.
pub fn path_readlink(
    cx: &mut Context,
    start: Fd,
    path: Array<u8>,
    buffer: Array<u8>,
    len_out: Ptr<u32>,
) -> Result {
    let mut space = [MaybeUninit::uninit(); PATH_MAX];
    let (contents, _) = {
        let entry = entry(cx, start, path)?;
        fs::readlinkat_raw(entry.directory(), entry.name(), &mut space)?
    };
    // An absolute path would tell the module about the file system outside.
    if contents.starts_with(b"/") {
        return Err(Errno::PERM.into());
    }
    let buffer = cx.memory.slice_mut(buffer)?;
    let len = contents.len().min(buffer.len());
    buffer[..len].copy_from_slice(&contents[..len]);
    cx.memory.write(len_out, len as u32)
}

fn entry<'a>(cx: &'a Context, start: Fd, path: Array<u8>) -> Result<Entry<'a>> {
    let start = cx.descriptors.directory(start)?;
    Path::read(&cx.memory, path)?.entry(start)
}

/// The entry for a call to which `name/` means `name`, and whether the path ended in a slash.
fn trimmed_entry<'a>(cx: &'a Context, start: Fd, path: Array<u8>) -> Result<(Entry<'a>, bool)> {
    let start = cx.descriptors.directory(start)?;
    let (path, had_slash) = Path::read(&cx.memory, path)?.trim_slashes();
    Ok((path.entry(start)?, had_slash))
}
