//! Reading the module that a command works on.

use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};

use super::{files, meter};
use crate::decode::{self, MAX_MODULE_LEN};
use crate::settings::Settings;

/// Hands `work` the binary form of the module at `path`, and shows its progress. Any error names the file.
pub fn with_module<T>(path: &Path, settings: &Settings, work: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let name = files::input_name(path);
    meter::during(settings, |_| {
        settings.progress.begin("reading", 1);
        let module = decode::text::to_binary(path, read(path)?);
        module.and_then(|module| work(&module)).context(name)
    })
}

/// The module at `path`, in whichever format it is.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    read_to_limit(path).with_context(|| format!("cannot read {}", files::input_name(path)))
}

/// Stops just past the limit, since a pipe or a device may never end.
fn read_to_limit(path: &Path) -> Result<Vec<u8>> {
    let known_len = if files::is_standard_stream(path) { 0 } else { fs::metadata(path)?.len() };
    decode::check_len(known_len)?;
    let mut bytes = Vec::with_capacity(known_len as usize);
    files::open(path)?.take(MAX_MODULE_LEN + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
