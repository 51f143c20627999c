//! Writing to files and to the standard streams.
//!
//! Use these functions in place of `println!` and `eprintln!`, which panic when a stream is full or broken.

#[cfg(native)]
mod linux;
#[cfg(any(not(native), test))]
mod portable;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result};

pub use self::host::Blocking;

#[cfg(native)]
use self::linux as host;
#[cfg(not(native))]
use self::portable as host;

/// What an output is for, which decides its permissions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Data = 0o666,
    Executable = 0o777,
}

/// Makes `bytes` the contents of `path`. If that fails, a file that was there stays as it was. A device, a
/// pipe or an open descriptor such as `/dev/stdout` is written to, and not replaced.
pub fn write(path: &Path, bytes: &[u8], kind: Kind) -> Result<()> {
    host::write(path, bytes, kind).with_context(|| format!("cannot write {}", path.display()))
}

/// Writes to standard output. A reader that leaves early, as `head` does, is no error.
pub fn print(bytes: &[u8]) -> Result<()> {
    send(io::stdout().lock(), bytes).context("cannot write to standard output")
}

/// Writes a line as [`print`] does.
pub fn print_line(line: impl Display) -> Result<()> {
    print(format!("{line}\n").as_bytes())
}

/// Writes a line to standard error. If that fails there is nowhere to say so, and the work goes on.
pub fn log(line: impl Display) {
    let line = format!("{line}\n");
    let _ = Blocking(io::stderr().lock()).write_all(line.as_bytes());
}

/// Writes all of `bytes`, or as many as the reader stays for.
fn send<Stream: IsTerminal>(stream: Stream, bytes: &[u8]) -> io::Result<()>
where
    Blocking<Stream>: Write,
{
    // A module or an executable holds text that a terminal would obey. Both have zeros, and listings do not.
    if bytes.contains(&0) && stream.is_terminal() {
        return Err(io::Error::other("it is a terminal, and the output is binary"));
    }
    let mut stream = Blocking(stream);
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

fn directory_of(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if parent != Path::new("") => parent,
        _ => Path::new("."),
    }
}
