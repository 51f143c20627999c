//! What follows from the user's promise that a module is well-defined C, or the like.
//!
//! None of it holds for every module. It rests on the conventions of LLVM's WebAssembly target: a stack
//! in memory that grows down from a global, and the names of the allocator and of the constant data.

use cranelift_entity::EntityRef;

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
    /// For each function's index, whether it returns a new object.
    allocates: Vec<bool>,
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

    pub fn new(module: &Module) -> CMemory {
        let constant_data = module.datas.values().find_map(|data| match data.mode {
            SegmentMode::Active { offset: Init::Const(start), .. }
                if data.name.as_deref() == Some(CONSTANT_DATA) && !data.bytes.is_empty() =>
            {
                Some(offsets(start.unsigned(), data.bytes.len() as u64))
            }
            _ => None,
        });
        let allocates = |func: &FuncDecl| func.name.as_deref().is_some_and(|name| ALLOCATORS.contains(&name));
        CMemory {
            stack_pointer: CMemory::stack_pointer(module),
            constant_data,
            allocates: module.funcs.values().map(allocates).collect(),
        }
    }

    /// The global that has the stack pointer's name, or the first global if that has no name.
    pub fn stack_pointer(module: &Module) -> Option<GlobalId> {
        let named = module.globals.iter().find(|(_, global)| global.name.as_deref() == Some(STACK_POINTER));
        let (id, global) =
            named.or(module.globals.iter().next().filter(|(_, global)| global.name.is_none()))?;
        (global.mutable && global.ty == Type::I32 && CMemory::suits(module)).then_some(id)
    }

    pub fn is_constant(&self, region: &Region) -> bool {
        self.constant_data.is_some_and(|data| data.includes(region.absolute))
    }

    pub fn are_apart(&self, function: &Function, a: &Region, b: &Region) -> bool {
        self.object(function, a).zip(self.object(function, b)).is_some_and(|(a, b)| a != b)
    }

    fn object(&self, function: &Function, region: &Region) -> Option<Object> {
        let (base, offsets) = region.origin();
        match function.op(base) {
            Op::Const(_) => Some(Object::Old),
            Op::Param => function.params(Block::ENTRY).binary_search(&base).ok().map(|_| Object::Old),
            Op::GlobalGet(global)
                if Some(global) == self.stack_pointer && offsets.min() > i32::MAX as u64 =>
            {
                Some(Object::Frame)
            }
            // Below the object is the allocator's header.
            Op::Call(func) if self.allocates[func.index()] && offsets.is_non_negative() => {
                Some(Object::Allocated(base))
            }
            _ => None,
        }
    }
}
