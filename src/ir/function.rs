//! A function body: blocks with parameters, and instructions that are their own values.
//!
//! Between passes a function is *compact* (see `Function::compact`): every block is reachable, blocks
//! are numbered in reverse postorder, and nothing branches to the entry. The graph may be irreducible.

use std::ops::{Index, IndexMut, Range};
use std::sync::OnceLock;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use smallvec::SmallVec;

use super::{Changes, Const, ConstBits, Family, Gc, Op, Position, Type, Weight};
use crate::support::truncate;

/// An instruction, a block parameter or a constant, and the value that it yields if it has a type.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "b");

impl Block {
    /// Its parameters are the function's.
    pub const ENTRY: Block = Block(0);
}

/// Some values, stored in their function: `function[list]` is the slice.
#[derive(Clone, Copy, Debug, Default)]
pub struct List {
    start: u32,
    len: u32,
}

impl List {
    pub fn len(self) -> usize {
        self.len as usize
    }

    /// The values that have been added to `lists` since it had this length.
    pub(super) fn since(start: usize, lists: &[Value]) -> List {
        List { start: start as u32, len: (lists.len() - start) as u32 }
    }

    pub(super) fn range(self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

/// A transfer of control, with an argument for each parameter of its target.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub target: Block,
    pub args: List,
    /// How often it is taken, beside the other edges of its exit. Unless they all have a weight,
    /// `analysis::Frequencies` makes its own guess.
    pub weight: Option<Weight>,
}

impl Edge {
    pub fn new(target: Block, args: List) -> Edge {
        Edge { target, args, weight: None }
    }
}

/// How a block ends.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    /// Takes the only edge.
    Jump,
    /// Takes edge 0 if the operand is nonzero, and otherwise edge 1.
    Branch,
    /// Takes the edge whose number the operand selects from this list. The last entry is the default.
    Switch(Box<[u32]>),
    /// Returns the operands.
    Return,
    /// Traps.
    #[default]
    Unreachable,
}

impl Exit {
    /// The position of the edge that a branch or a switch takes on this operand.
    pub fn edge_taken(&self, selector: Const) -> usize {
        match self {
            Exit::Switch(cases) => cases[(selector.unsigned() as usize).min(cases.len() - 1)] as usize,
            _ => usize::from(selector.bits() == 0),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: List,
    pub insts: Vec<Value>,
    pub exit: Exit,
    /// The operands of `exit`.
    pub operands: List,
    pub edges: SmallVec<[Edge; 2]>,
    pub exit_position: Position,
}

impl BlockData {
    /// The number of instructions, with the exit as one, as a measure of the code that they become.
    pub fn size(&self) -> usize {
        self.insts.len() + 1
    }

    /// Takes over the exit of `other`, which is left to trap.
    pub fn take_exit_of(&mut self, other: &mut BlockData) {
        self.exit = std::mem::take(&mut other.exit);
        self.operands = std::mem::take(&mut other.operands);
        self.edges = std::mem::take(&mut other.edges);
        self.exit_position = other.exit_position;
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Inst {
    pub op: Op,
    pub args: List,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub blocks: PrimaryMap<Block, BlockData>,
    pub(super) insts: PrimaryMap<Value, Inst>,
    pub(super) types: Vec<Option<Type>>,
    pub(super) positions: Vec<Position>,
    /// The contents of every [`List`].
    pub(super) lists: Vec<Value>,
    /// The bits of the vector constants.
    pub(super) vectors: Vec<u128>,
    /// Whatever changes `insts` empties this.
    pub(super) inventory: OnceLock<Box<[Op]>>,
    /// How many values it had when it was last compact. Those after them are new.
    pub(super) compact_count: usize,
    pub changes: Changes,
    /// The position that new instructions and exits get. A pass sets it to that of what they stand for.
    pub current_position: Position,
    /// Where its body starts in the input.
    pub entry_position: Position,
    /// How often it is entered in a run of the program. The inliner estimates this where it is not known.
    pub entry_count: Option<Weight>,
}

impl Function {
    /// A function with no blocks yet, which is to take the place of `original`. It is entered as often, and
    /// its code has the position of the original's entry.
    pub fn standing_for(original: &Function) -> Function {
        Function {
            current_position: original.entry_position,
            entry_position: original.entry_position,
            entry_count: original.entry_count,
            ..Function::default()
        }
    }

    /// Makes room for so many more blocks and values.
    pub fn reserve(&mut self, blocks: usize, values: usize) {
        self.blocks.reserve(blocks);
        self.insts.reserve(values);
        self.types.reserve(values);
        self.positions.reserve(values);
        self.lists.reserve(values * 2);
    }

    /// How often it was entered in training, if a profile has counts for it.
    pub fn measured_entries(&self) -> Option<f32> {
        Weight::if_measured(self.entry_count)
    }

    /// Whether a profile says that training never entered it.
    pub fn never_ran(&self) -> bool {
        self.measured_entries() == Some(0.0)
    }

    pub fn value_count(&self) -> usize {
        self.insts.len()
    }

    /// The sum of its blocks' sizes.
    pub fn size(&self) -> usize {
        self.blocks.values().map(BlockData::size).sum()
    }

    pub fn makes_call(&self, block: Block) -> bool {
        self.blocks[block].insts.iter().any(|&inst| self.op(inst).is_call())
    }

    /// Whether a compact function has an edge that goes back.
    pub fn has_loop(&self) -> bool {
        self.blocks.iter().any(|(block, data)| data.edges.iter().any(|edge| edge.target <= block))
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        self.insts.keys()
    }

    /// The operation of every value. In a compact function this is quicker than going block by block.
    pub fn ops(&self) -> impl Iterator<Item = Op> {
        self.insts.values().map(|inst| inst.op)
    }

    pub fn op(&self, value: Value) -> Op {
        self.insts[value].op
    }

    pub fn args(&self, value: Value) -> &[Value] {
        &self[self.insts[value].args]
    }

    pub fn arg_list(&self, value: Value) -> List {
        self.insts[value].args
    }

    /// The value that a load, a store, or an access to a global or to one field reads or writes.
    #[inline]
    pub fn accessed_value(&self, access: Value) -> Value {
        match self.op(access) {
            Op::Store(_) | Op::Gc(Gc::StructSet(_)) => self.args(access)[1],
            Op::Gc(Gc::ArraySet(_)) => self.args(access)[2],
            Op::GlobalSet(_) => self.args(access)[0],
            _ => access,
        }
    }

    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        let args = self.insts[value].args;
        &mut self[args]
    }

    /// The type of what `inst` yields, if it yields anything.
    pub fn result_type(&self, inst: Value) -> Option<Type> {
        self.types[inst.index()]
    }

    pub fn position(&self, inst: Value) -> Position {
        self.positions[inst.index()]
    }

    pub fn set_position(&mut self, inst: Value, position: Position) {
        self.positions[inst.index()] = position;
    }

    /// The type of an operand.
    pub fn ty(&self, value: Value) -> Type {
        self.result_type(value).expect("an operand has a type")
    }

    pub fn params(&self, block: Block) -> &[Value] {
        &self[self.blocks[block].params]
    }

    /// The operands of the block's exit.
    pub fn operands(&self, block: Block) -> &[Value] {
        &self[self.blocks[block].operands]
    }

    #[inline]
    pub fn constant(&self, value: Value) -> Option<Const> {
        let Op::Const(ConstBits(bits)) = self.op(value) else { return None };
        let ty = self.ty(value);
        Some(Const::new(ty, if ty == Type::V128 { self.vectors[bits as usize] } else { bits.into() }))
    }

    /// The sign-extended value of an integer constant.
    #[inline]
    pub fn int(&self, value: Value) -> Option<i64> {
        let Op::Const(ConstBits(bits)) = self.op(value) else { return None };
        match self.ty(value) {
            Type::I32 => Some((bits as i32).into()),
            Type::I64 => Some(bits as i64),
            _ => None,
        }
    }

    /// The family and operands of `value`, if it is a primitive.
    pub fn as_prim(&self, value: Value) -> Option<(Family, &[Value])> {
        let Op::Prim(prim) = self.op(value) else { return None };
        Some((prim.family(), self.args(value)))
    }

    /// Every instruction that is in a block, in order.
    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.values().flat_map(|block| block.insts.iter().copied())
    }

    pub fn add_list(&mut self, values: impl IntoIterator<Item = Value>) -> List {
        let start = self.lists.len();
        self.lists.extend(values);
        List::since(start, &self.lists)
    }

    /// A copy of `list` with `more` after it.
    pub fn extended_list(&mut self, list: List, more: impl IntoIterator<Item = Value>) -> List {
        let start = self.lists.len() as u32;
        self.lists.extend_from_within(list.range());
        List { start, len: list.len + self.add_list(more).len }
    }

    /// Shortens `list`, in place, to the values whose positions `keep` accepts.
    pub fn retained_list(&mut self, list: List, mut keep: impl FnMut(&Function, usize) -> bool) -> List {
        let mut len = 0;
        for position in 0..list.len() {
            if keep(self, position) {
                self[list][len] = self[list][position];
                len += 1;
            }
        }
        List { start: list.start, len: len as u32 }
    }

    /// Creates an instruction that is not yet in any block. A reference gets the top of its type.
    pub fn add_inst(&mut self, op: Op, args: &[Value], ty: Option<Type>) -> Value {
        let args = self.add_list(args.iter().copied());
        self.types.push(ty.map(Type::top));
        self.positions.push(self.current_position);
        self.inventory.take();
        self.insts.push(Inst { op, args })
    }

    /// Creates an instruction at the end of `block`.
    pub fn append(&mut self, block: Block, op: Op, args: &[Value], ty: Option<Type>) -> Value {
        let inst = self.add_inst(op, args, ty);
        self.blocks[block].insts.push(inst);
        inst
    }

    /// Makes `inst` another operation of the same type.
    pub fn replace(&mut self, inst: Value, op: Op, args: &[Value]) {
        self.insts[inst] = Inst { op, args: self.add_list(args.iter().copied()) };
        self.inventory.take();
        self.changes.add(1);
    }

    /// Changes the operation of `inst`, and keeps its operands.
    pub fn set_op(&mut self, inst: Value, op: Op) {
        self.insts[inst].op = op;
        self.inventory.take();
    }

    pub fn set_result_type(&mut self, inst: Value, ty: Option<Type>) {
        self.types[inst.index()] = ty.map(Type::top);
    }

    /// Gives a reference a narrow type. Only the encoder wants one, and no pass may run afterwards.
    pub fn narrow_type(&mut self, value: Value, ty: Type) {
        self.types[value.index()] = Some(ty);
    }

    pub fn add_const(&mut self, constant: Const) -> Value {
        let bits = if constant.ty() == Type::V128 {
            self.vectors.push(constant.bits());
            self.vectors.len() as u64 - 1
        } else {
            constant.unsigned()
        };
        self.types.push(Some(constant.ty()));
        self.positions.push(Position::UNKNOWN);
        self.insts.push(Inst { op: Op::Const(ConstBits(bits)), args: List::default() })
    }

    /// Creates a parameter that is not yet in any block's list.
    pub fn add_param(&mut self, ty: Type) -> Value {
        self.add_inst(Op::Param, &[], Some(ty))
    }

    /// Creates a block that traps.
    pub fn add_block(&mut self, params: &[Type]) -> Block {
        let params: SmallVec<[Value; 8]> = params.iter().map(|&ty| self.add_param(ty)).collect();
        let params = self.add_list(params);
        self.blocks.push(BlockData { params, ..BlockData::default() })
    }

    /// Replaces the block's exit. Unless there is a current position, it keeps the old exit's.
    pub fn set_exit(&mut self, block: Block, exit: Exit, operands: &[Value], edges: &[Edge]) {
        let operands = self.add_list(operands.iter().copied());
        let data = &mut self.blocks[block];
        data.exit = exit;
        data.operands = operands;
        data.edges = SmallVec::from_slice(edges);
        if self.current_position.is_known() {
            data.exit_position = self.current_position;
        }
    }
}

/// How much a function held at some moment.
#[derive(Clone, Copy)]
pub struct Checkpoint {
    blocks: usize,
    values: usize,
    lists: usize,
    vectors: usize,
}

impl Function {
    pub fn checkpoint(&self) -> Checkpoint {
        let (blocks, values) = (self.blocks.len(), self.value_count());
        Checkpoint { blocks, values, lists: self.lists.len(), vectors: self.vectors.len() }
    }

    /// Drops all that has been added since `checkpoint`, to which nothing older may refer.
    pub fn roll_back(&mut self, checkpoint: Checkpoint) {
        truncate(&mut self.blocks, checkpoint.blocks);
        truncate(&mut self.insts, checkpoint.values);
        self.types.truncate(checkpoint.values);
        self.positions.truncate(checkpoint.values);
        self.lists.truncate(checkpoint.lists);
        self.vectors.truncate(checkpoint.vectors);
        self.inventory.take();
    }
}

impl Index<List> for Function {
    type Output = [Value];

    fn index(&self, list: List) -> &[Value] {
        &self.lists[list.range()]
    }
}

impl IndexMut<List> for Function {
    fn index_mut(&mut self, list: List) -> &mut [Value] {
        &mut self.lists[list.range()]
    }
}
