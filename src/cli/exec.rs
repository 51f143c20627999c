//! Replacing this process with another program.

use std::convert::Infallible;
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Result, bail};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::Errno;
use tempfile::NamedTempFile;

/// Runs the program in `file`, or if its file system allows no programs, a copy of it.
pub fn exec_file(mut file: File, name: &OsStr, arguments: &[OsString]) -> Result<Infallible> {
    let _ = exec(&file, name, arguments);
    let mut program = vec![];
    file.rewind()?;
    file.read_to_end(&mut program)?;
    exec_bytes(&program, name, arguments)
}

/// Runs `program` from a file in memory, or where the system forbids that, from a temporary file.
pub fn exec_bytes(program: &[u8], name: &OsStr, arguments: &[OsString]) -> Result<Infallible> {
    let run = |file: File| exec(&file, name, arguments);
    let Err(in_memory) = memory_file(program).and_then(run);
    let is_forbidden =
        matches!(in_memory.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported);
    if in_memory.kind() == io::ErrorKind::NotFound {
        bail!("/proc is not mounted; use `wasmelt compile`");
    } else if !is_forbidden {
        bail!(in_memory);
    }
    let Err(on_disk) = temporary_file(program).and_then(run);
    bail!(
        "the system forbids running a file in memory, as vm.memfd_noexec=2 does, and one in {} failed too: \
         {on_disk}; set TMPDIR to a directory that allows programs, or use `wasmelt compile`",
        env::temp_dir().display()
    )
}

fn exec(file: &File, name: &OsStr, arguments: &[OsString]) -> io::Result<Infallible> {
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    Err(Command::new(path).arg0(name).args(arguments).exec())
}

fn memory_file(program: &[u8]) -> io::Result<File> {
    let create = |flags| memfd_create("wasmelt", MemfdFlags::CLOEXEC | flags);
    let mut file = File::from(match create(MemfdFlags::EXEC) {
        // Linux may insist on the flag from 6.3 on, and refuses it before.
        Err(Errno::INVAL) => create(MemfdFlags::empty())?,
        outcome => outcome?,
    });
    file.write_all(program)?;
    Ok(file)
}

/// The file has lost its name, and is open only for reading: Linux runs no file that is open for writing.
fn temporary_file(program: &[u8]) -> io::Result<File> {
    let mut named = NamedTempFile::with_prefix("wasmelt-")?;
    named.write_all(program)?;
    named.as_file().set_permissions(Permissions::from_mode(0o700))?;
    File::open(named.path())
}
