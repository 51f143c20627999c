//! Turning locals into SSA values.
//!
//! While a body is decoded, a read whose value is not at hand yields a placeholder. Afterwards `search` finds
//! what each placeholder stands for, and adds block parameters where a local's values differ. Where that
//! would give a join many parameters on each of many edges, `join_trees` first splits the join.

mod join_trees;
mod notes;
mod search;

use cranelift_entity::SecondaryMap;

pub use notes::{Construct, Local, LocalTypes};

use super::budget::{Budget, TooComplex};
use crate::ir::{Block, Function, Substitution, Value};
use join_trees::Stretches;
use notes::{Binding, Notes};
use search::Outcome;

pub struct Locals {
    notes: Notes,
    known: SecondaryMap<Local, Option<Known>>,
    /// Counts the runs of blocks in which each continues the one before.
    run: u32,
}

/// A local's value, which is at hand until the run of blocks in which it was noted ends.
#[derive(Clone, Copy)]
struct Known {
    run: u32,
    value: Value,
}

impl Locals {
    pub fn new(types: LocalTypes) -> Locals {
        Locals { notes: Notes { types, ..Notes::default() }, known: SecondaryMap::new(), run: 0 }
    }

    pub fn get(&mut self, function: &mut Function, block: Block, local: Local) -> Value {
        if let Some(known) = self.known[local]
            && known.run == self.run
        {
            return known.value;
        }
        let value = function.add_param(self.notes.types.of(local));
        self.notes.placeholders.push(Binding { local, block, value });
        self.known[local] = Some(Known { run: self.run, value });
        value
    }

    pub fn set(&mut self, block: Block, local: Local, value: Value) {
        self.notes.writes.push(Binding { local, block, value });
        self.known[local] = Some(Known { run: self.run, value });
    }

    /// Notes that the next block is not simply a continuation of the last one.
    pub fn forget(&mut self) {
        self.run += 1;
    }

    /// Notes that `join` is the end or the header of `construct`.
    pub fn add_construct(&mut self, join: Block, construct: Construct) {
        self.notes.constructs[join] = Some(construct);
    }

    /// Adds the block parameters that locals need, and says what each placeholder stands for.
    pub fn resolve(
        mut self,
        function: &mut Function,
        budget: &mut Budget,
    ) -> Result<Substitution, TooComplex> {
        self.notes.writes.sort_by_key(|write| write.local);
        self.notes.placeholders.sort_by_key(|placeholder| placeholder.local);
        let mut stretches = Stretches::new();
        // Splitting leaves no wide join, so there are at most two rounds.
        loop {
            match search::run(function, &self.notes, &stretches, budget)? {
                Outcome::Resolved(substitution) => return Ok(substitution),
                Outcome::WideJoin => stretches = join_trees::split_wide_joins(function, budget)?,
            }
        }
    }
}
