//! What the decoder notes about a body's locals, for the search that follows.

use cranelift_entity::{SecondaryMap, entity_impl};

use crate::ir::{Block, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Local(u32);
entity_impl!(Local, "local");

/// The types of a function's locals, as runs of one type. A few bytes can declare 50,000 of them.
#[derive(Default)]
pub struct LocalTypes {
    /// The index at which each run ends, and its type.
    runs: Vec<(u32, Type)>,
    count: u32,
}

impl LocalTypes {
    pub fn declare(&mut self, count: u32, ty: Type) {
        self.count += count;
        self.runs.push((self.count, ty.top()));
    }

    pub fn of(&self, local: Local) -> Type {
        let run = self.runs.partition_point(|&(end, _)| end <= local.as_u32());
        let (_, ty) = self.runs[run];
        ty
    }
}

/// A value that a local has in a block.
#[derive(Clone, Copy)]
pub struct Binding {
    pub local: Local,
    pub block: Block,
    pub value: Value,
}

/// The blocks strictly between `entry` and `end`, which control enters only from `entry`.
#[derive(Clone, Copy)]
pub struct Construct {
    pub entry: Block,
    pub end: Block,
}

#[derive(Default)]
pub struct Notes {
    pub types: LocalTypes,
    /// Each value that is written, in the order of the code.
    pub writes: Vec<Binding>,
    /// Each placeholder for a local's value at the start of a block.
    pub placeholders: Vec<Binding>,
    /// For each join and loop header, the construct that its predecessors are in.
    pub constructs: SecondaryMap<Block, Option<Construct>>,
}
