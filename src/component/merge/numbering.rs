//! The indices of the merged module.
//!
//! Tables, globals and tags keep their ids. Imported functions must come first, and the memory that code uses most
//! becomes memory 0, which is the one that can have the fixed address.

use std::cmp::Reverse;
use std::convert::Infallible;

use cranelift_entity::SecondaryMap;
use wasm_encoder::reencode::{Error, Reencode};

use super::{Func, Instance, Merger};
use crate::ir::{FuncId, MemoryId};

pub struct Numbering {
    /// In the order of their indices.
    pub funcs: Vec<FuncId>,
    pub memories: Vec<MemoryId>,
    func_indices: SecondaryMap<FuncId, u32>,
    memory_indices: SecondaryMap<MemoryId, u32>,
}

impl Numbering {
    pub fn new(merger: &Merger) -> Numbering {
        let mut funcs: Vec<FuncId> = merger.funcs.keys().collect();
        funcs.sort_by_key(|&func| !matches!(merger.funcs[func], Func::Import { .. }));

        let mut uses: SecondaryMap<MemoryId, u64> = SecondaryMap::new();
        for instance in merger.instances.values().filter(|instance| instance.position.is_none()) {
            for (&memory, &count) in &instance.module.uses.memories {
                uses[instance.memories[memory as usize]] += count;
            }
        }
        let mut memories: Vec<MemoryId> = merger.memories.keys().collect();
        memories.sort_by_key(|&memory| (merger.memories[memory].memory64, Reverse(uses[memory])));

        Numbering {
            func_indices: funcs.iter().copied().zip(0..).collect(),
            memory_indices: memories.iter().copied().zip(0..).collect(),
            funcs,
            memories,
        }
    }

    pub fn func(&self, func: FuncId) -> u32 {
        self.func_indices[func]
    }

    pub fn memory(&self, memory: MemoryId) -> u32 {
        self.memory_indices[memory]
    }

    pub fn for_instance<'a>(&'a self, instance: &'a Instance<'a>) -> ForInstance<'a> {
        ForInstance { numbering: self, instance }
    }
}

/// Re-encodes what an instance defines.
pub struct ForInstance<'a> {
    numbering: &'a Numbering,
    instance: &'a Instance<'a>,
}

impl Reencode for ForInstance<'_> {
    type Error = Infallible;

    fn type_index(&mut self, ty: u32) -> Result<u32, Error> {
        Ok(self.instance.first_type + ty)
    }

    fn function_index(&mut self, func: u32) -> Result<u32, Error> {
        Ok(self.numbering.func(self.instance.funcs[func as usize]))
    }

    fn table_index(&mut self, table: u32) -> Result<u32, Error> {
        Ok(self.instance.tables[table as usize].as_u32())
    }

    fn memory_index(&mut self, memory: u32) -> Result<u32, Error> {
        Ok(self.numbering.memory(self.instance.memories[memory as usize]))
    }

    fn global_index(&mut self, global: u32) -> Result<u32, Error> {
        Ok(self.instance.globals[global as usize].as_u32())
    }

    fn tag_index(&mut self, tag: u32) -> Result<u32, Error> {
        Ok(self.instance.tags[tag as usize].as_u32())
    }

    fn element_index(&mut self, elem: u32) -> Result<u32, Error> {
        Ok(self.instance.first_elem + elem)
    }

    fn data_index(&mut self, data: u32) -> Result<u32, Error> {
        Ok(self.instance.first_data + data)
    }
}

/// Re-encodes a generated function.
pub struct ForGenerated<'a>(pub &'a Numbering);

impl Reencode for ForGenerated<'_> {
    type Error = Infallible;

    fn function_index(&mut self, func: u32) -> Result<u32, Error> {
        Ok(self.0.func(FuncId::from_u32(func)))
    }

    fn memory_index(&mut self, memory: u32) -> Result<u32, Error> {
        Ok(self.0.memory(MemoryId::from_u32(memory)))
    }
}
