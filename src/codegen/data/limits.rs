//! The limits on what an instance starts with.

use anyhow::{Result, ensure};

use crate::ir::Module;
use crate::runtime::abi::{MAX_MEMORY_LEN, MAX_TABLE_LEN, PAGE_SIZE};

/// Code reaches data by 32-bit displacements, and must fit beside it.
const MAX_DATA_BYTES: usize = 1 << 30;

/// Checks that the memories and tables that a module defines can have their initial sizes.
pub fn check_initial_sizes(module: &Module) -> Result<()> {
    let mut total: u64 = 0;
    for table in module.tables.values().filter(|table| table.import.is_none()) {
        total = total.saturating_add(table.limits.min);
    }
    ensure!(
        total <= MAX_TABLE_LEN,
        "its tables start with {total} elements, and the limit is {MAX_TABLE_LEN}"
    );
    let limit = MAX_MEMORY_LEN / PAGE_SIZE;
    for pages in module.memories.values().map(|memory| memory.limits.min) {
        ensure!(pages <= limit, "a memory starts with {pages} pages, and the limit is {limit}");
    }
    Ok(())
}

pub(super) fn check_data_size(bytes: usize) -> Result<()> {
    ensure!(bytes <= MAX_DATA_BYTES, "its tables and segments take more than the limit of 1 GiB");
    Ok(())
}
