//! What the stub itself has to say.

use core::fmt::{self, Display, Write};

use rustix::event::{self, PollFd, PollFlags};
use rustix::io::{self, Errno};

use super::kernel;
use crate::runtime::wasi::{Invocation, Stream};

/// Writes `text` and a line break. A line that fits the buffer goes in one piece, so it stays whole when
/// other processes write to the stream too.
pub fn print_line(stream: Stream, text: fmt::Arguments) -> fmt::Result {
    let mut line = Buffer { stream, bytes: [0; _], len: 0 };
    writeln!(line, "{text}")?;
    line.flush()
}

/// Writes a line to standard error. If that fails, there is nobody left to tell.
pub fn report(text: fmt::Arguments) {
    let _ = print_line(Stream::Error, text);
}

/// Ends the process, with a line that says why the module cannot run.
pub fn fail(invocation: &Invocation, cause: fmt::Arguments) -> ! {
    report(format_args!("{}: {cause}", lossy(invocation.name())));
    kernel::exit(1)
}

/// `bytes` as text, with a question mark for whatever is not UTF-8 or could drive a terminal.
pub fn lossy(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        for chunk in bytes.utf8_chunks() {
            for c in chunk.valid().chars() {
                f.write_char(if c.is_control() { '?' } else { c })?;
            }
            if !chunk.invalid().is_empty() {
                f.write_char('?')?;
            }
        }
        Ok(())
    })
}

/// The meaning of an error that start-up can meet.
pub fn describe(error: Errno) -> impl Display {
    fmt::from_fn(move |f| match error {
        Errno::NOENT => f.write_str("no such directory"),
        Errno::NOTDIR => f.write_str("not a directory"),
        Errno::ACCESS | Errno::PERM => f.write_str("permission denied"),
        Errno::MFILE => f.write_str("too many open files"),
        Errno::NOMEM => f.write_str("out of memory, or over the limit of `ulimit -v` or `ulimit -d`"),
        _ => write!(f, "system error {}", error.raw_os_error()),
    })
}

struct Buffer {
    stream: Stream,
    bytes: [u8; 1024],
    len: usize,
}

impl Buffer {
    fn flush(&mut self) -> fmt::Result {
        let fd = self.stream.fd();
        let mut rest = &self.bytes[..core::mem::take(&mut self.len)];
        while !rest.is_empty() {
            match io::write(fd, rest) {
                Ok(written) => rest = &rest[written..],
                // Whoever shares the stream has made it non-blocking. If the wait fails, so will the write.
                Err(Errno::AGAIN) => _ = event::poll(&mut [PollFd::new(&fd, PollFlags::OUT)], None),
                Err(_) => return Err(fmt::Error),
            }
        }
        Ok(())
    }
}

impl Write for Buffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            if self.len == self.bytes.len() {
                self.flush()?;
            }
            self.bytes[self.len] = byte;
            self.len += 1;
        }
        Ok(())
    }
}
