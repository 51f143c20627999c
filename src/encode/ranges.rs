//! Live ranges in stack code.
//!
//! The blocks lie in order along one line. Each has a position for its parameters, one for each
//! instruction, and a last one for copies that come just before its exit. A range starts at a write and
//! stops short of the last read, so one instruction's operand and its result may share a local.

use std::collections::BTreeMap;
use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::instr::Instr;
use super::stackify::StackBlocks;
use crate::analysis::{Cfg, Live, Liveness};
use crate::ir::{Block, Function, Value};

/// A set of positions.
#[derive(Clone, Default)]
pub struct Ranges {
    /// The end of each interval, by its start. No two touch.
    ends: BTreeMap<u32, u32>,
}

impl Ranges {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn overlaps(&self, interval: Range<u32>) -> bool {
        self.ends.range(..interval.end).next_back().is_some_and(|(_, &end)| end > interval.start)
    }

    pub fn intersects(&self, other: &Ranges) -> bool {
        let (few, many) = if self.len() < other.len() { (self, other) } else { (other, self) };
        few.ends.iter().any(|(&start, &end)| many.overlaps(start..end))
    }

    pub fn insert(&mut self, mut interval: Range<u32>) {
        while let Some((&start, &end)) = self.ends.range(..=interval.end).next_back()
            && end >= interval.start
        {
            interval = interval.start.min(start)..interval.end.max(end);
            self.ends.remove(&start);
        }
        self.ends.insert(interval.start, interval.end);
    }

    pub fn absorb(&mut self, mut other: Ranges) {
        if self.len() < other.len() {
            std::mem::swap(self, &mut other);
        }
        other.ends.into_iter().for_each(|(start, end)| self.insert(start..end));
    }
}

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

    pub fn of(&self, block: Block) -> Range<u32> {
        self.starts[block.index()]..self.starts[block.index() + 1]
    }

    /// The position of the copies before the block's exit.
    pub fn last(&self, block: Block) -> Range<u32> {
        self.of(block).end - 1..self.of(block).end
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
) -> SecondaryMap<Value, Ranges> {
    let mut ranges: SecondaryMap<Value, Ranges> = SecondaryMap::with_capacity(function.value_count());
    let mut definitions = SecondaryMap::with_default((Block::ENTRY, 0));
    let mut uses: Vec<_> = edge_uses.map(|(value, block)| (value, block, positions.of(block).end)).collect();
    for block in cfg.blocks() {
        let start = positions.of(block).start;
        let mut define = |value: Value, position| {
            definitions[value] = (block, position);
            ranges[value].insert(position..position + 1);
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
    let mut intervals = vec![];
    for uses in uses.chunk_by(|a, b| a.0 == b.0) {
        let value = uses[0].0;
        let (home, definition) = definitions[value];
        let start = |block| if block == home { definition } else { positions.of(block).start };
        intervals.extend(uses.iter().map(|&(_, block, position)| (start(block), position)));
        liveness.trace(home, uses.iter().map(|&(_, block, _)| block), |live| match live {
            Live::Out(block) => intervals.push((start(block), positions.of(block).end)),
            Live::Until(block) => intervals.push((definition, positions.of(block).end)),
            Live::In(_) => {}
        });
        intervals.sort_unstable();
        // Joining neighbours first is much cheaper than inserting them one by one.
        intervals.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1;
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        intervals.drain(..).for_each(|(start, end)| ranges[value].insert(start..end));
    }
    ranges
}
