//! Which memory of an executable lies at the fixed address, and what that means for its size.

use cranelift_entity::EntityRef;

use super::{MemoryId, Module, Type};
use crate::runtime::abi::FIXED_MAX_PAGES;

impl Module {
    /// Whether a memory that we make can lie at `FIXED_BASE`, where there is room for one with 32-bit addresses.
    pub fn can_be_fixed(&self, id: MemoryId) -> bool {
        let limits = &self.memories[id].limits;
        id.index() == 0 && limits.index == Type::I32 && limits.min <= FIXED_MAX_PAGES
    }

    /// States the limit that an executable's memory has at the fixed address, so that the passes can rely on it.
    pub fn limit_fixed_memory(&mut self) {
        for id in self.memories.keys() {
            if self.can_be_fixed(id) {
                let memory = &mut self.memories[id];
                memory.limits.max = Some(memory.max_pages().min(FIXED_MAX_PAGES));
            }
        }
    }
}
