//! Reading the module that a command works on.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::decode;

/// Hands `work` the binary form of the module at `path`. Any error names the file.
pub fn with_module<T>(path: &Path, work: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let module = decode::text::to_binary(path, bytes);
    module.and_then(|module| work(&module)).with_context(|| path.display().to_string())
}
