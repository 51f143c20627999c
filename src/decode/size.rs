//! The limit on the size of a module.

use anyhow::{Result, ensure};

/// The most bytes that a module may have, in either format. wasmparser sets the limits on its parts.
pub const MAX_MODULE_LEN: u64 = 256 << 20;

pub fn check_len(len: u64) -> Result<()> {
    ensure!(len <= MAX_MODULE_LEN, "the module is larger than the limit of {} MiB", MAX_MODULE_LEN >> 20);
    Ok(())
}
