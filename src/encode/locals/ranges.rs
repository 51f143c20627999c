//! Live ranges in stack code.
//!
//! The blocks lie in order along one line. Each has a position for its parameters, one for each
//! instruction, and a last one for copies that come just before its exit. A range starts at a write and
//! stops short of the last read, so one instruction's operand and its result may share a local.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::analysis::live_ranges::{Span, SpanSet, Spans};
use crate::analysis::{Cfg, Live, Liveness};
use crate::encode::stack::instr::Instr;
use crate::encode::stack::stackify::StackBlocks;
use crate::ir::{Block, Function, Value};

pub struct Positions {
    starts: Vec<u32>,
}

impl Positions {
    pub fn new(cfg: &Cfg, blocks: &StackBlocks) -> Positions {
        let mut starts = vec![0];
        cfg.blocks()
            .for_each(|block| starts.push(starts[block.index()] + blocks[block].code.len() as u32 + 2));
        Positions { starts }
    }

    pub fn of(&self, block: Block) -> Span {
        Span { start: self.starts[block.index()], end: self.starts[block.index() + 1] }
    }

    /// The position of the copies before the block's exit.
    pub fn last(&self, block: Block) -> Span {
        Span::at(self.of(block).end - 1)
    }
}

/// Where each value must be in its local. That is nowhere for one that never leaves the stack.
///
/// `edge_uses` are the values that are read as a block is left.
pub fn live_ranges(
    function: &Function,
    cfg: &Cfg,
    blocks: &StackBlocks,
    positions: &Positions,
    edge_uses: impl Iterator<Item = (Value, Block)>,
) -> SecondaryMap<Value, SpanSet> {
    let mut ranges: SecondaryMap<Value, SpanSet> = SecondaryMap::with_capacity(function.value_count());
    let mut definitions = SecondaryMap::with_default((Block::ENTRY, 0));
    let mut uses: Vec<_> = edge_uses.map(|(value, block)| (value, block, positions.of(block).end)).collect();
    for block in cfg.blocks() {
        let start = positions.of(block).start;
        let mut define = |value: Value, position| {
            definitions[value] = (block, position);
            ranges[value].insert(Span::at(position));
        };
        for (index, &param) in function.params(block).iter().enumerate() {
            if blocks[block].stack_param != Some(index) {
                define(param, start);
            }
        }
        for (position, instr) in (start + 1..).zip(&blocks[block].code) {
            match *instr {
                Instr::Get(value) => uses.push((value, block, position)),
                Instr::Set(value) | Instr::Tee(value) => define(value, position),
                _ => {}
            }
        }
    }

    uses.sort_unstable();
    let mut liveness = Liveness::new(cfg);
    let mut pieces = vec![];
    for uses in uses.chunk_by(|a, b| a.0 == b.0) {
        let value = uses[0].0;
        let (home, definition) = definitions[value];
        let start = |block| if block == home { definition } else { positions.of(block).start };
        let until = |block, end| Span { start: start(block), end };
        pieces.push(Span::at(definition));
        pieces.extend(uses.iter().map(|&(_, block, position)| until(block, position)));
        liveness.trace(home, uses.iter().map(|&(_, block, _)| block), |live| match live {
            Live::Out(block) => pieces.push(until(block, positions.of(block).end)),
            Live::Until(block) => pieces.push(until(home, positions.of(block).end)),
            Live::In(_) => {}
        });
        pieces.sort_unstable();
        let mut spans = Spans::new();
        pieces.drain(..).for_each(|piece| piece.append_to(&mut spans));
        ranges[value] = SpanSet::List(spans);
    }
    ranges
}
