//! Accepting a module in the text format as well as in the binary one.

mod folded_try;

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use wast::Wat;
use wast::parser::{self, ParseBuffer};

pub use self::folded_try::Unfolded;

use super::size::check_len;
use crate::support::escape::printable;

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\0asm")
}

/// The binary form of the module that was read from `path` as `bytes`.
pub fn to_binary(path: &Path, bytes: Vec<u8>) -> Result<Vec<u8>> {
    check_len(bytes.len() as u64)?;
    if is_binary(&bytes) {
        return Ok(bytes);
    }
    let text = str::from_utf8(&bytes).unwrap_or_default();
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if bytes.is_empty() {
        bail!("the file is empty");
    }
    if !text.trim_start().starts_with(['(', ';']) {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wat")) {
            bail!("not a WebAssembly module: expected UTF-8 text that starts with `(`");
        }
        bail!("not a WebAssembly module: expected the bytes `\\0asm` at its start");
    }
    assemble(text)
}

/// The binary form of a module's text.
pub fn assemble(source: &str) -> Result<Vec<u8>> {
    let unfolded = Unfolded::new(source);
    let encode = || parser::parse::<Wat>(&ParseBuffer::new(&unfolded.text)?)?.encode();
    encode().map_err(|error| anyhow!("{}", printable(&unfolded.describe(&error))))
}
