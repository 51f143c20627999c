//! What the user decides about an executable, and the checks on those choices.

use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, ensure};

use crate::load::elf::Grants;
use crate::runtime::abi::HOST_STACK;

/// The sizes that a stack may have. The least leaves the module as much as the runtime keeps for itself.
const STACK_SIZES: RangeInclusive<u64> = 2 * HOST_STACK as u64..=4 << 30;
const DEFAULT_STACK_SIZE: u64 = 8 << 20;

#[derive(Clone, Debug)]
pub struct Options {
    pub grants: Grants,
    /// The export to call in place of `_start`.
    pub invoke: Option<String>,
    /// The size in bytes past which no memory grows.
    pub max_memory: Option<u64>,
    /// The size in bytes of the stack that holds the frames of calls.
    pub stack_size: u64,
}

impl Default for Options {
    fn default() -> Self {
        Options { grants: Grants::default(), invoke: None, max_memory: None, stack_size: DEFAULT_STACK_SIZE }
    }
}

impl Options {
    pub(super) fn check(&self) -> Result<()> {
        check_stack_size(self.stack_size)?;
        for variable in &self.grants.variables {
            check_variable(variable)?;
        }
        Ok(())
    }
}

pub fn check_stack_size(bytes: u64) -> Result<()> {
    let (least, most) = (STACK_SIZES.start() >> 10, STACK_SIZES.end() >> 30);
    ensure!(STACK_SIZES.contains(&bytes), "a stack has from {least}K to {most}G");
    Ok(())
}

pub fn check_variable(variable: &OsStr) -> Result<()> {
    ensure!(!matches!(variable.as_bytes(), [] | [b'=', ..]), "the name of a variable is empty");
    ensure!(!variable.as_bytes().contains(&0), "a variable holds a zero byte");
    Ok(())
}
