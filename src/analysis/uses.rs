//! Where values are defined and used.

use cranelift_entity::EntityRef;

use crate::ir::{Block, Function};

/// For each value's index, how many operands and arguments it is.
pub fn use_counts(function: &Function) -> Vec<u32> {
    let mut counts = vec![0; function.value_count()];
    for (block, data) in function.blocks.iter() {
        let args = data.insts.iter().flat_map(|&inst| function.args(inst)).copied();
        args.chain(function.exit_uses(block)).for_each(|value| counts[value.index()] += 1);
    }
    counts
}

/// For each value's index, the block that defines it. For a constant that is the entry.
pub fn homes(function: &Function) -> Vec<Block> {
    let mut homes = vec![Block::ENTRY; function.value_count()];
    for (block, data) in function.blocks.iter() {
        function.params(block).iter().chain(&data.insts).for_each(|value| homes[value.index()] = block);
    }
    homes
}
