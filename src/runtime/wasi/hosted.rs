//! What a host gives an instance in place of a process's arguments, variables and streams.

use core::{ptr, slice};

use linux_raw_sys::general::iovec;
use rustix::io::Errno;

use super::error::Result;
use super::guest::{Gather, Guest, MAX_TRANSFER, Scatter};
use super::streams::{Direction, Stream};
use super::types::FdFlags;
use crate::runtime::lock::Lock;

/// Two lists of strings, in which a NUL ends each. They last as long as the instance does.
#[derive(Clone, Copy)]
pub struct Invocation {
    pub arguments: &'static [u8],
    pub variables: &'static [u8],
}

impl Invocation {
    pub fn arguments(&self) -> impl Iterator<Item = &'static [u8]> + Clone {
        strings(self.arguments)
    }

    pub fn variables(&self) -> impl Iterator<Item = &'static [u8]> + Clone {
        strings(self.variables)
    }
}

fn strings(list: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    list.split_inclusive(|&byte| byte == 0).map(|string| &string[..string.len() - 1])
}

/// The host's end of a [`Pipe`].
#[derive(Clone, Copy)]
pub struct PipeEnd {
    pub context: *const (),
    /// Fills or takes the start of `bytes`, at once, and returns how much that was. It runs no instance.
    pub transfer: unsafe fn(context: *const (), bytes: *mut [u8]) -> usize,
}

/// A standard stream that the kernel knows nothing of. It is always ready.
pub struct Pipe {
    pub(super) direction: Direction,
    pub(super) flags: Lock<FdFlags>,
    /// Without one, there is nothing to read, and what is written is lost.
    end: Option<PipeEnd>,
}

impl Pipe {
    /// # Safety
    /// It must be sound to call `end` for as long as the pipe lasts, on whichever thread has the instance.
    pub unsafe fn new(stream: Stream, end: Option<PipeEnd>) -> Pipe {
        Pipe { direction: stream.direction(), flags: Lock::new(FdFlags::empty()), end }
    }

    pub(super) fn read(&self, memory: &mut Guest, buffers: Scatter) -> Result<usize> {
        if self.direction != Direction::Read {
            return Err(Errno::BADF.into());
        }
        let slices = memory.scatter(buffers)?;
        let Some(end) = self.end else { return Ok(0) };
        // SAFETY: an `IoSliceMut` is an `iovec`.
        Ok(end.transfer_all(unsafe { slice::from_raw_parts(slices.as_ptr().cast(), slices.len()) }))
    }

    pub(super) fn write(&self, memory: &Guest, buffers: Gather) -> Result<usize> {
        if self.direction != Direction::Write {
            return Err(Errno::BADF.into());
        }
        let total = memory.gathered_len(buffers)?;
        let Some(end) = self.end else { return Ok(total) };
        let slices = memory.gather(buffers, 0..MAX_TRANSFER)?;
        // SAFETY: an `IoSlice` is an `iovec`.
        match end.transfer_all(unsafe { slice::from_raw_parts(slices.as_ptr().cast(), slices.len()) }) {
            0 if total > 0 => Err(Errno::NOSPC.into()),
            count => Ok(count),
        }
    }
}

impl PipeEnd {
    /// Stops at the first buffer that is not moved whole. They may overlap, so only one is lent at a time.
    fn transfer_all(self, buffers: &[iovec]) -> usize {
        let mut total = 0;
        for iovec { iov_base, iov_len } in buffers {
            let buffer = ptr::slice_from_raw_parts_mut(iov_base.cast(), *iov_len as usize);
            // SAFETY: the buffer is within the memory, and the maker of the pipe vouched for the rest.
            let count = unsafe { (self.transfer)(self.context, buffer) };
            total += count;
            if count < buffer.len() {
                break;
            }
        }
        total
    }
}
