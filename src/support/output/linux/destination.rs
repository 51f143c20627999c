//! What the path of an output leads to.

use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::io::Errno;

use crate::support::output::directory_of;

/// As many symbolic links as Linux follows in one path.
const MAX_LINKS: usize = 40;

pub enum Destination {
    /// A copy of a descriptor of this process. Opening its path again would lose its position and its
    /// `O_APPEND`, and fail for a socket.
    Descriptor(OwnedFd),
    /// Something that must not be replaced by a new file: a device, a pipe, or another process's descriptor.
    Stream(PathBuf),
    /// A regular file, or a name that is free. It is no symbolic link, so a link that led here stays one.
    File(PathBuf),
}

impl Destination {
    pub fn of(path: &Path) -> io::Result<Destination> {
        let mut path = path.to_path_buf();
        for _ in 0..MAX_LINKS {
            // This also fails where the kernel would not follow a link, as in `/tmp` with one of a stranger.
            let is_special = match fs::metadata(&path) {
                Ok(metadata) => !metadata.is_file(),
                Err(error) if error.kind() == io::ErrorKind::NotFound => false,
                Err(error) => return Err(error),
            };
            let Ok(target) = fs::read_link(&path) else {
                return Ok(if is_special { Destination::Stream(path) } else { Destination::File(path) });
            };
            let directory = fs::canonicalize(directory_of(&path))?;
            if directory.starts_with("/proc") && directory.ends_with("fd") {
                return Destination::of_descriptor(path, &directory);
            }
            path = directory.join(target);
        }
        Err(Errno::LOOP.into())
    }

    /// For a `path` that is an entry of `directory`, which lists the open descriptors of a process or thread.
    fn of_descriptor(path: PathBuf, directory: &Path) -> io::Result<Destination> {
        let is_ours = directory.starts_with(fs::canonicalize("/proc/self")?);
        match descriptor_number(&path) {
            Some(number) if is_ours => {
                // SAFETY: the kernel has just listed the descriptor as open, and our caller, who named it,
                // keeps it so. It is borrowed only to be duplicated.
                let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
                Ok(Destination::Descriptor(descriptor.try_clone_to_owned()?))
            }
            _ => Ok(Destination::Stream(path)),
        }
    }
}

fn descriptor_number(path: &Path) -> Option<RawFd> {
    path.file_name()?.to_str()?.parse().ok()
}
