//! Whether anything can see the state that a trap leaves.

use super::import_effects;
use crate::ir::Program;

/// What becomes of the instance's state when something traps or throws.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterTrap {
    /// The process ends.
    Lost,
    /// The outside, or a handler of exceptions, can see it.
    Visible,
}

impl AfterTrap {
    pub fn of(program: &Program) -> AfterTrap {
        // An exception needs a tag, or else comes from an import that is not WASI's.
        if import_effects::is_the_host(program) && program.module.tags.is_empty() {
            AfterTrap::Lost
        } else {
            AfterTrap::Visible
        }
    }
}
