//! Writing a regular file so that it is either complete or untouched.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
use tempfile::{Builder, TempPath};

use crate::support::output::{Kind, directory_of};

pub fn write(path: &Path, bytes: &[u8], kind: Kind) -> io::Result<()> {
    match replace(path, bytes, kind) {
        Err(error) if forbids_only_replacing(&error) && path.exists() => overwrite(path, bytes, kind),
        outcome => outcome,
    }
}

/// Whether the file itself may still be writable: its directory is read-only or sticky, or the file is
/// mounted there, as in a container.
fn forbids_only_replacing(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy
    )
}

/// Writes a new file beside `path` and renames it. A program that is running from `path` carries on.
fn replace(path: &Path, bytes: &[u8], kind: Kind) -> io::Result<()> {
    let directory = directory_of(path);
    let mut names = Builder::new();
    names.prefix(".wasmelt-");
    // A file gets its name once it is complete, so that even a kill leaves nothing partial behind.
    // That needs `/proc` and a file system that can do it.
    let complete = write_then_name(&names, directory, bytes, kind)
        .or_else(|_| name_then_write(&names, directory, bytes, kind))?;
    if kind == Kind::Data
        && let Ok(existing) = fs::metadata(path)
    {
        fs::set_permissions(&complete, existing.permissions())?;
    }
    Ok(complete.persist(path)?)
}

/// Writes into the file that is at `path`. What may fail for lack of room is done before any old byte
/// changes, so only a kill or a failing device can leave the file damaged.
fn overwrite(path: &Path, bytes: &[u8], kind: Kind) -> io::Result<()> {
    let file = File::options().write(true).open(path)?;
    let old = file.metadata()?;
    if kind == Kind::Executable && old.permissions().mode() & EXECUTE_BITS == 0 {
        file.set_permissions(executable_for_readers(old.permissions()))?;
    }

    // The last byte goes first: a limit on the size of files refuses that write whole, or none at all.
    let last = bytes.len().saturating_sub(1);
    let old_end = last.min(old.len() as usize);
    let write_from = |start: usize| file.write_all_at(&bytes[start..], start as u64);
    if let Err(error) = write_from(last).and_then(|()| write_from(old_end)) {
        file.set_len(old.len())?;
        return Err(error);
    }
    file.write_all_at(&bytes[..old_end], 0)?;
    file.set_len(bytes.len() as u64)
}

const READ_BITS: u32 = 0o444;
const EXECUTE_BITS: u32 = 0o111;

fn executable_for_readers(permissions: Permissions) -> Permissions {
    let mode = permissions.mode();
    // In each group of three bits, the one for executing lies two below the one for reading.
    Permissions::from_mode(mode | (mode & READ_BITS) >> 2)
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
