//! Input streams. The end of input is reported as `closed`, but is not remembered: a file may grow, and a terminal
//! has more to give after Ctrl-D.

use rustix::io::{self, Errno};

use super::host::Host;
use super::state::{Endpoint, Event};
use super::stream::{CLOSED, MAX_LEN, StreamResult, report};
use crate::runtime::preview2::wit::{Borrow, List, Own};
use crate::runtime::preview2::{InputStream, Pollable};
use crate::runtime::wasi::descriptor::Descriptor;
use crate::runtime::wasi::error::Result;
use crate::runtime::wasi::streams::Direction;
use crate::runtime::wasi::transfer::{Blocking, Channel};

type This = Borrow<InputStream>;

pub fn read(host: &mut Host, this: This, len: u64) -> StreamResult<List<u8>> {
    take(host, this, len, Blocking::Never)
}

pub fn blocking_read(host: &mut Host, this: This, len: u64) -> StreamResult<List<u8>> {
    take(host, this, len, Blocking::Always)
}

pub fn skip(host: &mut Host, this: This, len: u64) -> StreamResult<u64> {
    Ok(read(host, this, len)?.map(|bytes| bytes.len.into()))
}

pub fn blocking_skip(host: &mut Host, this: This, len: u64) -> StreamResult<u64> {
    Ok(blocking_read(host, this, len)?.map(|bytes| bytes.len.into()))
}

pub fn subscribe(host: &mut Host, this: This) -> Result<Own<Pollable>> {
    Ok(host.objects.insert_child(this, Event::Input(this))?)
}

/// Reads up to `len` bytes.
pub fn take(host: &mut Host, this: This, len: u64, blocking: Blocking) -> StreamResult<List<u8>> {
    let buffer = host.new_list(len.min(MAX_LEN))?;
    let outcome = fill(host, this, buffer, blocking).and_then(|count| host.shorten(buffer, count));
    report(host, this, outcome)
}

fn fill(host: &mut Host, this: This, buffer: List<u8>, blocking: Blocking) -> Result<usize> {
    let (objects, descriptors) = (&*host.objects, &host.cx.descriptors);
    let stream = objects.get(this)?;
    stream.ensure_open(objects, Direction::Read)?;
    let buffer = host.cx.memory.bytes_mut(buffer.output())?;
    if buffer.is_empty() {
        return Ok(0);
    }

    let outcome = if let Endpoint::Positioned(_) = stream.endpoint {
        read_at(stream.file(objects, descriptors)?, buffer, stream.offset.get())
    } else {
        let channel = Channel { fd: stream.fd(objects, descriptors)?, direction: Direction::Read, blocking };
        channel.attempt(1, &mut || io::read(channel.fd, &mut *buffer))
    };
    match outcome {
        Ok(0) => Err(CLOSED.into()),
        Ok(count) => {
            stream.advance(count);
            Ok(count)
        }
        Err(Errno::AGAIN) => Ok(0),
        Err(errno) => Err(errno.into()),
    }
}

pub fn read_at(file: &Descriptor, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    let Some(open) = file.embedded() else {
        return io::pread(Channel::new(file, Direction::Read)?.fd, buffer, offset);
    };
    let rest = open.bytes_from(offset)?;
    let count = rest.len().min(buffer.len());
    buffer[..count].copy_from_slice(&rest[..count]);
    Ok(count)
}
