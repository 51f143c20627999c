//! Finding the scalar values that can share a vector.
//!
//! A *pack* is a list of values, one for each lane. Where they all come from the same operator, their operands
//! form packs in turn (Larsen and Amarasinghe, *Exploiting Superword Level Parallelism*):
//!
//! ```text
//! store p+0, (load q+0) * c                 store p, *
//! store p+8, (load q+8) * c        =>               / \
//!                                             load q   [c, c]
//! ```
//!
//! The [`Scope`] says where that ends. The depth is bounded, and each pack is looked at once.

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Obstacle;
use crate::analysis::{Range, Ranges};
use crate::ir::{Access, Avx, Family, Function, Op, Prim, Type, Value};

const MAX_DEPTH: u32 = 48;
const MAX_NODES: usize = 256;

pub type Pack = SmallVec<[Value; 8]>;

/// A node comes after its operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct NodeId(u32);
entity_impl!(NodeId);

pub struct Node {
    pub pack: Pack,
    pub kind: Kind,
    /// The type of each of its values.
    pub ty: Type,
    /// It includes each of its values.
    pub range: Range,
}

pub enum Kind {
    /// Loads of the same kind. This is the first one's access.
    Load(Access),
    /// Values that are computed as scalars, and then put into the lanes.
    Scalars,
    /// Integers that each grow by `stride` on every trip of a loop.
    Counters {
        stride: i64,
    },
    Operation {
        op: Op,
        operands: SmallVec<[NodeId; 3]>,
    },
}

/// The code that is being vectorized, which decides where a graph ends.
pub trait Scope {
    /// What `pack` is, unless it is to be taken apart.
    fn leaf(&self, pack: &[Value]) -> Result<Option<Kind>, Obstacle>;

    /// What becomes of a pack that cannot be taken apart, for this reason.
    fn fallback(&self, obstacle: Obstacle) -> Result<Kind, Obstacle>;

    /// Whether two loads read near each other.
    fn are_neighbors(&self, a: Value, b: Value) -> bool;
}

#[derive(Default)]
pub struct Graph {
    pub nodes: PrimaryMap<NodeId, Node>,
}

impl Graph {
    /// The widest lane, if each `i32` takes `integer_bits`.
    pub fn widest_lane(&self, integer_bits: u32) -> u32 {
        self.nodes.values().map(|node| lane_bits(node.ty, integer_bits)).max().unwrap_or(integer_bits)
    }

    /// The most bits that an `i32` is loaded with.
    pub fn widest_integer_load(&self) -> u32 {
        let mut widest = 8;
        for node in self.nodes.values() {
            if let (Kind::Load(access), Type::I32) = (&node.kind, node.ty) {
                widest = widest.max(u32::from(access.bytes) * 8);
            }
        }
        widest
    }
}

/// The width of a lane that holds a `ty`.
pub fn lane_bits(ty: Type, integer_bits: u32) -> u32 {
    if ty == Type::I32 { integer_bits } else { ty.bits() }
}

pub struct Builder<'a, S> {
    function: &'a Function,
    ranges: &'a Ranges,
    scope: &'a S,
    graph: Graph,
    known: FxHashMap<Pack, NodeId>,
}

impl<'a, S: Scope> Builder<'a, S> {
    pub fn new(function: &'a Function, ranges: &'a Ranges, scope: &'a S) -> Self {
        Builder { function, ranges, scope, graph: Graph::default(), known: FxHashMap::default() }
    }

    pub fn add_root(&mut self, pack: Pack) -> Result<NodeId, Obstacle> {
        self.add(pack, 0)
    }

    pub fn finish(self) -> Graph {
        self.graph
    }

    fn add(&mut self, pack: Pack, depth: u32) -> Result<NodeId, Obstacle> {
        if let Some(&id) = self.known.get(&pack) {
            return Ok(id);
        }
        let ty = self.function.ty(pack[0]);
        if ty.is_reference() || pack.iter().any(|&value| self.function.ty(value) != ty) {
            return Err(Obstacle("its lanes would not hold numbers of one type"));
        }
        let kind = match self.scope.leaf(&pack)? {
            Some(kind) => kind,
            None => match self.common_operator(&pack, depth) {
                Ok(op) => self.take_apart(op, &pack, depth)?,
                Err(obstacle) => self.scope.fallback(obstacle)?,
            },
        };
        let mut range = self.ranges[pack[0]];
        for &value in &pack[1..] {
            range = range.union(self.ranges[value]);
        }
        let id = self.graph.nodes.push(Node { pack: pack.clone(), kind, ty, range });
        self.known.insert(pack, id);
        Ok(id)
    }

    fn common_operator(&self, pack: &[Value], depth: u32) -> Result<Op, Obstacle> {
        let op = self.function.op(pack[0]);
        if depth == MAX_DEPTH || self.graph.nodes.len() >= MAX_NODES {
            return Err(Obstacle("it is too large"));
        }
        if !has_vector_form(op) {
            return Err(NO_VECTOR_FORM);
        }
        if pack.iter().any(|&value| self.function.op(value) != op) {
            return Err(Obstacle("it treats neighboring elements differently"));
        }
        // The lanes of a vector shift all go the same distance.
        if let Op::Prim(prim) = op
            && is_shift(prim.family())
            && pack.iter().any(|&value| self.function.args(value)[1] != self.function.args(pack[0])[1])
        {
            return Err(UNEQUAL_SHIFTS);
        }
        Ok(op)
    }

    fn take_apart(&mut self, op: Op, pack: &[Value], depth: u32) -> Result<Kind, Obstacle> {
        let first = self.function.args(pack[0]);
        let commutes = matches!(op, Op::Prim(prim) if prim.family().swapped() == Some(prim.family()));
        let mut operand_packs = vec![Pack::new(); first.len()];
        for &value in pack {
            let mut args: SmallVec<[Value; 3]> = SmallVec::from_slice(self.function.args(value));
            if commutes && self.likeness(first, &[args[1], args[0]]) > self.likeness(first, &args) {
                args.swap(0, 1);
            }
            for (operand_pack, arg) in operand_packs.iter_mut().zip(args) {
                operand_pack.push(arg);
            }
        }
        let mut operands = SmallVec::new();
        for operand_pack in operand_packs {
            operands.push(self.add(operand_pack, depth + 1)?);
        }
        // Filling one vector from scalars is cheaper than filling two and combining them.
        if operands.iter().filter(|&&operand| self.is_costly_to_fill(operand)).count() > 1
            && let Ok(kind) = self.scope.fallback(NO_VECTOR_FORM)
        {
            return Ok(kind);
        }
        Ok(Kind::Operation { op, operands })
    }

    fn is_costly_to_fill(&self, node: NodeId) -> bool {
        let Node { pack, kind, .. } = &self.graph.nodes[node];
        matches!(kind, Kind::Scalars)
            && pack.iter().any(|&value| value != pack[0] && self.function.constant(value).is_none())
    }

    /// How well each of `others` would share a pack with the one of `firsts` at the same position.
    fn likeness(&self, firsts: &[Value], others: &[Value]) -> u32 {
        let mut score = 0;
        for (&a, &b) in firsts.iter().zip(others) {
            score += match (self.function.op(a), self.function.op(b)) {
                _ if a == b => 2,
                (Op::Load(_), Op::Load(_)) => 1 + u32::from(self.scope.are_neighbors(a, b)),
                (Op::Const(_), Op::Const(_)) => 1,
                (first, other) => u32::from(first == other),
            };
        }
        score
    }
}

pub const NO_VECTOR_FORM: Obstacle = Obstacle("one of its operators has no vector form");
pub const UNEQUAL_SHIFTS: Obstacle = Obstacle("it shifts its elements by different counts");

pub fn is_shift(family: Family) -> bool {
    matches!(family, Family::Shl | Family::ShrS | Family::ShrU | Family::Rotl | Family::Rotr)
}

/// Whether `op` has a vector form for some width of lanes. `widen` has the last word.
fn has_vector_form(op: Op) -> bool {
    match op {
        Op::Prim(prim) if prim.shape().ty() == Type::V128 => true,
        Op::Prim(Prim::I32DivS | Prim::I32DivU | Prim::I32RemS | Prim::I32RemU) => true,
        Op::Prim(prim) => {
            let family = prim.family();
            !family.may_trap()
                && !matches!(family, Family::Clz | Family::Ctz | Family::Popcnt | Family::Splat)
        }
        Op::Select | Op::Shuffle | Op::Avx(Avx::Truncate(_)) => true,
        _ => false,
    }
}
