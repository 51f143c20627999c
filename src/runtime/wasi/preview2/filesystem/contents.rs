//! Reading, writing and storing what is in a file.

use core::cell::Cell;

use rustix::io::{self, Errno};

use super::super::host::Host;
use super::super::input::read_at;
use super::super::objects::Stored;
use super::super::state::{ByteStream, Endpoint, Listing};
use super::super::stream::MAX_LEN;
use super::attributes::{get_flags, get_type};
use super::handle::{This, descriptor, fd};
use crate::runtime::preview2::types::{Advice, DescriptorType};
use crate::runtime::preview2::wit::{List, Own};
use crate::runtime::preview2::{DirectoryEntryStream, InputStream, OutputStream};
use crate::runtime::wasi::arguments::Argument;
use crate::runtime::wasi::error::Result;
use crate::runtime::wasi::files;
use crate::runtime::wasi::streams::Direction;
use crate::runtime::wasi::transfer::Channel;

pub fn read_via_stream(host: &mut Host, this: This, offset: u64) -> Result<Own<InputStream>> {
    open_stream(host, this, Direction::Read, Endpoint::Positioned(this), offset)
}

pub fn write_via_stream(host: &mut Host, this: This, offset: u64) -> Result<Own<OutputStream>> {
    open_stream(host, this, Direction::Write, Endpoint::Positioned(this), offset)
}

pub fn append_via_stream(host: &mut Host, this: This) -> Result<Own<OutputStream>> {
    open_stream(host, this, Direction::Write, Endpoint::Appended(this), 0)
}

fn open_stream<R: Stored<State = ByteStream>>(
    host: &mut Host,
    this: This,
    direction: Direction,
    endpoint: Endpoint,
    offset: u64,
) -> Result<Own<R>> {
    let flags = get_flags(host, this)?;
    if !(if direction == Direction::Read { flags.read } else { flags.write }) {
        return Err(Errno::BADF.into());
    }
    let endpoint = if is_sequential(host, this)? { Endpoint::Sequential(this) } else { endpoint };
    Ok(host
        .objects
        .insert_child(this, ByteStream { offset: Cell::new(offset), ..ByteStream::new(endpoint) })?)
}

/// Libraries open a new stream at each seek, so the answer is kept.
fn is_sequential(host: &mut Host, this: This) -> Result<bool> {
    if let Some(known) = host.objects.get(this)?.is_sequential.get() {
        return Ok(known);
    }
    let is_sequential = match get_type(host, this)? {
        DescriptorType::Directory => return Err(Errno::ISDIR.into()),
        DescriptorType::RegularFile | DescriptorType::BlockDevice => false,
        _ => true,
    };
    host.objects.get(this)?.is_sequential.set(Some(is_sequential));
    Ok(is_sequential)
}

/// The flag says that the end of the file has been reached.
pub fn read(host: &mut Host, this: This, len: u64, offset: u64) -> Result<(List<u8>, bool)> {
    let buffer = host.new_list(len.min(MAX_LEN))?;
    let file = host.cx.descriptors.get(fd(host, this)?)?;
    let count = read_at(file, host.cx.memory.bytes_mut(buffer.output())?, offset)?;
    Ok((host.shorten(buffer, count)?, count == 0 && len > 0))
}

pub fn write(host: &mut Host, this: This, bytes: List<u8>, offset: u64) -> Result<u64> {
    let channel = Channel::new(descriptor(host, this)?, Direction::Write)?;
    Ok(io::pwrite(channel.fd, host.cx.memory.bytes(bytes.input())?, offset)? as u64)
}

pub fn read_directory(host: &mut Host, this: This) -> Result<Own<DirectoryEntryStream>> {
    if get_type(host, this)? != DescriptorType::Directory {
        return Err(Errno::NOTDIR.into());
    }
    let listing = Listing::of(fd(host, this)?);
    Ok(host.objects.insert_child(this, listing)?)
}

pub fn advise(host: &mut Host, this: This, offset: u64, len: u64, advice: Advice) -> Result {
    // The two versions number the kinds of advice alike.
    let (fd, advice) = (fd(host, this)?, Argument::decode(advice as u32)?);
    files::fd_advise(&mut host.cx, fd, offset, len, advice)
}

pub fn sync(host: &mut Host, this: This) -> Result {
    files::fd_sync(&mut host.cx, host.objects.get(this)?.fd)
}

pub fn sync_data(host: &mut Host, this: This) -> Result {
    files::fd_datasync(&mut host.cx, host.objects.get(this)?.fd)
}

pub fn set_size(host: &mut Host, this: This, size: u64) -> Result {
    files::fd_filestat_set_size(&mut host.cx, host.objects.get(this)?.fd, size)
}
