//! How a directive ends.

use std::fmt;

use crate::decode::Unsupported;

pub type Outcome<T = ()> = Result<T, Setback>;

/// Why a directive did not pass.
#[derive(Clone, Debug)]
pub enum Setback {
    Failed(String),
    Skipped(String),
}

pub fn fail<T>(reason: impl Into<String>) -> Outcome<T> {
    Err(Setback::Failed(reason.into()))
}

pub fn skip<T>(reason: impl Into<String>) -> Outcome<T> {
    Err(Setback::Skipped(reason.into()))
}

impl From<anyhow::Error> for Setback {
    fn from(error: anyhow::Error) -> Setback {
        let reason = format!("{error:#}");
        if error.is::<Unsupported>() { Setback::Skipped(reason) } else { Setback::Failed(reason) }
    }
}

impl From<wast::Error> for Setback {
    fn from(error: wast::Error) -> Setback {
        Setback::Failed(error.message())
    }
}

impl fmt::Display for Setback {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Setback::Failed(reason) => write!(f, "failed: {reason}"),
            Setback::Skipped(reason) => write!(f, "skipped: {reason}"),
        }
    }
}
