//! Finishing a change to a function. There are no use lists: a pass notes replacements in a
//! [`Substitution`], unlinks what it no longer wants, and calls `compact` once.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxHashMap;

use super::{Block, Const, ConstBits, Function, List, Op, Position, Type, Value};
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
        self.order_blocks();
        self.compact_values(substitution);
        self.changes.add(1);
    }

    fn order_blocks(&mut self) {
        let successors = |block: Block| self.blocks[block].edges.iter().map(|edge| edge.target);
        let order = reverse_postorder(self.blocks.len(), successors, |block| block);
        let mut old = Vec::from(std::mem::take(&mut self.blocks));
        // New blocks leave spare room, which a copy gives back.
        if order.len() == old.capacity() && order.is_sorted() {
            self.blocks = old.into();
            return;
        }
        let mut numbers = vec![Block::ENTRY; old.len()];
        for (number, &block) in order.iter().enumerate() {
            numbers[block.index()] = Block::new(number);
        }
        self.blocks = order.iter().map(|block| std::mem::take(&mut old[block.index()])).collect();
        for data in self.blocks.values_mut() {
            for edge in &mut data.edges {
                edge.target = numbers[edge.target.index()];
            }
        }
    }

    /// Does all that [`compact`](Self::compact) would, if no block has gained or lost an edge.
    pub fn compact_values(&mut self, substitution: Substitution) {
        let mut blocks = std::mem::take(&mut self.blocks);
        let mut numbering = Numbering::new(self, substitution);
        // A definition dominates its uses, so in this order it has its number before they need it.
        for data in blocks.values_mut() {
            data.params = numbering.params(data.params);
            for inst in &mut data.insts {
                *inst = numbering.inst(*inst);
            }
            data.operands = numbering.operands(data.operands);
            for edge in &mut data.edges {
                edge.args = numbering.operands(edge.args);
            }
        }
        let Numbering { kept, lists, vectors, .. } = numbering;

        // A program is mostly these vectors, so each is made at exactly its size.
        self.blocks = blocks;
        self.insts = kept.iter().map(|&value| self.insts[value]).collect();
        self.types = kept.iter().map(|&value| self.result_type(value)).collect();
        self.positions = kept.iter().map(|&value| self.position(value)).collect();
        self.lists = lists.as_slice().into();
        self.vectors = vectors;

        let survivors = kept.iter().filter(|value| value.index() < self.compact_count).count();
        self.changes.add((self.compact_count - survivors) + (kept.len() - survivors));
        self.compact_count = kept.len();
        self.current_position = Position::UNKNOWN;
        self.inventory.take();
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
    let mut stack = Vec::with_capacity(count);
    stack.push((Block::ENTRY, false));
    while let Some((block, leaving)) = stack.pop() {
        if leaving {
            order.push(block);
        } else if !entered[block.index()] {
            entered[block.index()] = true;
            stack.push((block, true));
            let first = stack.len();
            for successor in successors(block) {
                if !entered[successor.index()] {
                    stack.push((successor, false));
                }
            }
            if stack.len() > first + 1 {
                stack[first..].sort_unstable_by_key(|&(successor, _)| rank(successor));
            }
        }
    }
    order.reverse();
    order
}

/// Gives the values that stay their new numbers. Their instructions stay in the old places, but come to refer to the
/// new `lists` and `vectors`.
struct Numbering<'a> {
    function: &'a mut Function,
    substitution: Substitution,
    /// For each old value's index, the new value that its uses get.
    numbers: Vec<PackedOption<Value>>,
    constants: FxHashMap<Const, Value>,
    /// For each new value's index, the old value.
    kept: Vec<Value>,
    lists: Vec<Value>,
    vectors: Vec<u128>,
}

impl<'a> Numbering<'a> {
    fn new(function: &'a mut Function, substitution: Substitution) -> Self {
        let count = function.value_count();
        Numbering {
            substitution,
            numbers: vec![None.into(); count],
            constants: FxHashMap::with_capacity_and_hasher(count / 6, Default::default()),
            kept: Vec::with_capacity(count),
            lists: Vec::with_capacity(function.lists.len()),
            vectors: vec![],
            function,
        }
    }

    fn params(&mut self, params: List) -> List {
        let start = self.lists.len();
        for index in params.range() {
            let param = self.function.lists[index];
            self.function.insts[param].args = List::default();
            let number = self.define(param);
            self.lists.push(number);
        }
        List::since(start, &self.lists)
    }

    #[inline]
    fn inst(&mut self, inst: Value) -> Value {
        self.function.insts[inst].args = self.operands(self.function.insts[inst].args);
        self.define(inst)
    }

    #[inline]
    fn define(&mut self, value: Value) -> Value {
        let number = Value::new(self.kept.len());
        self.kept.push(value);
        // One that has been replaced stays only for its effects.
        if !self.substitution.is_replaced(value) {
            self.numbers[value.index()] = number.into();
        }
        number
    }

    #[inline(always)]
    fn operands(&mut self, list: List) -> List {
        let start = self.lists.len();
        for index in list.range() {
            let value = self.function.lists[index];
            let number = match self.numbers[value.index()].expand() {
                Some(number) => number,
                None => self.first_use(value),
            };
            self.lists.push(number);
        }
        List::since(start, &self.lists)
    }

    /// Numbers a constant, or a value that stands for another.
    fn first_use(&mut self, value: Value) -> Value {
        let original = self.substitution.resolve(value);
        let number = match self.numbers[original.index()].expand() {
            Some(number) => number,
            None => self.constant(original),
        };
        self.numbers[original.index()] = number.into();
        self.numbers[value.index()] = number.into();
        number
    }

    fn constant(&mut self, value: Value) -> Value {
        let constant = self.function.constant(value).expect("a value is defined before it is used");
        *self.constants.entry(constant).or_insert_with(|| {
            if constant.ty() == Type::V128 {
                self.function.insts[value].op = Op::Const(ConstBits(self.vectors.len() as u64));
                self.vectors.push(constant.bits());
            }
            self.kept.push(value);
            Value::new(self.kept.len() - 1)
        })
    }
}
