//! Points: the places in a function at which a value may be live.
//!
//! Instruction `i` reads its operands at point `2i`, and clobbers and writes at point `2i + 1`. Moves go
//! between instructions, so a value can enter a register only at a reading point or at its definition.

use std::ops::Range;

use cranelift_entity::{EntityRef, EntitySet};

pub use crate::analysis::live_ranges::{Point, Span, Spans};
use crate::codegen::flow::Flow;
use crate::codegen::machine::asm::Class;
use crate::codegen::mir::{Mir, Role};
use crate::ir::Block;

/// How points and instructions are numbered by each other.
pub trait InstructionPoint {
    /// Where `inst` reads its operands.
    fn reading(inst: usize) -> Self;
    /// Where `inst` writes its results.
    fn writing(inst: usize) -> Self;
    fn inst(self) -> usize;
    fn is_writing(&self) -> bool;
    /// The other point of the same instruction.
    fn other_half(self) -> Self;
}

impl InstructionPoint for Point {
    fn reading(inst: usize) -> Point {
        inst as Point * 2
    }

    fn writing(inst: usize) -> Point {
        inst as Point * 2 + 1
    }

    fn inst(self) -> usize {
        self as usize / 2
    }

    fn is_writing(&self) -> bool {
        self % 2 == 1
    }

    fn other_half(self) -> Point {
        self ^ 1
    }
}

/// Both points of `inst`.
pub fn instruction_span(inst: usize) -> Span {
    Span { start: Point::reading(inst), end: Point::reading(inst + 1) }
}

/// The points at which an operand of `inst` must be in its place.
pub fn operand_span(inst: usize, role: Role) -> Span {
    match role {
        Role::Use { late: true, .. } => instruction_span(inst),
        Role::Use { .. } | Role::FixedUse(_) => Span::at(Point::reading(inst)),
        Role::Def => Span::at(Point::writing(inst)),
        // The moves before the next instruction fetch the value from its fixed place.
        Role::FixedDef(_) => Span::at(Point::reading(inst + 1)),
    }
}

/// How many points `spans` cover.
pub fn total_len(spans: &[Span]) -> u32 {
    spans.iter().map(|span| span.len()).sum()
}

/// The span from the first point of the sorted `spans` to their last.
pub fn hull(spans: &[Span]) -> Span {
    Span { start: spans[0].start, end: spans[spans.len() - 1].end }
}

/// A function, with the means to go between its points and its blocks.
pub struct Points<'a> {
    pub mir: &'a Mir,
    pub flow: &'a Flow,
    /// The block of each instruction.
    blocks: Vec<Block>,
    /// The blocks that have an operand in a vector register. In most functions they are few.
    with_xmm: EntitySet<Block>,
}

impl<'a> Points<'a> {
    pub fn new(mir: &'a Mir, flow: &'a Flow) -> Self {
        let mut blocks = Vec::with_capacity(mir.insts.len());
        for block in flow.cfg.blocks() {
            blocks.resize(mir.block(block).end, block);
        }
        let mut with_xmm = EntitySet::new();
        if mir.has_class(Class::Xmm) {
            for (inst, &block) in blocks.iter().enumerate() {
                if mir.operands(inst).iter().any(|operand| mir.vregs[operand.vreg].class() == Class::Xmm) {
                    with_xmm.insert(block);
                }
            }
        }
        Points { mir, flow, blocks, with_xmm }
    }

    /// The instructions of `block`, or none if they have no operand of `class`.
    pub fn insts_for(&self, class: Class, block: Block) -> Range<usize> {
        if class == Class::Gpr || self.with_xmm.contains(block) { self.mir.block(block) } else { 0..0 }
    }

    pub fn count(&self) -> usize {
        Point::reading(self.mir.insts.len()) as usize
    }

    pub fn block(&self, point: Point) -> Block {
        self.blocks[point.inst()]
    }

    pub fn span(&self, block: Block) -> Span {
        let insts = self.mir.block(block);
        Span { start: Point::reading(insts.start), end: Point::reading(insts.end) }
    }

    pub fn first(&self, block: Block) -> Point {
        self.span(block).start
    }

    pub fn last(&self, block: Block) -> Point {
        self.span(block).end - 1
    }

    pub fn frequency(&self, point: Point) -> f32 {
        self.flow.frequencies.block(self.block(point))
    }

    /// `spans`, cut wherever a block ends.
    pub fn by_block(&self, spans: &[Span]) -> impl Iterator<Item = (Block, Span)> {
        spans.iter().flat_map(|&span| self.cut_at_blocks(span))
    }

    fn cut_at_blocks(&self, span: Span) -> impl Iterator<Item = (Block, Span)> {
        let indices = self.block(span.start).index()..=self.block(span.end - 1).index();
        indices.map(Block::new).map(move |block| {
            let whole = self.span(block);
            (block, Span { start: whole.start.max(span.start), end: whole.end.min(span.end) })
        })
    }
}
