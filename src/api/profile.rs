//! What training runs counted.

use std::sync::Arc;

use super::Error;
use crate::profile::{self, Guide};

/// The counts from some runs of a module, by which it can be optimized.
///
/// The runs are those of an executable that was compiled with `Compiler::profile_generate`, or with
/// `wasmelt compile --profile-generate`. A profile changes only how fast a program is, and never what it does. A clone
/// is cheap.
#[derive(Clone, Debug)]
pub struct Profile(Arc<profile::Profile>);

impl Profile {
    /// Reads the contents of a profile's file.
    ///
    /// # Errors
    /// Fails if they are no profile, are damaged, or have the format of a later release.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Profile, Error> {
        match profile::Profile::read(bytes.as_ref()) {
            Ok(profile) => Ok(Profile(Arc::new(profile))),
            Err(defect) => Err(Error::new(anyhow::Error::new(defect).context("cannot use the profile"))),
        }
    }

    pub(super) fn guide(&self) -> Guide {
        Guide::Profile(Arc::clone(&self.0))
    }
}
