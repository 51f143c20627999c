//! The points at which each value of one class is live.
//!
//! One pass finds each value's range within its defining block. `analysis::Liveness` then traces the values
//! that are used in other blocks, within its budget.

use cranelift_entity::PrimaryMap;

use super::points::{Point, Points, Span, Spans, operand_span};
use crate::analysis::{Live, Liveness};
use crate::codegen::machine::asm::Class;
use crate::codegen::mir::VReg;
use crate::ir::Block;

pub struct LiveRanges {
    /// Empty for a constant, and for a value of the other class.
    pub spans: PrimaryMap<VReg, Spans>,
    /// Whether the budget ran out, so that some ranges are longer than they need be.
    pub are_approximate: bool,
}

/// A use outside its value's defining block.
#[derive(Clone, Copy)]
struct DistantUse {
    vreg: VReg,
    /// The first point at which the use no longer needs the value.
    end: Point,
}

struct Builder<'a> {
    points: &'a Points<'a>,
    class: Class,
    /// A value's first span starts at its definition.
    spans: PrimaryMap<VReg, Spans>,
    distant_uses: Vec<DistantUse>,
}

impl LiveRanges {
    pub fn new(points: &Points, class: Class) -> LiveRanges {
        let spans = PrimaryMap::from(vec![Spans::new(); points.mir.vregs.len()]);
        let mut builder =
            Builder { points, class, spans, distant_uses: Vec::with_capacity(points.mir.operands.len() / 2) };
        for block in points.flow.cfg.blocks() {
            builder.scan(block);
        }
        builder.trace_distant_uses()
    }
}

impl Builder<'_> {
    fn scan(&mut self, block: Block) {
        let Points { mir, flow, .. } = *self.points;
        let whole = self.points.span(block);
        // Every edge into a block names all of its parameters.
        if let Some(&pred) = flow.cfg.preds(block).first() {
            for transfer in mir.transfers(flow.cfg.edge(pred)) {
                self.add_definition(transfer.param, Span::at(whole.start));
            }
        }
        for inst in self.points.insts_for(self.class, block) {
            for operand in mir.operands(inst) {
                let span = operand_span(inst, operand.role);
                if operand.role.defines() {
                    self.add_definition(operand.vreg, span);
                } else {
                    self.add_use(operand.vreg, whole.start, span.end);
                }
            }
        }
        for edge in flow.cfg.edges(block) {
            for transfer in mir.transfers(edge) {
                self.add_use(transfer.arg, whole.start, whole.end);
            }
        }
    }

    fn needs_place(&self, vreg: VReg) -> bool {
        let data = self.points.mir.vregs[vreg];
        data.class() == self.class && data.constant.is_none()
    }

    fn add_definition(&mut self, vreg: VReg, span: Span) {
        if self.needs_place(vreg) {
            self.spans[vreg].push(span);
        }
    }

    #[inline]
    fn add_use(&mut self, vreg: VReg, block_start: Point, end: Point) {
        if !self.needs_place(vreg) {
            return;
        }
        let from_definition = &mut self.spans[vreg][0];
        if from_definition.start >= block_start {
            from_definition.end = from_definition.end.max(end);
        } else {
            self.distant_uses.push(DistantUse { vreg, end });
        }
    }

    fn trace_distant_uses(self) -> LiveRanges {
        let Builder { points, mut spans, mut distant_uses, .. } = self;
        distant_uses
            .sort_unstable_by_key(|distant| u64::from(distant.vreg.as_u32()) << 32 | u64::from(distant.end));
        let mut liveness = Liveness::new(&points.flow.cfg);
        let mut are_approximate = false;
        let mut elsewhere = vec![];
        let block_of = |distant: &DistantUse| points.block(distant.end - 1);
        for uses in distant_uses.chunk_by(|a, b| a.vreg == b.vreg) {
            let range = &mut spans[uses[0].vreg];
            let home = points.block(range[0].start);
            for distant in uses {
                elsewhere.push(Span { start: points.first(block_of(distant)), end: distant.end });
            }
            liveness.trace(home, uses.iter().map(block_of), |live| match live {
                Live::In(_) => {}
                Live::Out(block) if block == home => range[0].end = points.span(home).end,
                Live::Out(block) => elsewhere.push(points.span(block)),
                Live::Until(block) => {
                    range[0].end = points.span(block).end;
                    are_approximate = true;
                }
            });
            elsewhere.sort_unstable_by_key(|span| span.start);
            for span in elsewhere.drain(..) {
                span.append_to(range);
            }
        }
        LiveRanges { spans, are_approximate }
    }
}
