//! The executables that `run` has made and the modules that the library has compiled, kept for the next time.
//!
//! An entry is such a program followed by its checksum, in a file that is named by its [`key`]. It gets that
//! name only once it is whole, and never changes after that, so runs need no lock. Any failure here is a miss.

pub mod digest;
mod key;

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use blake3::Hash;
use rustix::fs::{Mode, OFlags};

pub use self::key::Recipe;

/// Past either limit, the entries that were used least recently are removed.
const MAX_BYTES: u64 = 1 << 30;
const MAX_ENTRIES: usize = 1000;

/// The mode of the folder and of each entry.
const PRIVATE: u32 = 0o700;
/// How the name of an entry starts until it is whole. One that a kill leaves behind is evicted like any other.
const UNFINISHED: &str = "new-";

pub struct Cache {
    /// Every path starts from this, so the folder cannot be exchanged for another once it has been checked.
    folder: File,
}

impl Cache {
    /// Opens the user's cache, and makes it if need be.
    pub fn open() -> io::Result<Cache> {
        let home = xdg::BaseDirectories::new().get_cache_home().ok_or(ErrorKind::NotFound)?;
        let path = home.join("wasmelt");
        DirBuilder::new().recursive(true).mode(PRIVATE).create(&path)?;
        let (folder, metadata) = open_own(&path)?;
        if metadata.mode() & 0o777 != PRIVATE {
            folder.set_permissions(Permissions::from_mode(PRIVATE))?;
        }
        Ok(Cache { folder })
    }

    /// The entry for `key`, if it is there and undamaged.
    pub fn get(&self, key: Hash) -> io::Result<File> {
        let (entry, metadata) = open_own(&self.entry_path(key))?;
        let others_may_write = metadata.mode() & 0o022 != 0;
        if !metadata.is_file() || metadata.len() > MAX_BYTES || others_may_write {
            return Err(ErrorKind::InvalidData.into());
        }
        let program_len = metadata.len().saturating_sub(blake3::OUT_LEN as u64);
        let found = checksum(key, digest::of_file(&entry, program_len)?);
        let mut expected = [0; blake3::OUT_LEN];
        entry.read_exact_at(&mut expected, program_len)?;
        if found != expected {
            return Err(ErrorKind::InvalidData.into());
        }
        // The time is that of its last use. On a read-only file system it stays as it is.
        let _ = entry.set_modified(SystemTime::now());
        Ok(entry)
    }

    /// The program in the entry that [`Cache::get`] finds.
    pub fn read(&self, key: Hash) -> io::Result<Vec<u8>> {
        let mut program = vec![];
        self.get(key)?.read_to_end(&mut program)?;
        program.truncate(program.len().saturating_sub(blake3::OUT_LEN));
        Ok(program)
    }

    pub fn put(&self, key: Hash, program: &[u8]) -> io::Result<()> {
        let len = (program.len() + blake3::OUT_LEN) as u64;
        if len > MAX_BYTES {
            return Err(ErrorKind::FileTooLarge.into());
        }
        self.make_room(len)?;
        let mut entry = tempfile::Builder::new()
            .prefix(UNFINISHED)
            .permissions(Permissions::from_mode(PRIVATE))
            .tempfile_in(self.path())?;
        entry.write_all(program)?;
        entry.write_all(checksum(key, digest::of_bytes(program)).as_bytes())?;
        // It is closed first, since Linux runs no file that is open for writing.
        Ok(entry.into_temp_path().persist(self.entry_path(key))?)
    }

    /// Evicts entries until one more of `len` bytes is within the limits. Other runs may be doing the same.
    fn make_room(&self, len: u64) -> io::Result<()> {
        let mut entries = vec![];
        for entry in fs::read_dir(self.path())? {
            let entry = entry?;
            let name = entry.file_name().display().to_string();
            if (Hash::from_hex(&name).is_ok() || name.starts_with(UNFINISHED))
                && let Ok(metadata) = entry.metadata()
            {
                entries.push((metadata.modified()?, metadata.len(), entry.path()));
            }
        }
        entries.sort_by_key(|&(last_used, ..)| Reverse(last_used));

        let (mut count, mut bytes) = (1, len);
        for (_, len, path) in entries {
            if count < MAX_ENTRIES && bytes.saturating_add(len) <= MAX_BYTES {
                count += 1;
                bytes += len;
            } else {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn entry_path(&self, key: Hash) -> PathBuf {
        self.path().join(key.to_string())
    }

    fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.folder.as_raw_fd()).into()
    }
}

/// The checksum covers the key, so that an entry under another's name counts as damaged.
fn checksum(key: Hash, program: Hash) -> Hash {
    blake3::keyed_hash(key.as_bytes(), program.as_bytes())
}

/// Opens what is at `path` if it is this user's own, and no link. It does not wait for a FIFO.
fn open_own(path: &Path) -> io::Result<(File, Metadata)> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let metadata = file.metadata()?;
    if metadata.uid() != rustix::process::geteuid().as_raw() {
        return Err(ErrorKind::PermissionDenied.into());
    }
    Ok((file, metadata))
}
