//! The folder that keeps the corpus between runs, outside the checkout.
//!
//! ```text
//! PROGRAM/                  the program and its inputs; it runs here
//! .packages/PACKAGE/files/  a download, unpacked
//! .compiled/PEER/           what a peer compiled, and what that cost
//! ```

use std::env;
use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::{self, Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use fs_err as fs;

static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    let chosen = env::var_os("WASM_CORPUS").filter(|path| !path.is_empty()).map(PathBuf::from);
    let root = chosen.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache/wasm-corpus"));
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

/// Keeps other processes from filling the cache until the returned file is closed.
pub fn lock() -> Result<File> {
    fs::create_dir_all(&*ROOT)?;
    let file = fs::File::create(ROOT.join(".lock"))?.into_file();
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            eprintln!("waiting for another process to prepare {}", ROOT.display());
            file.lock()
        }
        taken => taken.map_err(Into::into),
    }
    .with_context(|| format!("cannot lock {}", ROOT.display()))?;
    Ok(file)
}

/// Removes the file, if there is one, so that it cannot pass for the result of what comes next.
pub fn discard(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}
