//! A directory to grant, with the terms on which it is granted.

use std::path::PathBuf;

use crate::driver::native::Directory;

/// A directory for [`Compiler::grant`](crate::Compiler::grant).
///
/// ```
/// use wasmelt::{Compiler, Grant};
///
/// Compiler::new().grant(Grant::new("../share", "/share").read_only(true).beside_executable(true));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Grant(pub(super) Directory);

impl Grant {
    /// The directory that is at `host` when the program starts. The module knows it as `guest`.
    pub fn new(host: impl Into<PathBuf>, guest: impl Into<String>) -> Grant {
        Grant(Directory { host: host.into(), guest: guest.into(), ..Directory::default() })
    }

    /// Sets whether the module is kept from changing anything through it.
    pub fn read_only(self, read_only: bool) -> Grant {
        Grant(Directory { read_only, ..self.0 })
    }

    /// Sets whether the program starts without it if there is no such directory.
    pub fn optional(self, optional: bool) -> Grant {
        Grant(Directory { optional, ..self.0 })
    }

    /// Sets whether `host` is relative to the folder of the executable, and not to the working directory.
    pub fn beside_executable(self, beside_executable: bool) -> Grant {
        Grant(Directory { beside_executable, ..self.0 })
    }
}
