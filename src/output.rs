//! Writing an output file so that it is either complete or untouched.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

/// What an output is for, which decides its permissions.
#[derive(Clone, Copy)]
pub enum Kind {
    Data = 0o666,
    Executable = 0o777,
}

/// Makes `bytes` the contents of `path`. If that fails, a file that was there stays as it was.
pub fn write(path: &Path, bytes: &[u8], kind: Kind) -> Result<()> {
    let written = match fs::metadata(path) {
        // A device or a pipe, such as `/dev/null`, must not be replaced by a file.
        Ok(existing) if !existing.is_file() => fs::write(path, bytes),
        // A symbolic link stays one.
        Ok(_) => fs::canonicalize(path).and_then(|target| replace(&target, bytes, kind)),
        Err(_) => replace(path, bytes, kind),
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a new file beside `path` and renames it. A program that is running from `path` carries on.
fn replace(path: &Path, bytes: &[u8], kind: Kind) -> io::Result<()> {
    let directory = path.parent().unwrap_or(Path::new("."));
    let mut builder = tempfile::Builder::new();
    builder.prefix(".wasmelt-").permissions(Permissions::from_mode(kind as u32));
    // The library's messages name the temporary file, which would mean nothing to the user.
    let mut file = builder.tempfile_in(directory).map_err(|error| error.kind())?;
    file.as_file_mut().write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
