//! What follows from the user's promise that a module is well-defined C, or the like.
//!
//! None of it holds for every module. It rests on the conventions of LLVM's WebAssembly target: a stack
//! in memory that grows down from a global, and the names of the allocator and of the constant data.

use cranelift_entity::EntitySet;

use super::alias::Relative;
use crate::analysis::{Range, Region, offsets};
use crate::ir::*;

const STACK_POINTER: &str = "__stack_pointer";
const CONSTANT_DATA: &str = ".rodata";
const ALLOCATORS: [&str; 8] = [
    "malloc",
    "calloc",
    "dlmalloc",
    "dlcalloc",
    "_Znwm",
    "_Znam",
    "operator new(unsigned long)",
    "operator new[](unsigned long)",
];

pub struct CMemory {
    stack_pointer: Option<GlobalId>,
    constant_data: Option<Range>,
    /// The functions that return a new object.
    allocators: EntitySet<FuncId>,
}

/// Objects that lie apart from each other.
#[derive(PartialEq)]
enum Object {
    /// Static data, or whatever a parameter points to: it is older than this call of the function.
    Old,
    /// The stack below the pointer.
    Frame,
    /// What this call of the allocator returned.
    Allocated(Value),
}

impl CMemory {
    /// Whether the conventions can hold of `module`: they are those of one memory, with 32-bit addresses.
    pub fn suits(module: &Module) -> bool {
        matches!(module.memories.values().as_slice(), [memory] if memory.limits.index == Type::I32)
    }

    /// None unless the user has promised it, of a module that it suits.
    pub fn new(program: &Program) -> Option<CMemory> {
        let module = &program.module;
        if !program.promises.c_memory || !CMemory::suits(module) {
            return None;
        }
        let mut allocators = EntitySet::new();
        for (id, func) in module.funcs.iter() {
            if func.name.as_deref().is_some_and(|name| ALLOCATORS.contains(&name)) {
                allocators.insert(id);
            }
        }
        Some(CMemory {
            stack_pointer: stack_pointer(module),
            constant_data: constant_data(module),
            allocators,
        })
    }

    pub fn stack_pointer(&self) -> Option<GlobalId> {
        self.stack_pointer
    }

    pub fn is_constant(&self, region: &Region) -> bool {
        self.constant_data.is_some_and(|data| data.includes(region.absolute))
    }

    pub fn are_apart(&self, function: &Function, a: &Region, b: &Region) -> bool {
        match (self.object(function, a), self.object(function, b)) {
            (Some(a), Some(b)) => a != b,
            _ => false,
        }
    }

    fn object(&self, function: &Function, region: &Region) -> Option<Object> {
        let Relative { base, offsets } = region.range_base;
        let is_below_base = offsets.min() > i32::MAX as u64;
        match function.op(base) {
            Op::Const(_) => Some(Object::Old),
            Op::Param if function.params(Block::ENTRY).binary_search(&base).is_ok() => Some(Object::Old),
            Op::GlobalGet(global) if Some(global) == self.stack_pointer && is_below_base => {
                Some(Object::Frame)
            }
            // Below the object is the allocator's header.
            Op::Call(func) if self.allocators.contains(func) && offsets.is_non_negative() => {
                Some(Object::Allocated(base))
            }
            _ => None,
        }
    }
}

/// The global that has the stack pointer's name, or the first global if that has no name.
fn stack_pointer(module: &Module) -> Option<GlobalId> {
    let named = module.globals.iter().find(|(_, global)| global.name.as_deref() == Some(STACK_POINTER));
    let first_if_unnamed = module.globals.iter().next().filter(|(_, global)| global.name.is_none());
    let (id, global) = named.or(first_if_unnamed)?;
    if global.mutable && global.ty == Type::I32 { Some(id) } else { None }
}

/// The addresses of the segment that has the name of constant data.
fn constant_data(module: &Module) -> Option<Range> {
    for data in module.datas.values() {
        if let SegmentMode::Active { offset: Init::Const(start), .. } = data.mode
            && data.name.as_deref() == Some(CONSTANT_DATA)
            && !data.bytes.is_empty()
        {
            return Some(offsets(start.unsigned(), data.bytes.len() as u64));
        }
    }
    None
}
