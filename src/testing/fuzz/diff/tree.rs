//! Copying and reading trees of files, without following symbolic links.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

/// Copies the directories, files and links under `from`, apart from the directory `except`.
pub fn copy(from: &Path, to: &Path, except: &Path) -> Result<()> {
    let (from, except) = (from.canonicalize()?, except.canonicalize()?);
    ensure!(from.is_dir(), "it is not a directory");
    for entry in WalkDir::new(&from).into_iter().filter_entry(|entry| entry.path() != except) {
        let entry = entry?;
        let kind = entry.file_type();
        let copy = to.join(entry.path().strip_prefix(&from)?);
        if kind.is_dir() {
            fs::create_dir(copy)?;
        } else if kind.is_symlink() {
            symlink(fs::read_link(entry.path())?, copy)?;
        } else if kind.is_file() {
            fs::copy(entry.path(), &copy)?;
            File::open(copy)?.set_modified(entry.metadata()?.modified()?)?;
        }
    }
    Ok(())
}

/// Everything under `root`, relative to it.
pub fn paths(root: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut paths = BTreeSet::new();
    for entry in WalkDir::new(root).min_depth(1) {
        paths.insert(entry?.path().strip_prefix(root)?.into());
    }
    Ok(paths)
}

#[derive(PartialEq, Eq)]
pub enum Entry {
    Missing,
    Directory,
    Link(PathBuf),
    File(Vec<u8>),
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Entry::Missing => f.write_str("nothing"),
            Entry::Directory => f.write_str("a directory"),
            Entry::Link(target) => write!(f, "a link to {}", target.display()),
            Entry::File(bytes) => write!(f, "a file of {} bytes", bytes.len()),
        }
    }
}

pub fn read(path: &Path) -> Result<Entry> {
    Ok(match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Entry::Missing
        }
        Err(error) => return Err(error.into()),
        Ok(found) if found.is_dir() => Entry::Directory,
        Ok(found) if found.is_symlink() => Entry::Link(fs::read_link(path)?),
        Ok(_) => Entry::File(fs::read(path)?),
    })
}
