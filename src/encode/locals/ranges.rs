//! Live ranges in stack code.
//!
//! The blocks lie in order along one line. Each has a point for its parameters, one for each instruction,
//! and a last one for copies that come just before its exit. A range starts at a write and stops short of
//! the last read, so one instruction's operand and its result may share a local.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::moves::ExitRead;
use crate::analysis::live_ranges::{Point, Span, SpanSet, Spans};
use crate::analysis::{Cfg, Live, Liveness};
use crate::encode::stack::instr::Instr;
use crate::encode::stack::stackify::StackBlocks;
use crate::ir::{Block, Function, Value};

/// Where each block lies on the line.
pub struct Points(PrimaryMap<Block, Span>);

impl Points {
    pub fn new(cfg: &Cfg, blocks: &StackBlocks) -> Points {
        let mut spans = PrimaryMap::with_capacity(cfg.block_count());
        let mut start = 0;
        for block in cfg.blocks() {
            let end = start + 1 + blocks[block].code.len() as Point + 1;
            spans.push(Span { start, end });
            start = end;
        }
        Points(spans)
    }

    pub fn of(&self, block: Block) -> Span {
        self.0[block]
    }

    /// The point of the copies before the block's exit.
    pub fn last(&self, block: Block) -> Span {
        Span::at(self.of(block).end - 1)
    }
}

/// A read or a write of a value's local.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Access {
    value: Value,
    block: Block,
    point: Point,
}

/// Where each value must be in its local. That is nowhere for one that never leaves the stack.
pub fn live_ranges(
    function: &Function,
    cfg: &Cfg,
    blocks: &StackBlocks,
    points: &Points,
    exit_reads: &[ExitRead],
) -> SecondaryMap<Value, SpanSet> {
    let mut writes: SecondaryMap<Value, Option<Access>> = SecondaryMap::with_capacity(function.value_count());
    let mut reads = vec![];
    for block in cfg.blocks() {
        let start = points.of(block).start;
        for (position, &value) in function.params(block).iter().enumerate() {
            if blocks[block].stack_param != Some(position) {
                writes[value] = Some(Access { value, block, point: start });
            }
        }
        for (point, instr) in (start + 1..).zip(&blocks[block].code) {
            match *instr {
                Instr::Get(value) => reads.push(Access { value, block, point }),
                Instr::Set(value) | Instr::Tee(value) => writes[value] = Some(Access { value, block, point }),
                _ => {}
            }
        }
    }
    for &ExitRead { value, block } in exit_reads {
        reads.push(Access { value, block, point: points.of(block).end });
    }

    // Even a value that nothing reads takes its local at the point of the write.
    let mut ranges: SecondaryMap<Value, SpanSet> = SecondaryMap::with_capacity(function.value_count());
    for write in writes.values().flatten() {
        ranges[write.value].insert(Span::at(write.point));
    }
    reads.sort_unstable();
    let mut tracer = Tracer { points, liveness: Liveness::new(cfg), pieces: vec![] };
    for reads in reads.chunk_by(|a, b| a.value == b.value) {
        let write = writes[reads[0].value].expect("a value that is read from its local is written to it");
        ranges[write.value] = tracer.range(write, reads);
    }
    ranges
}

struct Tracer<'a> {
    points: &'a Points,
    liveness: Liveness<'a>,
    /// A buffer for the parts of one range.
    pieces: Vec<Span>,
}

impl Tracer<'_> {
    /// The range from a value's only write to all of its reads.
    fn range(&mut self, write: Access, reads: &[Access]) -> SpanSet {
        let Tracer { points, liveness, pieces } = self;
        let until = |block: Block, end: Point| {
            let start = if block == write.block { write.point } else { points.of(block).start };
            Span { start, end }
        };
        pieces.push(Span::at(write.point));
        pieces.extend(reads.iter().map(|read| until(read.block, read.point)));
        liveness.trace(write.block, reads.iter().map(|read| read.block), |live| match live {
            Live::Out(block) => pieces.push(until(block, points.of(block).end)),
            Live::Until(block) => pieces.push(until(write.block, points.of(block).end)),
            Live::In(_) => {}
        });
        pieces.sort_unstable();
        let mut spans = Spans::new();
        for piece in pieces.drain(..) {
            piece.append_to(&mut spans);
        }
        SpanSet::List(spans)
    }
}
