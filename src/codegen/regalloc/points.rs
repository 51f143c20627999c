//! Positions in a function.
//!
//! Instruction `i` reads its operands at point `2i`, and clobbers and writes at point `2i + 1`. Moves
//! go between instructions, so a value can enter a register only at an even point or at its definition.

use cranelift_entity::EntityRef;

pub use crate::analysis::live_ranges::{Point, Span, Spans};
use crate::codegen::mir::{Flow, Mir};
use crate::ir::Block;

pub fn read_point(inst: usize) -> Point {
    inst as Point * 2
}

pub fn write_point(inst: usize) -> Point {
    read_point(inst) + 1
}

pub fn is_write_point(point: Point) -> bool {
    point % 2 == 1
}

/// A function, with the means to go between its points and its blocks.
pub struct Points<'a> {
    pub mir: &'a Mir,
    pub flow: &'a Flow,
    /// The block of each instruction.
    blocks: Vec<Block>,
}

impl<'a> Points<'a> {
    pub fn new(mir: &'a Mir, flow: &'a Flow) -> Self {
        let blocks = flow.cfg.blocks().flat_map(|block| mir.block(block).map(move |_| block)).collect();
        Points { mir, flow, blocks }
    }

    pub fn block(&self, point: Point) -> Block {
        self.blocks[point as usize / 2]
    }

    pub fn span(&self, block: Block) -> Span {
        let insts = self.mir.block(block);
        Span { start: read_point(insts.start), end: read_point(insts.end) }
    }

    pub fn frequency(&self, point: Point) -> f32 {
        self.flow.frequencies.block(self.block(point))
    }

    /// `spans`, cut wherever a block ends.
    pub fn by_block(&self, spans: &[Span]) -> impl Iterator<Item = (Block, Span)> {
        spans.iter().flat_map(move |&span| {
            (self.block(span.start).index()..=self.block(span.end - 1).index()).map(Block::new).map(
                move |block| {
                    let whole = self.span(block);
                    (block, Span { start: whole.start.max(span.start), end: whole.end.min(span.end) })
                },
            )
        })
    }
}
