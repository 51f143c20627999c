//! Live ranges, merged into bundles: sets of values that never overlap and so can share one place.
//!
//! A block parameter joins its arguments, hottest edge first, and the result of a two-address
//! instruction joins a temporary that it overwrites. What cannot be merged leaves a hint.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::occupancy::Owner;
use super::points::{Point, Points, Span, Spans, read_point, write_point};
use crate::analysis::live_ranges::{SpanSet, overlaps};
use crate::analysis::{EdgeId, Live, Liveness};
use crate::codegen::machine::asm::{Class, Reg};
use crate::codegen::mir::{Field, Kind, Location, Role, Transfer, VReg};

/// What a use that can read memory, or that is a move anyway, saves by finding its value in a register,
/// against 1 for a use that would need a load of its own.
const MEMORY_OPERAND: f32 = 0.6;

/// The register that would save a move.
#[derive(Clone, Copy, Debug)]
pub enum Hint {
    Reg(Reg),
    /// Whichever this value is in.
    Like(VReg),
}

/// A use or a definition.
#[derive(Clone, Copy, Debug)]
pub struct Mention {
    pub span: Span,
    /// What it costs for the value to be in memory here.
    pub weight: f32,
    pub needs_register: bool,
    pub defines: bool,
    pub hint: Option<Hint>,
}

pub struct Bundle {
    pub spans: Spans,
    mentions: Range<usize>,
}

pub struct Bundles {
    pub class: Class,
    pub list: Vec<Bundle>,
    /// None for a constant and for a value of the other class.
    owners: Vec<Option<Owner>>,
    /// Sorted by bundle and then by point.
    mentions: Vec<Mention>,
}

impl Bundles {
    pub fn new(points: &Points, class: Class) -> Bundles {
        let spans = live_ranges(points, class).into_iter().map(SpanSet::List).collect();
        let mut merger = Merger { spans, leaders: points.mir.vregs.keys().collect() };
        merger.merge_transfers(points);
        merger.merge_ties(points);

        let mut owners = vec![None; merger.spans.len()];
        let mut list = vec![];
        for (index, spans) in merger.spans.iter_mut().map(SpanSet::take).enumerate() {
            if !spans.is_empty() {
                owners[index] = Some(list.len() as Owner);
                list.push(Bundle { spans, mentions: 0..0 });
            }
        }
        for vreg in points.mir.vregs.keys() {
            owners[vreg.index()] = owners[merger.leader(vreg).index()];
        }
        let mut bundles = Bundles { class, list, owners, mentions: vec![] };
        bundles.find_mentions(points);
        bundles
    }

    pub fn of(&self, vreg: VReg) -> Option<Owner> {
        self.owners[vreg.index()]
    }

    pub fn is_live(&self, bundle: Owner, point: Point) -> bool {
        overlaps(&self.list[bundle as usize].spans, Span::at(point))
    }

    pub fn mentions(&self, bundle: Owner) -> &[Mention] {
        &self.mentions[self.list[bundle as usize].mentions.clone()]
    }

    /// The bundle's mentions that start in `span`.
    pub fn mentions_in(&self, bundle: Owner, span: Span) -> &[Mention] {
        let all = self.mentions(bundle);
        let before = |point| all.partition_point(|mention| mention.span.start < point);
        &all[before(span.start)..before(span.end)]
    }

    fn find_mentions(&mut self, points: &Points) {
        let (mir, flow) = (points.mir, points.flow);
        let mut found: Vec<(Owner, Mention)> = Vec::with_capacity(mir.operands.len());
        let mut add = |vreg, mention| found.extend(self.of(vreg).map(|bundle| (bundle, mention)));
        let moved = |span, frequency, defines, hint| Mention {
            span,
            weight: frequency * MEMORY_OPERAND,
            needs_register: false,
            defines,
            hint,
        };
        for block in flow.cfg.blocks() {
            let (span, frequency) = (points.span(block), flow.frequencies.block(block));
            // The transfers that are still moves, each seen from one of its ends.
            let moves = |edge| {
                let differ = |transfer: &&Transfer| self.of(transfer.param) != self.of(transfer.arg);
                mir.transfers(edge)
                    .iter()
                    .filter(differ)
                    .map(move |transfer| (transfer, flow.frequencies.edge(edge)))
            };
            for (transfer, frequency) in
                flow.cfg.preds(block).iter().flat_map(|&pred| moves(flow.cfg.edge(pred)))
            {
                add(
                    transfer.param,
                    moved(Span::at(span.start), frequency, true, Some(Hint::Like(transfer.arg))),
                );
            }
            for inst in mir.block(block) {
                let tie = tie(points, inst);
                for operand in mir.operands(inst) {
                    let span = operand_span(inst, operand.role);
                    let hint = match (operand.role, tie) {
                        (Role::FixedUse(Location::Reg(reg)) | Role::FixedDef(Location::Reg(reg)), _) => {
                            Some(Hint::Reg(reg))
                        }
                        (Role::Def, Some((_, source))) => Some(Hint::Like(source)),
                        (_, Some((result, _))) if operand.field == Field::Tied => Some(Hint::Like(result)),
                        _ => None,
                    };
                    let defines = matches!(operand.role, Role::Def | Role::FixedDef(_));
                    let mut mention = moved(span, frequency, defines, hint);
                    if let Role::Def | Role::Use { spillable: false, .. } = operand.role {
                        (mention.needs_register, mention.weight) = (true, frequency);
                    }
                    add(operand.vreg, mention);
                }
            }
            for (transfer, frequency) in flow.cfg.edges(block).flat_map(moves) {
                add(
                    transfer.arg,
                    moved(Span::at(span.end - 1), frequency, false, Some(Hint::Like(transfer.param))),
                );
            }
        }

        // A counting sort by bundle. Within one, only an instruction's own operands can be out of order.
        found.iter().for_each(|&(bundle, _)| self.list[bundle as usize].mentions.end += 1);
        let mut start = 0;
        for bundle in &mut self.list {
            (bundle.mentions, start) = (start..start, start + bundle.mentions.end);
        }
        self.mentions = found.iter().map(|&(_, mention)| mention).collect();
        for (bundle, mention) in found {
            let range = &mut self.list[bundle as usize].mentions;
            self.mentions[range.end] = mention;
            range.end += 1;
        }
        for bundle in &self.list {
            self.mentions[bundle.mentions.clone()]
                .sort_by_key(|mention| (mention.span.start, !mention.defines));
        }
    }
}

/// The points at which an operand must be in its place.
pub fn operand_span(inst: usize, role: Role) -> Span {
    match role {
        Role::Use { late: true, .. } => Span { start: read_point(inst), end: read_point(inst + 1) },
        Role::Use { .. } | Role::FixedUse(_) => Span::at(read_point(inst)),
        Role::Def => Span::at(write_point(inst)),
        // The moves before the next instruction fetch it from its fixed place.
        Role::FixedDef(_) => Span::at(read_point(inst + 1)),
    }
}

/// The result of a two-address instruction, and the operand that it starts as.
fn tie(points: &Points, inst: usize) -> Option<(VReg, VReg)> {
    let operands = points.mir.operands(inst);
    let source = operands.iter().find(|operand| operand.field == Field::Tied)?;
    Some((operands.iter().find(|operand| operand.role == Role::Def)?.vreg, source.vreg))
}

/// The live range of each value of `class`.
fn live_ranges(points: &Points, class: Class) -> Vec<Spans> {
    let (mir, cfg) = (points.mir, &points.flow.cfg);
    let allocated = |vreg: VReg| mir.vregs[vreg].class == class && mir.vregs[vreg].constant.is_none();
    // Each range starts as its part in the defining block. `distant` has the end of each other use.
    let mut ranges = vec![Spans::new(); mir.vregs.len()];
    let mut distant: Vec<(VReg, Point)> = vec![];
    for block in cfg.blocks() {
        let whole = points.span(block);
        let params = cfg.preds(block).iter().take(1).flat_map(|&pred| mir.transfers(cfg.edge(pred)));
        let params = params.map(|transfer| (transfer.param, Span::at(whole.start), true));
        let operands = mir.block(block).flat_map(|inst| {
            mir.operands(inst).iter().map(move |operand| {
                (
                    operand.vreg,
                    operand_span(inst, operand.role),
                    matches!(operand.role, Role::Def | Role::FixedDef(_)),
                )
            })
        });
        let args = cfg
            .edges(block)
            .flat_map(|edge| mir.transfers(edge))
            .map(|transfer| (transfer.arg, whole, false));
        params.chain(operands).chain(args).filter(|&(vreg, ..)| allocated(vreg)).for_each(
            |(vreg, span, defines)| {
                let range = &mut ranges[vreg.index()];
                if defines {
                    range.push(span);
                } else if range[0].start >= whole.start {
                    range[0].end = range[0].end.max(span.end);
                } else {
                    distant.push((vreg, span.end));
                }
            },
        );
    }

    distant.sort_unstable();
    let mut liveness = Liveness::new(cfg);
    let mut pieces = vec![];
    for uses in distant.chunk_by(|a, b| a.0 == b.0) {
        let range = &mut ranges[uses[0].0.index()];
        let home = points.block(range[0].start);
        let blocks = uses.iter().map(|&(_, end)| points.block(end - 1));
        pieces.extend(
            uses.iter().zip(blocks.clone()).map(|(&(_, end), block)| Span { end, ..points.span(block) }),
        );
        liveness.trace(home, blocks, |live| match live {
            Live::Out(block) if block == home => range[0].end = points.span(home).end,
            Live::Out(block) => pieces.push(points.span(block)),
            Live::Until(block) => range[0].end = points.span(block).end,
            Live::In(_) => {}
        });
        pieces.sort_unstable_by_key(|piece| piece.start);
        pieces.drain(..).for_each(|piece| piece.append_to(range));
    }
    ranges
}

/// Union-find over values, where each leader has the spans of its set.
struct Merger {
    leaders: Vec<VReg>,
    spans: Vec<SpanSet>,
}

impl Merger {
    fn merge_transfers(&mut self, points: &Points) {
        let (mir, flow) = (points.mir, points.flow);
        let mut edges: Vec<EdgeId> = (0..flow.cfg.edge_count())
            .map(EdgeId::new)
            .filter(|&edge| !mir.transfers(edge).is_empty())
            .collect();
        edges.sort_by(|&a, &b| flow.frequencies.edge(b).total_cmp(&flow.frequencies.edge(a)));
        for transfer in edges.into_iter().flat_map(|edge| mir.transfers(edge)) {
            self.merge(transfer.param, transfer.arg);
        }
    }

    fn merge_ties(&mut self, points: &Points) {
        for inst in 0..points.mir.insts.len() {
            let Some((result, source)) = tie(points, inst) else { continue };
            let block = points.span(points.block(read_point(inst)));
            // If the operands commute, the other one will do as well.
            let commutes =
                matches!(points.mir.insts[inst].kind, Kind::Op { opcode, .. } if opcode.swapped().is_some());
            let other =
                points.mir.operands(inst).iter().find(|operand| commutes && operand.field == Field::Rm);
            let mut candidates = [source].into_iter().chain(other.map(|operand| operand.vreg));
            if candidates.clone().any(|source| self.leader(source) == self.leader(result)) {
                continue;
            }
            let _ = candidates.any(|source| {
                let leader = self.leader(source);
                let is_temporary =
                    self.spans[leader.index()].sole().is_some_and(|span| span.start > block.start);
                is_temporary && self.merge(result, source)
            });
        }
    }

    fn leader(&mut self, mut vreg: VReg) -> VReg {
        while self.leaders[vreg.index()] != vreg {
            self.leaders[vreg.index()] = self.leaders[self.leaders[vreg.index()].index()];
            vreg = self.leaders[vreg.index()];
        }
        vreg
    }

    /// Merges two values' sets unless they overlap, and says whether it did.
    fn merge(&mut self, a: VReg, b: VReg) -> bool {
        let mut pair = [self.leader(a), self.leader(b)];
        pair.sort_by_key(|leader| self.spans[leader.index()].len());
        let Ok([small, large]) = self.spans.get_disjoint_mut(pair.map(VReg::index)) else { return false };
        if small.is_empty() || small.intersects(large) {
            return false;
        }
        large.absorb(std::mem::take(small));
        self.leaders[pair[0].index()] = pair[1];
        true
    }
}
