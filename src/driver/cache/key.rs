//! The name of a cache entry: a hash of all that its contents depend on.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use blake3::{Hash, Hasher};

use super::digest;
use crate::driver::native::{Embedded, Options, Tree};
use crate::settings::Settings;

/// The hash of everything but the module.
pub struct Recipe(Hash);

impl Recipe {
    pub fn for_executable(options: &Options, settings: &Settings, embedded: &Tree) -> io::Result<Recipe> {
        let mut hasher = start(Path::new("/proc/self/exe"), settings)?;
        add(&mut hasher, format!("{options:?}").as_bytes());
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

    /// For the library, which may be in a shared one.
    pub fn for_package(settings: &Settings) -> io::Result<Recipe> {
        let mut hasher = start(&own_file()?, settings)?;
        add(&mut hasher, b"package");
        Ok(Recipe(hasher.finalize()))
    }

    /// The key for the module whose file has this digest.
    pub fn key(&self, module: Hash) -> Hash {
        blake3::keyed_hash(self.0.as_bytes(), module.as_bytes())
    }
}

/// Hashes the settings, and what tells the build in the file `program` from any other without reading it. No write
/// leaves a file's `ctime` alone.
fn start(program: &Path, settings: &Settings) -> io::Result<Hasher> {
    let mut hasher = Hasher::new();
    let file = fs::metadata(program)?;
    let build = (file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec());
    // `Debug` shows every field, so a new option cannot be forgotten here.
    let settings = Settings { verbose: false, progress: Default::default(), ..settings.clone() };
    add(&mut hasher, format!("{build:?} {settings:?}").as_bytes());
    Ok(hasher)
}

/// The file that this code was loaded from. Once that has been replaced, the kernel gives a path that leads nowhere.
fn own_file() -> io::Result<PathBuf> {
    let address = (own_file as *const ()).addr();
    for line in String::from_utf8_lossy(&fs::read("/proc/self/maps")?).lines() {
        // `START-END PERMISSIONS OFFSET DEVICE INODE PATH`
        let mut bounds = line.split(['-', ' ']).map(|digits| usize::from_str_radix(digits, 16));
        if let (Some(Ok(start)), Some(Ok(end))) = (bounds.next(), bounds.next())
            && (start..end).contains(&address)
            && let Some(slash) = line.find('/')
        {
            return Ok(line[slash..].into());
        }
    }
    Err(io::ErrorKind::NotFound.into())
}

/// The length comes first, so that no two lists of fields hash alike.
fn add(hasher: &mut Hasher, field: &[u8]) {
    hasher.update(&field.len().to_le_bytes()).update(field);
}
