//! Reading and writing descriptors that we inherited, and so may be non-blocking.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

/// A descriptor that waits until it is ready. Clearing `O_NONBLOCK` would do the same, but other processes
/// share that flag.
pub struct Blocking<Fd>(pub Fd);

impl<Fd: AsFd> Blocking<Fd> {
    fn when_ready(
        &self,
        readiness: PollFlags,
        mut transfer: impl FnMut() -> rustix::io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            match transfer() {
                Err(Errno::AGAIN) => poll(&mut [PollFd::new(&self.0, readiness)], None)?,
                outcome => return Ok(outcome?),
            };
        }
    }
}

impl<Fd: AsFd> Read for Blocking<Fd> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::IN, || rustix::io::read(&self.0, &mut *buffer))
    }
}

impl<Fd: AsFd> Write for Blocking<Fd> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::OUT, || rustix::io::write(&self.0, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
