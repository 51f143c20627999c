//! Leaving SSA form: which values share a variable, and where copies remain.
//!
//! A parameter and an argument join one *web* when their live ranges are disjoint. Any other argument
//! is copied. A copy on a conditional edge would need a block of its own, so it moves before the branch
//! if the web is dead there. It may move further up, to serve several edges, and a zero needs no copy
//! at all where the web has held nothing since the function began.
//!
//! Each move is sound because the range over which the web then holds the argument is checked against,
//! and added to, the web's own. Near linear in the size of the live ranges.

use std::cmp::Reverse;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::ranges::{Positions, live_ranges};
use crate::analysis::live_ranges::SpanSet;
use crate::analysis::{Cfg, Dominators, Pred};
use crate::encode::prepare::call_suffixes::CallSuffixes;
use crate::encode::stack::instr::Instr;
use crate::encode::stack::spelling::Operand;
use crate::encode::stack::stackify::StackBlocks;
use crate::ir::{Block, Exit, Function, Value};

/// How many blocks one moved copy may be live across.
const MAX_HOLD: usize = 200;

/// Gives `to` the value of `from`. The copies at one place happen all at once.
#[derive(Clone, Copy)]
pub struct Move {
    pub to: Value,
    pub from: Operand,
}

pub struct Webs {
    /// Leads, in steps, from a value to the one that stands for its web.
    parents: SecondaryMap<Value, Option<Value>>,
    /// The live range of each web.
    pub ranges: SecondaryMap<Value, SpanSet>,
    /// The copies that come just before each block's exit.
    pub before_exit: SecondaryMap<Block, Vec<Move>>,
    /// The copies on each edge, by its number in the [`Cfg`].
    pub on_edge: Vec<Vec<Move>>,
}

impl Webs {
    pub fn new(
        function: &Function,
        cfg: &Cfg,
        dominators: &Dominators,
        blocks: &StackBlocks,
        suffixes: &CallSuffixes,
    ) -> Webs {
        let (mut moves, mut edge_uses) = edge_moves(function, cfg, blocks);
        edge_uses.extend(moves.iter().filter_map(|(pred, step)| match step.from {
            Operand::Value(value) => Some((value, pred.block)),
            Operand::Const(_) => None,
        }));
        let positions = Positions::new(cfg, blocks);
        let mut webs = Webs {
            parents: SecondaryMap::new(),
            ranges: live_ranges(function, cfg, blocks, &positions, edge_uses.into_iter()),
            before_exit: SecondaryMap::new(),
            on_edge: vec![vec![]; cfg.edge_count()],
        };
        webs.coalesce(function, cfg, &moves);

        moves.retain(
            |(_, step)| !matches!(step.from, Operand::Value(from) if webs.of(from) == webs.of(step.to)),
        );
        let mut numbers = FxHashMap::default();
        let mut groups: Vec<(Move, Vec<Pred>)> = vec![];
        for (pred, Move { to, from }) in moves {
            let to = webs.of(to);
            let number = *numbers.entry((to, from)).or_insert_with(|| {
                groups.push((Move { to, from }, vec![]));
                groups.len() - 1
            });
            groups[number].1.push(pred);
        }
        groups.sort_by_key(|(_, edges)| Reverse(edges.len()));
        let mut placer =
            Placer { function, cfg, dominators, suffixes, positions, webs, held: SpanSet::default() };
        groups.iter().for_each(|(step, edges)| placer.place(*step, edges));
        placer.webs
    }

    /// The value that stands for the web of `value`.
    pub fn of(&self, mut value: Value) -> Value {
        while let Some(parent) = self.parents[value] {
            value = parent;
        }
        value
    }

    /// Joins the pairs that would cost the most copies first, and those around loops before others.
    fn coalesce(&mut self, function: &Function, cfg: &Cfg, moves: &[(Pred, Move)]) {
        let mut weights: FxHashMap<(Value, Value), u32> = FxHashMap::default();
        for &(pred, Move { to, from }) in moves {
            if let Operand::Value(from) = from
                && function.ty(from) == function.ty(to)
            {
                let goes_back = cfg.target(cfg.edge(pred)) <= pred.block;
                *weights.entry((to, from)).or_default() += 2 + u32::from(goes_back);
            }
        }
        let mut pairs: Vec<_> = weights.into_iter().map(|(pair, weight)| (Reverse(weight), pair)).collect();
        pairs.sort_unstable();
        let mut sizes = SecondaryMap::with_default(1u32);
        for (_, (to, from)) in pairs {
            let (a, b) = (self.of(to), self.of(from));
            if a != b && !self.ranges[a].intersects(&self.ranges[b]) {
                let (small, large) = if sizes[a] < sizes[b] { (a, b) } else { (b, a) };
                let ranges = std::mem::take(&mut self.ranges[small]);
                self.ranges[large].absorb(ranges);
                self.parents[small] = Some(large);
                sizes[large] += sizes[small];
            }
        }
    }
}

type EdgeMoves = (Vec<(Pred, Move)>, Vec<(Value, Block)>);

/// Every edge's arguments for the parameters that are read from a local, and the values that
/// conditional edges pass on the stack.
fn edge_moves(function: &Function, cfg: &Cfg, blocks: &StackBlocks) -> EdgeMoves {
    let mut is_read = SecondaryMap::with_default(false);
    for (block, data) in function.blocks.iter() {
        for instr in &blocks[block].code {
            if let Instr::Get(value) = *instr {
                is_read[value] = true;
            }
        }
        data.edges.iter().flat_map(|edge| &function[edge.args]).for_each(|&arg| is_read[arg] = true);
    }

    let (mut moves, mut pushed) = (vec![], vec![]);
    for block in cfg.blocks() {
        let data = &function.blocks[block];
        for (position, edge) in data.edges.iter().enumerate() {
            let pairs = function.params(edge.target).iter().zip(&function[edge.args]);
            for (index, (&to, &arg)) in pairs.enumerate() {
                let from = Operand::of(function, arg);
                if blocks[edge.target].stack_param != Some(index) {
                    moves.extend(is_read[to].then_some((Pred { block, position }, Move { to, from })));
                } else if data.exit != Exit::Jump && from == Operand::Value(arg) {
                    pushed.push((arg, block));
                }
            }
        }
    }
    (moves, pushed)
}

struct Placer<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    suffixes: &'a CallSuffixes,
    positions: Positions,
    webs: Webs,
    /// Where the web at hand is known to hold the operand at hand.
    held: SpanSet,
}

impl Placer<'_> {
    /// Places the copies of one operand to one web, for `edges` in the order of their sources.
    fn place(&mut self, step: Move, edges: &[Pred]) {
        for (index, &pred) in edges.iter().enumerate() {
            let block = pred.block;
            let is_conditional = self.function.blocks[block].exit != Exit::Jump;
            let next = edges.get(index + 1).map(|next| next.block);
            let placed = self.hold(step, &[block], None)
                || next.is_some_and(|next| {
                    self.hold(step, &[block, next], Some(self.common_dominator(block, next)))
                })
                || is_conditional && self.hold(step, &[block], Some(block));
            if !placed {
                self.webs.on_edge[self.cfg.edge(pred).index()].push(step);
            }
        }
        self.webs.ranges[step.to].absorb(std::mem::take(&mut self.held));
    }

    /// Tries to have the web hold the operand at the end of each of `blocks`, with a new copy in `host`.
    fn hold(&mut self, step: Move, blocks: &[Block], host: Option<Block>) -> bool {
        let is_zero = matches!(step.from, Operand::Const(constant) if constant.bits() == 0);
        let (mut stack, mut seen, mut intervals) = (blocks.to_vec(), FxHashSet::default(), vec![]);
        let mut needs_host = false;
        while let Some(block) = stack.pop() {
            if self.held.overlaps(self.positions.last(block)) || !seen.insert(block) {
                continue;
            }
            let is_host = host == Some(block);
            let interval = if is_host { self.positions.last(block) } else { self.positions.of(block) };
            if self.webs.ranges[step.to].overlaps(interval)
                || block == Block::ENTRY && !is_host && !is_zero
                // An exception would skip the copy.
                || is_host && self.suffixes.catches(block)
                || seen.len() + stack.len() > MAX_HOLD
            {
                return false;
            }
            intervals.push(interval);
            needs_host |= is_host;
            if !is_host {
                stack.extend(self.cfg.preds(block).iter().take(MAX_HOLD + 1).map(|pred| pred.block));
                if stack.len() > MAX_HOLD {
                    return false;
                }
            }
        }
        intervals.into_iter().for_each(|interval| self.held.insert(interval));
        if let Some(host) = host.filter(|_| needs_host) {
            self.webs.before_exit[host].push(step);
        }
        true
    }

    /// The nearest block that dominates both. It gives up, and says `a`, if that is far away.
    fn common_dominator(&self, a: Block, b: Block) -> Block {
        let ancestors = std::iter::successors(Some(a), |&block| self.dominators.parent(block));
        ancestors.take(MAX_HOLD).find(|&block| self.dominators.dominates(block, b)).unwrap_or(a)
    }
}
