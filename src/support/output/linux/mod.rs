//! Writing on Linux, where a path may name an open descriptor, and a new file can stay nameless until it is whole.

mod destination;
mod file;
mod stream;

use std::fs::File;
use std::io;
use std::path::Path;

pub use self::stream::Blocking;

use self::destination::Destination;
use super::{Kind, send};

pub fn write(path: &Path, bytes: &[u8], kind: Kind) -> io::Result<()> {
    match Destination::of(path)? {
        Destination::Descriptor(descriptor) => send(File::from(descriptor), bytes),
        Destination::Stream(path) => send(File::options().append(true).open(path)?, bytes),
        Destination::File(path) => file::write(&path, bytes, kind),
    }
}
