//! What input and output streams have in common. Neither kind has a buffer: each call is a call of the kernel.

use core::cell::Cell;

use rustix::fd::{AsFd, BorrowedFd};
use rustix::io::Errno;

use super::host::Host;
use super::objects::{Objects, Stored};
use super::state::{ByteStream, Cause, Endpoint};
use crate::runtime::preview2::types::StreamError;
use crate::runtime::preview2::wit::Borrow;
use crate::runtime::wasi::descriptor::Descriptor;
use crate::runtime::wasi::descriptors::Descriptors;
use crate::runtime::wasi::error::{Error, Result};
use crate::runtime::wasi::streams::Direction;

/// The most bytes that one read returns, and that one write is invited to have. They pass through the exchange
/// memory, which is best kept in the processor's cache.
pub const MAX_LEN: u64 = 256 << 10;

/// Stands for the end of input, as well as for output that nobody reads.
pub const CLOSED: Errno = Errno::PIPE;

pub type StreamResult<T = ()> = Result<Result<T, StreamError>>;

impl ByteStream {
    pub fn new(endpoint: Endpoint) -> ByteStream {
        ByteStream { endpoint, offset: Cell::new(0), has_failed: Cell::new(false) }
    }

    pub fn advance(&self, count: usize) {
        self.offset.set(self.offset.get() + count as u64);
    }

    pub fn ensure_open(&self, objects: &Objects, direction: Direction) -> Result {
        let mut is_open = !self.has_failed.get();
        if let Endpoint::Socket(socket) = self.endpoint {
            let tcp = objects.get(socket)?;
            is_open &= if direction == Direction::Read { tcp.may_receive.get() } else { tcp.may_send.get() };
        }
        if is_open { Ok(()) } else { Err(CLOSED.into()) }
    }

    /// The file that it reads or writes, if it was opened by path.
    pub fn file<'a>(&self, objects: &Objects, descriptors: &'a Descriptors) -> Result<&'a Descriptor> {
        match self.endpoint {
            Endpoint::Positioned(file) | Endpoint::Appended(file) | Endpoint::Sequential(file) => {
                Ok(descriptors.get(objects.get(file)?.fd)?)
            }
            Endpoint::Standard(_) | Endpoint::Socket(_) => Err(Errno::BADF.into()),
        }
    }

    /// The kernel's descriptor. An embedded file has none.
    pub fn fd<'a>(&self, objects: &'a Objects, descriptors: &'a Descriptors) -> Result<BorrowedFd<'a>> {
        match self.endpoint {
            Endpoint::Standard(stream) => Ok(stream.fd()),
            Endpoint::Socket(socket) => Ok(objects.get(socket)?.socket.fd.as_fd()),
            _ => Ok(self.file(objects, descriptors)?.fd()?),
        }
    }
}

/// Tells the component how an operation on `stream` has ended.
pub fn report<R: Stored<State = ByteStream>, T>(
    host: &mut Host,
    stream: Borrow<R>,
    outcome: Result<T>,
) -> StreamResult<T> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(Error::Errno(CLOSED)) => Ok(Err(StreamError::Closed)),
        Err(Error::Errno(errno)) => {
            let stream = host.objects.get(stream)?;
            stream.has_failed.set(true);
            let cause = Cause { errno, is_of_socket: matches!(stream.endpoint, Endpoint::Socket(_)) };
            Ok(Err(StreamError::LastOperationFailed(host.objects.insert(cause)?)))
        }
        Err(stop) => Err(stop),
    }
}
