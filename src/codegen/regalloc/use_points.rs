//! Use points: where each bundle is read or written, what a register is worth there, and which one.

use cranelift_entity::EntityRef;

use super::coalesce::{BundleId, Membership};
use super::points::{Point, Points, Span, operand_span};
use crate::analysis::EdgeId;
use crate::codegen::machine::asm::{Class, PerReg, Reg, RegSet};
use crate::codegen::machine::convention::CALLER_SAVED;
use crate::codegen::mir::{Field, Location, Operand, Role, Tie, Transfer, VReg};
use crate::ir::Block;
use crate::support::Grouped;

/// What a use that can read memory, or that is a move anyway, saves by finding its value in a register,
/// against 1 for a use that would need a load of its own.
const MEMORY_OPERAND_WEIGHT: f32 = 0.6;

/// The register that would save a move.
#[derive(Clone, Copy, Debug)]
pub enum Hint {
    Reg(Reg),
    /// Whichever this value is in.
    Like(VReg),
}

/// A use or a definition.
#[derive(Clone, Copy, Debug)]
pub struct UsePoint {
    pub span: Span,
    /// What it costs for the value to be in memory here.
    pub weight: f32,
    pub needs_register: bool,
    pub defines: bool,
    pub hint: Option<Hint>,
}

impl UsePoint {
    /// Use points of a bundle that start together share their place.
    pub fn starts_with(&self, other: &UsePoint) -> bool {
        self.span.start == other.span.start
    }
}

/// The first point after all of `uses`.
pub fn end_of(uses: &[UsePoint]) -> Point {
    uses.iter().fold(0, |end, use_point| end.max(use_point.span.end))
}

/// Takes from the front of the sorted `uses` those that start before the end of `span`, and returns those that start
/// in it.
#[inline]
pub fn take_in<'a>(uses: &mut &'a [UsePoint], span: Span) -> &'a [UsePoint] {
    // Most spans of a long range have no use, and need no search.
    if uses.first().is_some_and(|first| first.span.start < span.start) {
        *uses = &uses[uses.partition_point(|use_point| use_point.span.start < span.start)..];
    }
    let count = uses.iter().take_while(|use_point| use_point.span.start < span.end).count();
    let taken;
    (taken, *uses) = uses.split_at(count);
    taken
}

/// The register among `regs` with the heaviest hints, or else the cheapest one to use. `register_like` says
/// which register a [`Hint::Like`] stands for.
pub fn preferred_register<'a>(
    regs: RegSet,
    uses: impl Iterator<Item = &'a UsePoint>,
    register_like: impl Fn(VReg, &UsePoint) -> Option<Reg>,
) -> Option<Reg> {
    let mut scores = PerReg::<f32>::default();
    for use_point in uses {
        let hinted = match use_point.hint {
            Some(Hint::Reg(reg)) => Some(reg),
            Some(Hint::Like(vreg)) => register_like(vreg, use_point),
            None => None,
        };
        if let Some(reg) = hinted {
            scores[reg] += use_point.weight;
        }
    }
    let cheapest_first = (regs & CALLER_SAVED).iter().chain((regs - CALLER_SAVED).iter());
    cheapest_first.reduce(|best, reg| if scores[reg] > scores[best] { reg } else { best })
}

/// Each bundle's use points, in order. Of those that start together, a definition comes first.
pub fn find(
    points: &Points,
    class: Class,
    membership: &Membership,
    bundle_count: usize,
) -> Grouped<BundleId, UsePoint> {
    let mut finder = Finder { points, membership, found: Vec::with_capacity(points.mir.operands.len()) };
    for block in points.flow.cfg.blocks() {
        finder.scan(class, block);
    }
    let mut grouped = Grouped::from_pairs(bundle_count, &finder.found);
    for bundle in (0..bundle_count).map(BundleId::new) {
        grouped[bundle].sort_by_key(|use_point| (use_point.span.start, !use_point.defines));
    }
    grouped
}

struct Finder<'a> {
    points: &'a Points<'a>,
    membership: &'a Membership,
    found: Vec<(BundleId, UsePoint)>,
}

/// The two ends of a move along an edge.
#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Argument,
    Parameter,
}

impl Finder<'_> {
    fn scan(&mut self, class: Class, block: Block) {
        let Points { mir, flow, .. } = *self.points;
        for &pred in flow.cfg.preds(block) {
            self.add_edge_moves(flow.cfg.edge(pred), End::Parameter, self.points.first(block));
        }
        let frequency = flow.frequencies.block(block);
        for inst in self.points.insts_for(class, block) {
            let tie = mir.tie(inst);
            for operand in mir.operands(inst) {
                let Some(bundle) = self.membership[operand.vreg] else { continue };
                let needs_register = matches!(operand.role, Role::Def | Role::Use { spillable: false, .. });
                let use_point = UsePoint {
                    span: operand_span(inst, operand.role),
                    weight: if needs_register { frequency } else { frequency * MEMORY_OPERAND_WEIGHT },
                    needs_register,
                    defines: operand.role.defines(),
                    hint: hint_for(operand, tie),
                };
                self.found.push((bundle, use_point));
            }
        }
        for edge in flow.cfg.edges(block) {
            self.add_edge_moves(edge, End::Argument, self.points.last(block));
        }
    }

    /// Adds one end of each transfer on `edge` that coalescing has left as a move.
    fn add_edge_moves(&mut self, edge: EdgeId, end: End, point: Point) {
        for &Transfer { param, arg } in self.points.mir.transfers(edge) {
            let (this, other) = match end {
                End::Argument => (arg, param),
                End::Parameter => (param, arg),
            };
            let Some(bundle) = self.membership[this] else { continue };
            if self.membership[other] == Some(bundle) {
                continue;
            }
            let use_point = UsePoint {
                span: Span::at(point),
                weight: self.points.flow.frequencies.edge(edge) * MEMORY_OPERAND_WEIGHT,
                needs_register: false,
                defines: end == End::Parameter,
                hint: Some(Hint::Like(other)),
            };
            self.found.push((bundle, use_point));
        }
    }
}

fn hint_for(operand: &Operand, tie: Option<Tie>) -> Option<Hint> {
    match operand.role {
        Role::FixedUse(Location::Reg(reg)) | Role::FixedDef(Location::Reg(reg)) => Some(Hint::Reg(reg)),
        Role::Def => Some(Hint::Like(tie?.start)),
        _ if operand.field == Field::Tied => Some(Hint::Like(tie?.result)),
        _ => None,
    }
}
