//! Writing an output file so that it is either complete or untouched.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
use tempfile::{Builder, TempPath};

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
        Ok(existing) => {
            // Data that is rewritten in place keeps its permissions.
            let kept = matches!(kind, Kind::Data).then(|| existing.permissions());
            fs::canonicalize(path).and_then(|target| replace(&target, bytes, kind, kept))
        }
        Err(_) => replace(path, bytes, kind, None),
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Writes to standard output. A reader that leaves early, as `head` does, is no error.
pub fn print(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// Writes a new file beside `path` and renames it. A program that is running from `path` carries on.
fn replace(path: &Path, bytes: &[u8], kind: Kind, permissions: Option<Permissions>) -> io::Result<()> {
    let directory = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let mut names = Builder::new();
    names.prefix(".wasmelt-");
    // A file gets its name once it is complete, so that even a kill leaves nothing partial behind.
    // That needs `/proc` and a file system that can do it.
    let complete = write_then_name(&names, directory, bytes, kind)
        .or_else(|_| name_then_write(&names, directory, bytes, kind))?;
    permissions.map_or(Ok(()), |permissions| fs::set_permissions(&complete, permissions))?;
    Ok(complete.persist(path)?)
}

fn write_then_name(names: &Builder, directory: &Path, bytes: &[u8], kind: Kind) -> io::Result<TempPath> {
    let mut file = create(directory, OFlags::TMPFILE, kind)?;
    file.write_all(bytes)?;
    let handle = format!("/proc/self/fd/{}", file.as_raw_fd());
    let link = |name: &Path| Ok(linkat(CWD, &handle, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
    Ok(names.make_in(directory, link)?.into_temp_path())
}

fn name_then_write(names: &Builder, directory: &Path, bytes: &[u8], kind: Kind) -> io::Result<TempPath> {
    let mut file = names.make_in(directory, |name| create(name, OFlags::CREATE | OFlags::EXCL, kind))?;
    file.as_file_mut().write_all(bytes)?;
    Ok(file.into_temp_path())
}

fn create(path: &Path, how: OFlags, kind: Kind) -> io::Result<File> {
    Ok(open(path, how | OFlags::WRONLY | OFlags::CLOEXEC, Mode::from_raw_mode(kind as u32))?.into())
}
