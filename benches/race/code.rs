//! What can be told about the machine code in an executable of wasmelt's without running it.

use std::path::Path;

use anyhow::{Context, Result};
use fs_err as fs;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use serde::{Deserialize, Serialize};

use crate::digest;

/// The machine code of a module's functions, without the runtime.
#[derive(Clone, Deserialize, Serialize)]
pub struct Code {
    pub bytes: u64,
    pub spills: u64,
    /// Equal for two executables if their code is byte for byte the same, wherever it is loaded.
    pub digest: String,
}

impl Code {
    /// Returns `None` unless `log` is that of `wasmelt compile -v`, whose stage `code` ends its line with
    /// `N bytes, M spills`.
    pub fn read(log: &str, executable: &Path) -> Result<Option<Code>> {
        for line in log.lines() {
            let words: Vec<&str> = line.split_whitespace().collect();
            if let ["code", .., bytes, "bytes,", spills, "spills"] = words[..] {
                let digest = text_digest(executable)?;
                return Ok(Some(Code { bytes: bytes.parse()?, spills: spills.parse()?, digest }));
            }
        }
        Ok(None)
    }
}

/// The code lies after the runtime, and its jump tables hold absolute addresses. They are made relative
/// here, so that a change to the runtime alone does not show.
fn text_digest(executable: &Path) -> Result<String> {
    let bytes = fs::read(executable)?;
    let file = ElfFile64::<Endianness>::parse(&*bytes)?;
    let section = file.section_by_name(".text").context("the executable has no `.text`")?;
    let addresses = section.address()..section.address() + section.size();
    let mut text = section.data()?.to_vec();
    let (words, _) = text.as_chunks_mut();
    for word in words {
        let value = u64::from_le_bytes(*word);
        if addresses.contains(&value) {
            *word = (value - addresses.start).to_le_bytes();
        }
    }
    Ok(digest::of_stream(&*text)?)
}
