//! A function as a graph of stack code, with locals in place of SSA values.

use cranelift_entity::PrimaryMap;
use smallvec::{SmallVec, smallvec};

use crate::analysis::Cfg;
use crate::encode::prepare::call_suffixes::{Pad, Unwind};
use crate::encode::stack::instr::{Instr, Local};
use crate::ir::{Block, Type};

/// How a node ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Transfer {
    Jump,
    /// To the first target if the condition is nonzero, and otherwise to the second. A hint says whether the first
    /// is likely.
    Branch(Option<bool>),
    /// Tests the reference that the code leaves, and jumps to the first target or goes on to the second. The one for
    /// a passed test gets the reference as its input, and so does the other unless it is sure to be null.
    BranchOn(ReferenceTest),
    /// The targets are the whole table, with the default last.
    Switch,
    /// The node is a pad. It has no code, only exceptions lead to it, and it has a target for each clause.
    Catch(Pad),
    /// The node has no code and no targets, and every return is a jump to it.
    Return,
    #[default]
    Unreachable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ReferenceTest {
    /// A type that the reference has.
    pub operand: Type,
    /// The type that passes. Without one, any reference does but null.
    pub cast: Option<Type>,
    pub jumps_if_passed: bool,
}

pub type Targets = SmallVec<[Block; 2]>;

/// A node's place in the order of the source, which stands where nothing else decides.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(u32);

impl Rank {
    pub const FIRST: Rank = Rank(0);
    pub const LAST: Rank = Rank(u32::MAX);

    pub fn of(block: Block) -> Rank {
        Rank(2 * block.as_u32() + 1)
    }

    pub fn just_before(block: Block) -> Rank {
        Rank(2 * block.as_u32())
    }
}

#[derive(Clone, Default)]
pub struct Node {
    /// The type of the value that it finds on the stack. Only forward edges lead to a node that has one.
    pub input: Option<Type>,
    /// Leaves only a condition, an index, or the input of the target.
    pub code: Vec<Instr>,
    pub transfer: Transfer,
    pub targets: Targets,
    /// Where its code throws to, or where a pad sends what it does not catch. That is never backward.
    pub unwind: Unwind,
    pub rank: Rank,
}

impl Node {
    pub fn jump(code: Vec<Instr>, target: Block, rank: Rank) -> Node {
        Node { code, transfer: Transfer::Jump, targets: smallvec![target], rank, ..Node::default() }
    }

    pub fn is_pad(&self) -> bool {
        matches!(self.transfer, Transfer::Catch(_))
    }

    /// Its targets, and its pad.
    pub fn successors(&self) -> impl Iterator<Item = Block> {
        let pad = if let Unwind::To(pad) = self.unwind { Some(pad) } else { None };
        self.targets.iter().copied().chain(pad)
    }

    /// Where it goes, if it ends in a jump.
    pub fn jump_target(&self) -> Option<Block> {
        if self.transfer == Transfer::Jump { Some(self.targets[0]) } else { None }
    }
}

pub struct Graph {
    /// Nothing leads to the first, which is the entry.
    pub nodes: PrimaryMap<Block, Node>,
    /// The parameters come first.
    pub locals: PrimaryMap<Local, Type>,
}

impl Graph {
    pub fn cfg(&self) -> Cfg {
        Cfg::from_successors(self.nodes.values().map(Node::successors))
    }

    /// Makes each edge lead to the node that `new_target` gives for its present one.
    pub fn retarget(&mut self, new_target: impl Fn(Block) -> Block) {
        for node in self.nodes.values_mut() {
            for target in &mut node.targets {
                *target = new_target(*target);
            }
            if let Unwind::To(pad) = &mut node.unwind {
                *pad = new_target(*pad);
            }
        }
    }
}
