//! The calls that open, create, move and remove what is in a directory.

use core::mem::MaybeUninit;

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::beneath::{Entry, PATH_MAX, Path};
use super::context::Context;
use super::descriptors::{Descriptor, Fd, File};
use super::error::Result;
use super::guest::{Input, Out, Output};
use super::types::{FdFlags, LookupFlags, OpenFlags, Rights, file_type};

#[expect(clippy::too_many_arguments, reason = "WASI fixes the signature")]
pub fn path_open(
    cx: &mut Context,
    start: Fd,
    lookup: LookupFlags,
    path: Input,
    how: OpenFlags,
    requested: Rights,
    _inherited: Rights,
    flags: FdFlags,
    fd_out: Out<Fd>,
) -> Result {
    let start = cx.descriptors.directory(start)?;
    let path = Path::read(&cx.memory, path)?;
    // Linux refuses this since 6.4. Before that, it could create a file and then fail.
    if how.contains(OpenFlags::CREAT | OpenFlags::DIRECTORY) {
        return Err(Errno::INVAL.into());
    }

    let access = access(requested, how);
    let mut native = access.open_flags() | lookup.open_flags() | how.open_flags() | flags.open_flags();
    // An exclusive creation never follows a final link.
    if native.contains(OFlags::EXCL) {
        native |= OFlags::NOFOLLOW;
    }
    let fd = path.open(start, native | OFlags::NOCTTY)?;
    let descriptor = if file_type(&fs::fstat(&fd)?).is_dir() {
        Descriptor::directory(fd, flags, None)
    } else {
        Descriptor::File(File { fd, access, flags })
    };
    cx.memory.write(fd_out, cx.descriptors.insert(descriptor)?)
}

/// The rights to read and write that a file is opened with. Linux has no mode with neither, so a module
/// that asks for neither gets what it is likely to want.
fn access(requested: Rights, how: OpenFlags) -> Rights {
    let both = Rights::FD_READ | Rights::FD_WRITE;
    if requested.intersects(both) {
        requested & both
    } else if how.intersects(OpenFlags::CREAT | OpenFlags::TRUNC) {
        both
    } else {
        Rights::FD_READ
    }
}

pub fn path_create_directory(cx: &mut Context, start: Fd, path: Input) -> Result {
    let entry = entry(cx, start, path)?;
    Ok(fs::mkdirat(entry.directory(), entry.name(), Mode::from_raw_mode(0o777))?)
}

pub fn path_remove_directory(cx: &mut Context, start: Fd, path: Input) -> Result {
    let entry = entry(cx, start, path)?;
    // The entry has `.` for such a path, which would get another error.
    if Path::read(&cx.memory, path)?.ends_in_dot_dot() {
        return Err(Errno::NOTEMPTY.into());
    }
    Ok(fs::unlinkat(entry.directory(), entry.name(), AtFlags::REMOVEDIR)?)
}

pub fn path_unlink_file(cx: &mut Context, start: Fd, path: Input) -> Result {
    let entry = entry(cx, start, path)?;
    Ok(fs::unlinkat(entry.directory(), entry.name(), AtFlags::empty())?)
}

pub fn path_rename(cx: &mut Context, old_start: Fd, old: Input, new_start: Fd, new: Input) -> Result {
    let old = entry(cx, old_start, old)?;
    let new = entry(cx, new_start, new)?;
    Ok(fs::renameat(old.directory(), old.name(), new.directory(), new.name())?)
}

pub fn path_link(
    cx: &mut Context,
    old_start: Fd,
    lookup: LookupFlags,
    old: Input,
    new_start: Fd,
    new: Input,
) -> Result {
    let old = target(cx, old_start, lookup, old)?;
    let new = entry(cx, new_start, new)?;
    Ok(fs::linkat(old.directory(), old.name(), new.directory(), new.name(), AtFlags::empty())?)
}

pub fn path_symlink(cx: &mut Context, contents: Input, start: Fd, path: Input) -> Result {
    let contents = Path::read(&cx.memory, contents)?.link_contents()?;
    let entry = entry(cx, start, path)?;
    Ok(fs::symlinkat(contents.as_c_str(), entry.directory(), entry.name())?)
}

/// Contents that do not fit are cut short.
pub fn path_readlink(cx: &mut Context, start: Fd, path: Input, buffer: Output, len_out: Out<u32>) -> Result {
    let mut space = [MaybeUninit::uninit(); PATH_MAX];
    let (contents, _) = {
        let link = target(cx, start, LookupFlags::empty(), path)?;
        fs::readlinkat_raw(link.directory(), link.name(), &mut space[..])?
    };
    // An absolute path would tell the module about the file system outside.
    if contents.starts_with(b"/") {
        return Err(Errno::PERM.into());
    }
    let buffer = cx.memory.slice_mut(buffer)?;
    if buffer.is_empty() {
        return Err(Errno::INVAL.into());
    }
    let len = contents.len().min(buffer.len());
    buffer[..len].copy_from_slice(&contents[..len]);
    cx.memory.write(len_out, len as u32)
}

fn entry<'a>(cx: &'a Context, start: Fd, path: Input) -> Result<Entry<'a>> {
    let start = cx.descriptors.directory(start)?;
    Ok(Path::read(&cx.memory, path)?.entry(start)?)
}

fn target<'a>(cx: &'a Context, start: Fd, lookup: LookupFlags, path: Input) -> Result<Entry<'a>> {
    let start = cx.descriptors.directory(start)?;
    Ok(Path::read(&cx.memory, path)?.target(start, lookup)?)
}
