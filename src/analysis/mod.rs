//! Facts about the IR. Nothing here changes it, and all of it expects compact functions.

mod flow;
mod memory;
mod program;
mod values;

pub use flow::cfg::{Cfg, EdgeId, Pred};
pub use flow::dominators::{Dominators, LazyDominators, immediate_dominators};
pub use flow::frequency::{Frequencies, executed_instructions};
pub use flow::live_ranges;
pub use flow::liveness::{Live, Liveness};
pub use flow::loops::{Loop, LoopShape, Loops};
pub use memory::accesses::{Accesses, Group, Location};
pub use memory::alias::{Addresses, Place, Region, Within, offsets};
pub use memory::c_memory::CMemory;
pub use memory::constant_bytes::ConstantBytes;
pub use memory::fields::{FieldPlace, PrivateObjects, is_allocation};
pub use memory::footprint::{Area, Footprint, Globals, Memories};
pub use memory::mod_ref::ModRef;
pub use memory::reaching::{Answer, JoinId, Joins, Outlook, Search, Source};
pub use memory::touched::Touched;
pub use program::after_trap::AfterTrap;
pub use program::call_graph::{CallGraph, Callee, Node};
pub use program::entry_counts::{DirectCall, direct_calls, entry_counts};
pub use program::exposure::Exposure;
pub use program::heat::order_by_heat;
pub use program::import_effects;
pub use program::initial::{
    InitialState, MemoryContents, Placement, TableContents, tables as initial_tables,
};
pub use program::outside::outside_sees_objects;
pub use program::tables::{ConstantTables, TableFacts};
pub use values::constants::{Progress, Site, Solution, Solver, Surroundings};
pub use values::fact::{Fact, Identity, Referent};
pub use values::induction::{Comparison, Induction};
pub use values::range::Range;
pub use values::ranges::Ranges;
pub use values::references;
