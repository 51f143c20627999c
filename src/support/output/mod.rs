//! Writing to files and to the standard streams.
//!
//! Use these functions in place of `println!` and `eprintln!`, which panic when a stream is full or broken.

mod destination;
mod file;
mod stream;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

pub use self::file::Kind;
pub use self::stream::Blocking;

use self::destination::Destination;

/// Makes `bytes` the contents of `path`. If that fails, a file that was there stays as it was. A device, a
/// pipe or an open descriptor such as `/dev/stdout` is written to, and not replaced.
pub fn write(path: &Path, bytes: &[u8], kind: Kind) -> Result<()> {
    try_write(path, bytes, kind).with_context(|| format!("cannot write {}", path.display()))
}

fn try_write(path: &Path, bytes: &[u8], kind: Kind) -> io::Result<()> {
    match Destination::of(path)? {
        Destination::Descriptor(descriptor) => stream::send(descriptor, bytes),
        Destination::Stream(path) => stream::send(File::options().append(true).open(path)?, bytes),
        Destination::File(path) => file::write(&path, bytes, kind),
    }
}

/// Writes to standard output. A reader that leaves early, as `head` does, is no error.
pub fn print(bytes: &[u8]) -> Result<()> {
    stream::send(io::stdout().lock(), bytes).context("cannot write to standard output")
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
