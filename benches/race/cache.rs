//! The folder that keeps the corpus between runs, outside the checkout.
//!
//! ```text
//! PROGRAM/                  the program and its inputs
//! .packages/PACKAGE/files/  a download, unpacked
//! .compiled/PEER/           what a peer compiled, and what that cost
//! .running/                 a copy of a program's folder for each contestant that runs it
//! ```

use std::env;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{self, Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use fs_err as fs;
use tempfile::TempDir;

static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = match env::var_os("WASM_CORPUS") {
        Some(path) if !path.is_empty() => PathBuf::from(path),
        _ => env::home_dir().unwrap_or_default().join(".cache/wasm-corpus"),
    };
    // The tools that are given these paths run in other folders.
    path::absolute(root).expect("the working directory exists")
});

pub fn program(name: &str) -> PathBuf {
    ROOT.join(name)
}

pub fn packages() -> PathBuf {
    ROOT.join(".packages")
}

pub fn compiled() -> PathBuf {
    ROOT.join(".compiled")
}

/// The folder for what belongs to one checkout, and so has no place in the cache.
pub fn in_checkout() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("race")
}

/// A temporary folder with the same files as `folder`. They are links, so they may be removed or replaced,
/// but not changed.
pub fn working_copy(folder: &Path) -> Result<TempDir> {
    let copies = ROOT.join(".running");
    fs::create_dir_all(&copies)?;
    let copy = tempfile::tempdir_in(copies)?;
    copy_tree(folder, copy.path(), Transfer::Link)?;
    Ok(copy)
}

#[derive(Clone, Copy)]
pub enum Transfer {
    Copy,
    Link,
}

pub fn copy_tree(source: &Path, target: &Path, transfer: Transfer) -> Result<()> {
    if source.is_dir() {
        for entry in fs::read_dir(source)? {
            let entry = entry?;
            copy_tree(&entry.path(), &target.join(entry.file_name()), transfer)?;
        }
        return Ok(());
    }
    fs::create_dir_all(target.parent().expect("a file is in a folder"))?;
    match transfer {
        Transfer::Copy => _ = fs::copy(source, target)?,
        Transfer::Link => fs::hard_link(source, target)?,
    }
    Ok(())
}

/// Keeps other processes from filling the cache until the returned file is closed.
pub fn lock() -> Result<File> {
    fs::create_dir_all(&*ROOT)?;
    let file = fs::File::create(ROOT.join(".lock"))?.into_file();
    if file.try_lock().is_err() {
        eprintln!("waiting for another process to prepare {}", ROOT.display());
        file.lock().with_context(|| format!("cannot lock {}", ROOT.display()))?;
    }
    Ok(file)
}

/// Removes the file, if there is one, so that it cannot pass for the result of what comes next.
pub fn discard(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}
