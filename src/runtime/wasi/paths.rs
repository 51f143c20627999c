//! The calls that open, create, move and remove what is in a directory.

use core::mem::MaybeUninit;

use rustix::fd::AsFd;
use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::beneath::{PATH_MAX, Path};
use super::context::Context;
use super::descriptor::{Descriptor, Directory, Fd, File};
use super::embedded::{Node, OpenNode};
use super::error::Result;
use super::guest::{Input, Out, Output};
use super::host_path::{HostPath, Target};
use super::lexical::is_absolute;
use super::route::{self, Place};
use super::types::{FdFlags, LookupFlags, OpenFlags, Rights, type_of};
use crate::runtime::lock::Lock;

#[expect(clippy::too_many_arguments, reason = "WASI fixes the signature")]
pub fn path_open(
    cx: &mut Context,
    start: Fd,
    lookup: LookupFlags,
    path: Input,
    how: OpenFlags,
    requested: Rights,
    inherited: Rights,
    flags: FdFlags,
    fd_out: Out<Fd>,
) -> Result {
    let descriptor = open(cx, start, lookup, path, how, requested, inherited, flags)?;
    cx.memory.write(fd_out, cx.descriptors.insert(descriptor)?)
}

#[expect(clippy::too_many_arguments, reason = "they are those of `path_open`")]
pub fn open(
    cx: &Context,
    start: Fd,
    lookup: LookupFlags,
    path: Input,
    how: OpenFlags,
    requested: Rights,
    inherited: Rights,
    flags: FdFlags,
) -> Result<Descriptor> {
    let access = access(requested, how);
    let place = if access.contains(Rights::FD_WRITE) || how.intersects(OpenFlags::CREAT | OpenFlags::TRUNC) {
        Place::Host(route::to_change(cx, start, path)?)
    } else {
        route::to_read(cx, start, path)?
    };
    // Linux refuses this since 6.4. Before that, it could create a file and then fail.
    if how.contains(OpenFlags::CREAT | OpenFlags::DIRECTORY) {
        return Err(Errno::INVAL.into());
    }

    match place {
        Place::Embedded(node) => open_embedded(node, how, flags),
        Place::Host(host) => {
            // Zig opens every file without asking to follow a link, so it could not open `/dev/stdin`. Other
            // libraries say what they mean, and unlike Zig they ask for rights to inherit.
            let must_follow =
                !host.scope.is_confined() && inherited.is_empty() && !how.contains(OpenFlags::DIRECTORY);
            let lookup = if must_follow { LookupFlags::SYMLINK_FOLLOW } else { lookup };
            open_host(&host, lookup, how, access, flags)
        }
    }
}

fn open_embedded(node: Node, how: OpenFlags, flags: FdFlags) -> Result<Descriptor> {
    if how.contains(OpenFlags::DIRECTORY) && node.is_file() {
        return Err(Errno::NOTDIR.into());
    }
    Ok(Descriptor::Embedded(OpenNode::new(node, flags)))
}

fn open_host(
    host: &HostPath,
    lookup: LookupFlags,
    how: OpenFlags,
    access: Rights,
    flags: FdFlags,
) -> Result<Descriptor> {
    let mut native = access.open_flags() | lookup.open_flags() | how.open_flags() | flags.open_flags();
    // An exclusive creation never follows a final link.
    if native.contains(OFlags::EXCL) {
        native |= OFlags::NOFOLLOW;
    }
    let fd = host.open(native | OFlags::NOCTTY)?;
    if type_of(fd.as_fd())?.is_dir() {
        return Ok(Descriptor::Directory(Directory::new(fd, flags, host.scope.inherited(), host.overlay)));
    }
    Ok(Descriptor::File(File { fd, access, flags: Lock::new(flags), read_only: host.scope.read_only }))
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
    let entry = route::to_make_directory(cx, start, path)?.entry()?;
    Ok(fs::mkdirat(entry.directory(), entry.name(), Mode::from_raw_mode(0o777))?)
}

pub fn path_remove_directory(cx: &mut Context, start: Fd, path: Input) -> Result {
    let host = route::to_change(cx, start, path)?;
    let entry = host.entry()?;
    // The entry may have `.` for such a path, which would get another error.
    if host.path.ends_in_dot_dot() {
        return Err(Errno::NOTEMPTY.into());
    }
    Ok(fs::unlinkat(entry.directory(), entry.name(), AtFlags::REMOVEDIR)?)
}

pub fn path_unlink_file(cx: &mut Context, start: Fd, path: Input) -> Result {
    let entry = route::to_change(cx, start, path)?.entry()?;
    Ok(fs::unlinkat(entry.directory(), entry.name(), AtFlags::empty())?)
}

pub fn path_rename(cx: &mut Context, old_start: Fd, old: Input, new_start: Fd, new: Input) -> Result {
    let old = route::to_change(cx, old_start, old)?.entry()?;
    let new = route::to_change(cx, new_start, new)?.entry()?;
    Ok(fs::renameat(old.directory(), old.name(), new.directory(), new.name())?)
}

/// The old file counts as changed, since it could be written through its new name.
pub fn path_link(
    cx: &mut Context,
    old_start: Fd,
    lookup: LookupFlags,
    old: Input,
    new_start: Fd,
    new: Input,
) -> Result {
    let Target { entry: old, follow } = route::to_change(cx, old_start, old)?.target(lookup)?;
    let new = route::to_change(cx, new_start, new)?.entry()?;
    let flags = if follow { AtFlags::SYMLINK_FOLLOW } else { AtFlags::empty() };
    Ok(fs::linkat(old.directory(), old.name(), new.directory(), new.name(), flags)?)
}

pub fn path_symlink(cx: &mut Context, contents: Input, start: Fd, path: Input) -> Result {
    let contents = Path::read(&cx.memory, contents)?;
    let host = route::to_change(cx, start, path)?;
    let contents = host.link_contents(contents)?;
    let entry = host.entry()?;
    Ok(fs::symlinkat(contents.as_c_str(), entry.directory(), entry.name())?)
}

/// Contents that do not fit are cut short.
pub fn path_readlink(cx: &mut Context, start: Fd, path: Input, buffer: Output, len_out: Out<u32>) -> Result {
    let mut space = [MaybeUninit::uninit(); PATH_MAX];
    let contents = read_link(cx, start, path, &mut space)?;
    let mut room = cx.memory.room(buffer)?;
    if room.is_empty() {
        return Err(Errno::INVAL.into());
    }
    let len = room.put(contents);
    cx.memory.write(len_out, len as u32)
}

pub fn read_link<'a>(
    cx: &Context,
    start: Fd,
    path: Input,
    space: &'a mut [MaybeUninit<u8>],
) -> Result<&'a [u8]> {
    // Nothing that is embedded is a link.
    let Place::Host(host) = route::to_read(cx, start, path)? else { return Err(Errno::INVAL.into()) };
    let (contents, _) = {
        let link = host.target(LookupFlags::empty())?.entry;
        fs::readlinkat_raw(link.directory(), link.name(), space)?
    };
    // An absolute path would tell the module about the file system outside.
    if host.scope.is_confined() && is_absolute(contents) {
        return Err(Errno::PERM.into());
    }
    Ok(contents)
}
