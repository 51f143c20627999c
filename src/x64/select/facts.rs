//! What selection must know about each value before it meets the value's users. One forward pass.

use cranelift_entity::EntityRef;

use crate::ir::{Block, Family, Function, Op, State, Type, Value};

#[derive(Clone, Copy, Default)]
struct Fact {
    bound: u64,
    uses: u32,
    /// The uses as an address that can take in a sum.
    address_uses: u32,
    epoch: u32,
}

/// An *epoch* is a stretch of one block in which nothing is written and only loads can trap. Loads can
/// move freely within theirs, since they all trap alike.
pub struct Facts {
    values: Vec<Fact>,
    /// Each block's first epoch, and then one past the last block's last.
    first_epochs: Vec<u32>,
}

impl Facts {
    pub fn of(function: &Function) -> Facts {
        let unknown = |value| {
            let greatest =
                if function.result_type(value) == Some(Type::I32) { u32::MAX.into() } else { u64::MAX };
            Fact {
                bound: function.constant(value).map_or(greatest, |known| known.unsigned()),
                ..Fact::default()
            }
        };
        let mut facts = Facts { values: function.values().map(unknown).collect(), first_epochs: vec![1] };
        let mut epoch = 1;
        for (block, data) in function.blocks.iter() {
            for &inst in &data.insts {
                let (op, args) = (function.op(inst), function.args(inst));
                args.iter().for_each(|arg| facts.values[arg.index()].uses += 1);
                if let Op::Load(access) | Op::Store(access) = op {
                    let takes_sum = facts.adds_without_carry(args[0], access.offset);
                    facts.values[args[0].index()].address_uses += u32::from(takes_sum);
                }
                let bound = facts.derived_bound(function, inst).unwrap_or(u64::MAX);
                let fact = &mut facts.values[inst.index()];
                (fact.epoch, fact.bound) = (epoch, fact.bound.min(bound));
                let effects = op.effects();
                epoch += u32::from(
                    effects.writes != State::Nothing || effects.may_trap && !matches!(op, Op::Load(_)),
                );
            }
            function.exit_uses(block).for_each(|value| facts.values[value.index()].uses += 1);
            epoch += 1;
            facts.first_epochs.push(epoch);
        }
        facts
    }

    /// The greatest that an integer can be, read as unsigned.
    pub fn bound(&self, value: Value) -> u64 {
        self.values[value.index()].bound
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

    /// A bound that follows from the operands'. One past the type's range says nothing, since it may wrap.
    fn derived_bound(&self, function: &Function, inst: Value) -> Option<u64> {
        let ty = function.result_type(inst).filter(|ty| ty.is_integer())?;
        let args = function.args(inst);
        let bound = |position: usize| self.bound(args[position]);
        let count = || Some(function.int(args[1])? as u32 % ty.bits());
        let family = match function.op(inst) {
            Op::Load(access) if !access.signed => {
                return Some(u64::MAX >> (64 - 8 * u32::from(access.bytes)));
            }
            Op::Select => return Some(bound(0).max(bound(1))),
            Op::Prim(prim) => prim.family(),
            _ => return None,
        };
        match family {
            Family::And => Some(bound(0).min(bound(1))),
            Family::Or | Family::Xor => u64::MAX.checked_shr((bound(0) | bound(1)).leading_zeros()),
            Family::Add => bound(0).checked_add(bound(1)),
            Family::Mul => bound(0).checked_mul(bound(1)),
            Family::Shl => bound(0).checked_mul(1 << count()?),
            Family::ShrU => Some(bound(0) >> count().unwrap_or(0)),
            Family::RemU => bound(1).checked_sub(1),
            Family::Wrap | Family::ExtendU | Family::DivU => Some(bound(0)),
            Family::Clz | Family::Ctz | Family::Popcnt => Some(ty.bits().into()),
            _ => family.is_comparison().then_some(1),
        }
    }
}
