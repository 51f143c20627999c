//! The name of a cache entry: a hash of all that the executable depends on.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use blake3::{Hash, Hasher};

use super::digest;
use crate::api::Compiler;
use crate::driver::native::{Embedded, Tree};
use crate::settings::Settings;

/// The hash of everything but the module.
pub struct Recipe(Hash);

impl Recipe {
    pub fn new(compiler: &Compiler, embedded: &Tree) -> io::Result<Recipe> {
        let mut hasher = Hasher::new();
        add(&mut hasher, this_build()?.as_bytes());
        // `Debug` shows every field, so a new option cannot be forgotten here.
        let settings = Settings { verbose: false, progress: Default::default(), ..compiler.settings.clone() };
        add(&mut hasher, format!("{:?} {settings:?}", compiler.options).as_bytes());
        for (path, entry) in embedded {
            add(&mut hasher, path.as_os_str().as_bytes());
            match entry {
                Embedded::File(contents) => {
                    _ = hasher.update(b"file").update(digest::of_bytes(contents).as_bytes())
                }
                Embedded::Folder => _ = hasher.update(b"folder"),
                Embedded::Ancestor => _ = hasher.update(b"ancestor"),
            }
        }
        Ok(Recipe(hasher.finalize()))
    }

    /// The key for the module whose file has this digest.
    pub fn key(&self, module: Hash) -> Hash {
        blake3::keyed_hash(self.0.as_bytes(), module.as_bytes())
    }
}

/// What tells this build of wasmelt from any other, without reading it. No write leaves a file's `ctime` alone.
fn this_build() -> io::Result<String> {
    let file = fs::metadata("/proc/self/exe")?;
    Ok(format!("{:?}", (file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec())))
}

/// The length comes first, so that no two lists of fields hash alike.
fn add(hasher: &mut Hasher, field: &[u8]) {
    hasher.update(&field.len().to_le_bytes()).update(field);
}
