//! What selection must know about each value before it meets the value's users. One forward pass.

use cranelift_entity::EntityRef;

use crate::analysis::{Cfg, Ranges};
use crate::ir::{Block, Function, Module, Op, State, Value};

#[derive(Clone, Copy, Default)]
struct Fact {
    uses: u32,
    /// The uses as an address that can take in a sum.
    address_uses: u32,
    epoch: u32,
}

/// An *epoch* is a stretch of one block in which nothing is written and only loads can trap. Loads can
/// move freely within theirs, since they all trap alike.
///
/// With threads, a load from a shared memory ends its epoch. So it keeps its order, and no user does its work.
/// That matters even to a program with no `volatile`: a comparison is made afresh for each of its users, and
/// two readings of one load could disagree.
pub struct Facts {
    values: Vec<Fact>,
    ranges: Ranges,
    /// Each block's first epoch, and then one past the last block's last.
    first_epochs: Vec<u32>,
}

impl Facts {
    pub fn of(module: &Module, function: &Function, cfg: &Cfg, has_threads: bool) -> Facts {
        let values = vec![Fact::default(); function.value_count()];
        let mut facts = Facts { values, ranges: Ranges::new(function, cfg), first_epochs: vec![1] };
        let mut epoch = 1;
        for (block, data) in function.blocks.iter() {
            for &inst in &data.insts {
                let (op, args) = (function.op(inst), function.args(inst));
                for arg in args {
                    facts.values[arg.index()].uses += 1;
                }
                if let Op::Load(access) | Op::Store(access) = op {
                    let takes_sum = facts.adds_without_carry(args[0], access.offset);
                    facts.values[args[0].index()].address_uses += u32::from(takes_sum);
                }
                facts.values[inst.index()].epoch = epoch;
                let effects = if has_threads { op.effects_in(module) } else { op.effects() };
                let traps_otherwise = effects.may_trap && !matches!(op, Op::Load(_));
                if effects.writes != State::Nothing || traps_otherwise {
                    epoch += 1;
                }
            }
            for value in function.exit_uses(block) {
                facts.values[value.index()].uses += 1;
            }
            epoch += 1;
            facts.first_epochs.push(epoch);
        }
        facts
    }

    /// The greatest that an integer can be, read as unsigned.
    pub fn bound(&self, value: Value) -> u64 {
        self.ranges[value].max()
    }

    /// Whether `address + offset` is sure to stay below 2^32.
    pub fn adds_without_carry(&self, address: Value, offset: u64) -> bool {
        self.bound(address).saturating_add(offset) <= u32::MAX.into()
    }

    pub fn has_one_use(&self, value: Value) -> bool {
        self.values[value.index()].uses == 1
    }

    /// Whether every user of a sum can compute it in an address.
    pub fn is_only_an_address(&self, value: Value) -> bool {
        let fact = self.values[value.index()];
        fact.uses == fact.address_uses
    }

    pub fn epoch(&self, inst: Value) -> u32 {
        self.values[inst.index()].epoch
    }

    pub fn exit_epoch(&self, block: Block) -> u32 {
        self.first_epochs[block.index() + 1] - 1
    }

    pub fn is_in(&self, inst: Value, block: Block) -> bool {
        (self.first_epochs[block.index()]..=self.exit_epoch(block)).contains(&self.epoch(inst))
    }
}
