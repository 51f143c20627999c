//! The canonical ABI, as generated core functions.
//!
//! A `canon lower` of a lifted function becomes an *adapter*, which passes values straight from the caller's
//! parameters and memory to the callee's, and back. The host is one more instance, with a memory of its own and
//! no handle table, so the same adapters serve its functions, and it never calls back.
//!
//! | File | Generates |
//! |---|---|
//! | `adapter` | a call between instances |
//! | `transfer`, `scalars` | the passing of a value of any type |
//! | `resources` | `resource.new`, `resource.rep` and `resource.drop` |
//! | `routines` | instances of what is the same for every type, such as handle tables and transcoders |

mod adapter;
mod code;
mod resources;
mod routines;
mod scalars;
mod transfer;
mod trap;

use anyhow::Result;
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use wasm_encoder::BlockType;

pub use self::adapter::Passing;
pub use self::trap::Trap;

use self::code::Code;
use self::routines::Routines;
use self::transfer::Transfer;
use super::merge::{InstanceId, Merger};
use super::types::{FuncType, ResourceId, Types};
use crate::ir::{Entity, FuncId, MemoryId};
use crate::runtime::imports::CANONICAL_TRAPS;

/// A component instance.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instance(u32);
entity_impl!(Instance);

impl Instance {
    pub const HOST: Instance = Instance(0);
}

/// The numbers are those of `strings.wat`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    Utf8 = 0,
    Utf16 = 1,
    Latin1OrUtf16 = 2,
}

/// One end of a call: an instance, and the options of its `canon lift` or `canon lower`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Side {
    pub instance: Instance,
    pub memory: Option<MemoryId>,
    pub realloc: Option<FuncId>,
    pub encoding: Encoding,
}

impl Side {
    /// With no options.
    pub fn of(instance: Instance) -> Side {
        Side { instance, memory: None, realloc: None, encoding: Encoding::Utf8 }
    }

    fn memory(self) -> MemoryId {
        self.memory.expect("validation demands a memory for this type")
    }
}

/// A component's function.
pub struct Lifted {
    pub ty: FuncType,
    pub callee: Callee,
    pub side: Side,
    pub post_return: Option<FuncId>,
}

#[derive(Clone)]
pub enum Callee {
    Core(FuncId),
    /// A function of the host, which the merged module imports once it is needed.
    Import {
        module: String,
        name: String,
    },
}

pub struct Resource {
    /// The instance that defines it.
    pub instance: Instance,
    pub destructor: Option<Callee>,
}

pub struct Abi<'a> {
    pub merger: Merger<'a>,
    pub types: Types,
    pub resources: PrimaryMap<ResourceId, Resource>,
    /// The instance that made each one. The outermost component has none, and nor has the host.
    parents: PrimaryMap<Instance, Option<Instance>>,
    /// Whether any module has a tag. If none does, no call needs to stop exceptions.
    has_exceptions: bool,
    routines: FxHashMap<Routines, InstanceId>,
    transfers: FxHashMap<Transfer, FuncId>,
}

impl Abi<'_> {
    pub fn new(has_exceptions: bool) -> Self {
        Abi {
            merger: Merger::default(),
            types: Types::default(),
            resources: PrimaryMap::new(),
            parents: PrimaryMap::from_iter([None]),
            has_exceptions,
            routines: FxHashMap::default(),
            transfers: FxHashMap::default(),
        }
    }

    pub fn add_instance(&mut self, parent: Option<Instance>) -> Instance {
        self.parents.push(parent)
    }

    /// The host's end of any call. Its memory is the *exchange memory*.
    pub fn host(&mut self) -> Result<Side> {
        let Entity::Memory(memory) = self.export_of(Routines::Exchange, "memory")? else {
            unreachable!("an arena exports its memory")
        };
        Ok(Side { memory: Some(memory), ..Side::of(Instance::HOST) })
    }

    fn trap_function(&mut self, trap: Trap) -> FuncId {
        self.merger.import(CANONICAL_TRAPS, trap.message(), wasm_encoder::FuncType::new([], []))
    }

    fn trap(&mut self, code: &mut Code, trap: Trap) {
        code.call(self.trap_function(trap)).emit().unreachable();
    }

    /// Pops a condition, and traps if it holds.
    fn trap_if(&mut self, code: &mut Code, trap: Trap) {
        code.emit().if_(BlockType::Empty);
        self.trap(code, trap);
        code.emit().end();
    }
}
