//! Where values are defined and used.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{Block, Function, Op, Value};

impl Function {
    /// The values that the block's exit reads: its operands, then the arguments of each edge.
    pub fn exit_uses(&self, block: Block) -> impl Iterator<Item = Value> {
        let args = self.blocks[block].edges.iter().flat_map(|edge| &self[edge.args]);
        self.operands(block).iter().chain(args).copied()
    }

    /// The values that the block's instructions and its exit read, once for each time.
    pub fn uses_in(&self, block: Block) -> impl Iterator<Item = Value> {
        let args = self.blocks[block].insts.iter().flat_map(|&inst| self.args(inst));
        args.copied().chain(self.exit_uses(block))
    }

    /// For each value's index, how many operands and arguments it is.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.value_count()];
        let mut count = |values: &[Value]| {
            for value in values {
                counts[value.index()] += 1;
            }
        };
        for data in self.blocks.values() {
            for &inst in &data.insts {
                count(self.args(inst));
            }
            count(&self[data.operands]);
            for edge in &data.edges {
                count(&self[edge.args]);
            }
        }
        counts
    }

    /// The same for a function that has just been compacted, and much quicker. For any other, the counts are rough.
    pub fn use_estimates(&self) -> Vec<u32> {
        let mut counts = vec![0; self.value_count()];
        for value in &self.lists {
            counts[value.index()] += 1;
        }
        // A parameter is in its block's list too.
        for (count, op) in counts.iter_mut().zip(self.ops()) {
            *count -= u32::from(matches!(op, Op::Param) & (*count > 0));
        }
        counts
    }

    /// The block's parameters and instructions.
    pub fn defined_in(&self, block: Block) -> impl Iterator<Item = Value> {
        self.params(block).iter().chain(&self.blocks[block].insts).copied()
    }

    /// The block that defines each value. For a constant that is the entry.
    pub fn homes(&self) -> SecondaryMap<Value, Block> {
        let mut homes = SecondaryMap::with_default(Block::ENTRY);
        homes.resize(self.value_count());
        for (block, data) in self.blocks.iter() {
            for &param in &self[data.params] {
                homes[param] = block;
            }
            for &inst in &data.insts {
                homes[inst] = block;
            }
        }
        homes
    }
}
