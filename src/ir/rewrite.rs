//! Finishing a change to a function. There are no use lists: a pass notes replacements in a
//! [`Substitution`], unlinks what it no longer wants, and calls `compact` once.

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;

use super::function::Inst;
use super::{Block, Const, Function, List, Value};
use crate::support::UnionFind;

/// Values that stand for other values.
#[derive(Default)]
pub struct Substitution(UnionFind<Value>);

impl Substitution {
    /// Makes every use of `old` a use of `new`, which may be replaced in its turn.
    pub fn replace(&mut self, old: Value, new: Value) {
        self.0.merge_into(old, new);
    }

    pub fn resolve(&mut self, value: Value) -> Value {
        self.0.find(value)
    }

    /// Resolves each of `values` in place.
    pub fn apply(&mut self, values: &mut [Value]) {
        for value in values {
            *value = self.resolve(*value);
        }
    }

    pub fn is_replaced(&self, value: Value) -> bool {
        !self.0.is_leader(value)
    }
}

impl Function {
    /// Applies `substitution`, drops unreachable blocks and unlinked values, merges equal constants,
    /// and numbers blocks and values in reverse postorder. Linear.
    pub fn compact(&mut self, substitution: Substitution) {
        let successors = |block: Block| self.blocks[block].edges.iter().map(|edge| edge.target);
        let order = reverse_postorder(self.blocks.len(), successors, |block| block);
        let mut block_numbers = vec![Block::ENTRY; self.blocks.len()];
        let mut copier = Copier {
            new: Function::default(),
            numbers: vec![None; self.value_count()],
            constants: FxHashMap::default(),
            substitution,
        };
        copier.new.insts.reserve(self.value_count());
        copier.new.types.reserve(self.value_count());
        copier.new.positions.reserve(self.value_count());
        copier.new.lists.reserve(self.lists.len());
        for (number, &block) in order.iter().enumerate() {
            block_numbers[block.index()] = Block::new(number);
        }

        // A definition dominates its uses, so in this order it has its number before they need it.
        let mut blocks = PrimaryMap::with_capacity(order.len());
        for block in order {
            let mut data = std::mem::take(&mut self.blocks[block]);
            let first = copier.new.value_count();
            for &param in &self[data.params] {
                copier.define(self, param);
            }
            data.params = copier.new.add_list((first..first + data.params.len()).map(Value::new));
            for inst in &mut data.insts {
                *inst = copier.define(self, *inst);
            }
            data.operands = copier.list(self, data.operands);
            for edge in &mut data.edges {
                edge.target = block_numbers[edge.target.index()];
                edge.args = copier.list(self, edge.args);
            }
            blocks.push(data);
        }

        copier.new.blocks = blocks;
        copier.new.entry_position = self.entry_position;
        copier.new.entry_count = self.entry_count;
        *self = copier.new;
        self.positions.shrink_to_fit();
        self.insts.shrink_to_fit();
        self.types.shrink_to_fit();
        self.lists.shrink_to_fit();
    }
}

/// The blocks, of `count` in all, that the entry reaches, in reverse postorder. Where there is a choice, the
/// one of lower `rank` comes first.
pub fn reverse_postorder<Successors: Iterator<Item = Block>, Rank: Ord>(
    count: usize,
    successors: impl Fn(Block) -> Successors,
    rank: impl Fn(Block) -> Rank,
) -> Vec<Block> {
    let mut order = Vec::with_capacity(count);
    let mut entered = vec![false; count];
    let mut stack = vec![(Block::ENTRY, false)];
    while let Some((block, leaving)) = stack.pop() {
        if leaving {
            order.push(block);
        } else if !entered[block.index()] {
            entered[block.index()] = true;
            stack.push((block, true));
            let first = stack.len();
            stack.extend(successors(block).map(|successor| (successor, false)));
            stack[first..].sort_unstable_by_key(|&(successor, _)| rank(successor));
        }
    }
    order.reverse();
    order
}

struct Copier {
    new: Function,
    numbers: Vec<Option<Value>>,
    constants: FxHashMap<Const, Value>,
    substitution: Substitution,
}

impl Copier {
    fn define(&mut self, old: &Function, value: Value) -> Value {
        let Inst { op, args } = old.insts[value];
        let args = self.list(old, args);
        self.new.types.push(old.result_type(value));
        self.new.positions.push(old.position(value));
        let number = self.new.insts.push(Inst { op, args });
        // One that has been replaced stays only for its effects.
        if !self.substitution.is_replaced(value) {
            self.numbers[value.index()] = Some(number);
        }
        number
    }

    #[inline]
    fn list(&mut self, old: &Function, list: List) -> List {
        let start = self.new.lists.len();
        for &value in &old[list] {
            let number = self.numbers[value.index()].unwrap_or_else(|| self.first_use(old, value));
            self.new.lists.push(number);
        }
        self.new.list_since(start)
    }

    /// Numbers a constant, or a value that stands for another.
    fn first_use(&mut self, old: &Function, value: Value) -> Value {
        let original = self.substitution.resolve(value);
        let number = match self.numbers[original.index()] {
            Some(number) => number,
            None => {
                let constant = old.constant(original).expect("a value is defined before it is used");
                *self.constants.entry(constant).or_insert_with(|| self.new.add_const(constant))
            }
        };
        self.numbers[original.index()] = Some(number);
        self.numbers[value.index()] = Some(number);
        number
    }
}
