//! Output streams.
//!
//! `check-write` permits only what the kernel is sure to take at once. So a write is whole without blocking, nothing
//! is held back, and there is never anything to flush. A write of more than was permitted blocks until it is whole.

use core::sync::atomic::{AtomicU8, Ordering};

use rustix::event::Timespec;
use rustix::fd::BorrowedFd;
use rustix::fs::{self, SeekFrom};
use rustix::io::{self, Errno, IoSlice, ReadWriteFlags};
use rustix::net::{self, SendFlags, sockopt};

pub use self::{
    flush as blocking_flush, write as blocking_write_and_flush,
    write_zeroes as blocking_write_zeroes_and_flush,
};

use super::host::Host;
use super::input;
use super::state::{Endpoint, Event};
use super::stream::{MAX_LEN, StreamResult, report};
use crate::runtime::preview2::wit::{Borrow, List, Own};
use crate::runtime::preview2::{InputStream, OutputStream, Pollable};
use crate::runtime::wasi::error::Result;
use crate::runtime::wasi::streams::{Direction, Stream};
use crate::runtime::wasi::transfer::{Blocking, Channel, PIPE_BUF};

type This = Borrow<OutputStream>;

pub fn check_write(host: &mut Host, this: This) -> StreamResult<u64> {
    let outcome = permit(host, this, Blocking::Never);
    report(host, this, outcome)
}

pub fn write(host: &mut Host, this: This, contents: List<u8>) -> StreamResult {
    let outcome = write_all(host, this, contents);
    report(host, this, outcome)
}

pub fn flush(host: &mut Host, this: This) -> StreamResult {
    let outcome = host.objects.get(this)?.ensure_open(host.objects, Direction::Write);
    report(host, this, outcome)
}

pub fn subscribe(host: &mut Host, this: This) -> Result<Own<Pollable>> {
    Ok(host.objects.insert_child(this, Event::Output(this))?)
}

pub fn write_zeroes(host: &mut Host, this: This, mut len: u64) -> StreamResult {
    let zeros = host.new_list(len.min(MAX_LEN))?;
    host.cx.memory.bytes_mut(zeros.output())?.fill(0);
    loop {
        let piece = len.min(MAX_LEN);
        let result = write(host, this, List { len: piece as u32, ..zeros })?;
        len -= piece;
        if len == 0 || result.is_err() {
            return Ok(result);
        }
    }
}

pub fn splice(host: &mut Host, this: This, source: Borrow<InputStream>, len: u64) -> StreamResult<u64> {
    pass_on(host, this, source, len, Blocking::Never)
}

pub fn blocking_splice(
    host: &mut Host,
    this: This,
    source: Borrow<InputStream>,
    len: u64,
) -> StreamResult<u64> {
    pass_on(host, this, source, len, Blocking::Always)
}

fn pass_on(
    host: &mut Host,
    this: This,
    source: Borrow<InputStream>,
    len: u64,
    blocking: Blocking,
) -> StreamResult<u64> {
    let permitted = match permit(host, this, blocking) {
        Ok(permitted) => permitted,
        failure => return report(host, this, failure),
    };
    match input::take(host, source, len.min(permitted), blocking)? {
        Ok(bytes) => Ok(write(host, this, bytes)?.map(|()| bytes.len.into())),
        Err(error) => Ok(Err(error)),
    }
}

/// How many bytes can be written without blocking.
fn permit(host: &Host, this: This, blocking: Blocking) -> Result<u64> {
    let stream = host.objects.get(this)?;
    stream.ensure_open(host.objects, Direction::Write)?;
    let fd = stream.fd(host.objects, &host.cx.descriptors)?;
    let channel = Channel { fd, direction: Direction::Write, blocking };
    let once_ready = match stream.endpoint {
        Endpoint::Positioned(_) | Endpoint::Appended(_) => return Ok(MAX_LEN),
        Endpoint::Standard(standard) if is_redirected_to_file(standard, &channel) => return Ok(MAX_LEN),
        Endpoint::Standard(_) | Endpoint::Sequential(_) => PIPE_BUF as u64,
        // A socket is ready when a third of its buffer is free, and up to half of that goes to bookkeeping.
        Endpoint::Socket(_) => MAX_LEN.min(sockopt::socket_send_buffer_size(fd)? as u64 / 6),
    };
    let timeout = if blocking == Blocking::Always { None } else { Some(&Timespec::default()) };
    Ok(if channel.poll(timeout)? { once_ready } else { 0 })
}

/// Some libraries get a new stream for each write, so the answer is kept for the process.
fn is_redirected_to_file(standard: Stream, channel: &Channel) -> bool {
    const UNKNOWN: u8 = 0;
    const YES: u8 = 1;
    const NO: u8 = 2;
    static ANSWERS: [AtomicU8; Stream::ALL.len()] = [const { AtomicU8::new(UNKNOWN) }; _];

    let answer = &ANSWERS[standard as usize];
    if answer.load(Ordering::Relaxed) == UNKNOWN {
        answer.store(if channel.is_regular_file() { YES } else { NO }, Ordering::Relaxed);
    }
    answer.load(Ordering::Relaxed) == YES
}

fn write_all(host: &Host, this: This, contents: List<u8>) -> Result {
    let stream = host.objects.get(this)?;
    stream.ensure_open(host.objects, Direction::Write)?;
    let fd = stream.fd(host.objects, &host.cx.descriptors)?;
    let channel = Channel { fd, direction: Direction::Write, blocking: Blocking::Always };
    let mut rest = host.cx.memory.bytes(contents.input())?;
    while !rest.is_empty() {
        let count = channel.attempt(1, &mut || match stream.endpoint {
            Endpoint::Standard(_) | Endpoint::Sequential(_) => io::write(fd, rest),
            Endpoint::Positioned(_) => io::pwrite(fd, rest, stream.offset.get()),
            Endpoint::Appended(_) => append(fd, rest),
            Endpoint::Socket(_) => net::send(fd, rest, SendFlags::NOSIGNAL),
        })?;
        if count == 0 {
            return Err(Errno::NOSPC.into());
        }
        stream.advance(count);
        rest = &rest[count..];
    }
    Ok(())
}

/// The descriptor may have other streams, so it cannot be put in append mode.
fn append(fd: BorrowedFd, bytes: &[u8]) -> io::Result<usize> {
    match io::pwritev2(fd, &[IoSlice::new(bytes)], 0, ReadWriteFlags::APPEND) {
        // Before Linux 4.16 it takes two steps, between which another process may write.
        Err(Errno::NOSYS | Errno::NOTSUP) => io::pwrite(fd, bytes, fs::seek(fd, SeekFrom::End(0))?),
        outcome => outcome,
    }
}
