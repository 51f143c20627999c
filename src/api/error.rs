//! How the library fails.

use std::{error, fmt};

/// Why something failed. It displays as a message for a person, causes included, whose wording may change.
pub struct Error(pub(super) anyhow::Error);

impl Error {
    /// Not `From`, which would make the dependency part of the API.
    pub(super) fn new(error: anyhow::Error) -> Error {
        Error(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

/// The message too, since this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl error::Error for Error {}
