//! What the sections before the code have declared.

use super::hints::Hints;
use crate::ir::{Heap, Module, TypeId};

/// What function bodies are decoded against.
#[derive(Default)]
pub struct Context {
    pub module: Module,
    /// The heap that names each type in the type section.
    pub heaps: Vec<Heap>,
    pub hints: Hints,
    /// How many operators constant expressions have copied from each other.
    pub copied_steps: usize,
    /// See [`Settings::legacy_exceptions`](crate::settings::Settings::legacy_exceptions).
    pub keeps_legacy_tries: bool,
}

impl Context {
    /// The id of the type that validated code names by `index`.
    pub fn type_id(&self, index: u32) -> TypeId {
        self.heaps[index as usize].defined().expect("each is a type of the module")
    }
}
