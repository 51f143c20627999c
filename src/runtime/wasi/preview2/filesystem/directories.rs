//! The grants, and the calls that open, create, move and remove what is in a directory.

use core::cell::Cell;
use core::mem::MaybeUninit;

use rustix::io::Errno;

use super::super::host::Host;
use super::super::state::File;
use super::attributes::get_flags;
use super::handle::{This, fd};
use crate::runtime::preview2::Descriptor;
use crate::runtime::preview2::types::{DescriptorFlags, OpenFlags, PathFlags};
use crate::runtime::preview2::wit::{List, Own, String};
use crate::runtime::wasi::beneath::PATH_MAX;
use crate::runtime::wasi::control::granted_name;
use crate::runtime::wasi::descriptor::Fd;
use crate::runtime::wasi::error::Result;
use crate::runtime::wasi::paths;
use crate::runtime::wasi::streams::Stream;
use crate::runtime::wasi::types::{self, FdFlags, Rights};

/// Start-up numbers the grants after the standard streams, and none is ever closed.
pub fn get_directories(host: &mut Host) -> Result<List<(Own<Descriptor>, String)>> {
    const FIRST: Fd = Stream::ALL.len() as Fd;
    let name = |host: &Host, fd| granted_name(host.cx.descriptors.get(fd).ok()?);
    let count = (FIRST..).take_while(|&fd| name(host, fd).is_some()).count();
    let list = host.new_list(count as u64)?;
    for position in 0..list.len {
        let fd = FIRST + position;
        let directory = host.objects.insert(File { fd, is_granted: true, is_sequential: Cell::new(None) })?;
        let name = host.new_string(name(host, fd).unwrap_or_default())?;
        host.set_element(list, position, (directory, name))?;
    }
    Ok(list)
}

pub fn open_at(
    host: &mut Host,
    this: This,
    lookup: PathFlags,
    path: String,
    how: OpenFlags,
    flags: DescriptorFlags,
) -> Result<Own<Descriptor>> {
    if flags.mutate_directory && !get_flags(host, this)?.mutate_directory {
        return Err(Errno::ROFS.into());
    }
    let mut open = types::OpenFlags::empty();
    open.set(types::OpenFlags::CREAT, how.create);
    open.set(types::OpenFlags::DIRECTORY, how.directory);
    open.set(types::OpenFlags::EXCL, how.exclusive);
    open.set(types::OpenFlags::TRUNC, how.truncate);
    let mut rights = Rights::empty();
    rights.set(Rights::FD_READ, flags.read);
    rights.set(Rights::FD_WRITE, flags.write);
    let mut sync = FdFlags::empty();
    sync.set(FdFlags::SYNC, flags.file_integrity_sync);
    sync.set(FdFlags::DSYNC, flags.data_integrity_sync);
    sync.set(FdFlags::RSYNC, flags.requested_write_sync);

    let opened = paths::open(
        &host.cx,
        fd(host, this)?,
        lookup.into(),
        path.input(),
        open,
        rights,
        Rights::all(),
        sync,
    )?;
    let fd = host.cx.descriptors.insert(opened)?;
    Ok(host.objects.insert(File { fd, is_granted: false, is_sequential: Cell::new(None) })?)
}

pub fn create_directory_at(host: &mut Host, this: This, path: String) -> Result {
    paths::path_create_directory(&mut host.cx, host.objects.get(this)?.fd, path.input())
}

pub fn remove_directory_at(host: &mut Host, this: This, path: String) -> Result {
    paths::path_remove_directory(&mut host.cx, host.objects.get(this)?.fd, path.input())
}

pub fn unlink_file_at(host: &mut Host, this: This, path: String) -> Result {
    paths::path_unlink_file(&mut host.cx, host.objects.get(this)?.fd, path.input())
}

pub fn rename_at(host: &mut Host, this: This, old: String, new_start: This, new: String) -> Result {
    let (old_start, new_start) = (fd(host, this)?, fd(host, new_start)?);
    paths::path_rename(&mut host.cx, old_start, old.input(), new_start, new.input())
}

pub fn link_at(
    host: &mut Host,
    this: This,
    lookup: PathFlags,
    old: String,
    new_start: This,
    new: String,
) -> Result {
    let (old_start, new_start) = (fd(host, this)?, fd(host, new_start)?);
    paths::path_link(&mut host.cx, old_start, lookup.into(), old.input(), new_start, new.input())
}

pub fn symlink_at(host: &mut Host, this: This, contents: String, path: String) -> Result {
    paths::path_symlink(&mut host.cx, contents.input(), host.objects.get(this)?.fd, path.input())
}

pub fn readlink_at(host: &mut Host, this: This, path: String) -> Result<String> {
    let mut space = [MaybeUninit::uninit(); PATH_MAX];
    let contents = paths::read_link(&host.cx, fd(host, this)?, path.input(), &mut space)?;
    host.new_name(contents)
}
