//! The files that a command line names, where `-` stands for standard input or output.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
#[cfg(native)]
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;

use crate::support::output::{self, Blocking, Kind};

pub const STANDARD_STREAM: &str = "-";

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == STANDARD_STREAM
}

/// What messages call the input at `path`.
pub fn input_name(path: &Path) -> String {
    if is_standard_stream(path) { "standard input".into() } else { path.display().to_string() }
}

pub fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    if is_standard_stream(path) {
        return Ok(Box::new(Blocking(io::stdin())));
    }
    Ok(Box::new(File::open(path)?))
}

pub fn write(path: &Path, bytes: &[u8], kind: Kind) -> Result<()> {
    if is_standard_stream(path) { output::print(bytes) } else { output::write(path, bytes, kind) }
}

/// Whether writing `output` would change the file that `input` is read from.
#[cfg(native)]
pub fn is_same_file(input: &Path, output: &Path) -> bool {
    let input = if is_standard_stream(input) { Path::new("/dev/stdin") } else { input };
    let output = if is_standard_stream(output) { Path::new("/dev/stdout") } else { output };
    let (Ok(input), Ok(output)) = (fs::metadata(input), fs::metadata(output)) else { return false };
    input.is_file() && input.dev() == output.dev() && input.ino() == output.ino()
}

/// Other hosts have no stable way to tell two hard links apart, so this goes by the paths.
#[cfg(not(native))]
pub fn is_same_file(input: &Path, output: &Path) -> bool {
    matches!((fs::canonicalize(input), fs::canonicalize(output)), (Ok(input), Ok(output)) if input == output)
}

/// Tells the user what is worth knowing about an output.
pub fn print_notes(notes: impl IntoIterator<Item = impl Display>) {
    for note in notes {
        output::log(format_args!("note: {note}"));
    }
}
