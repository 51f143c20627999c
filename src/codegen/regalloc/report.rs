//! The live ranges of a function and where the allocator keeps them, as text for `--emit mir`.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::{EntitySet, PrimaryMap};
use smallvec::SmallVec;

use super::bundles::Bundles;
use super::coalesce::BundleId;
use super::occupancy::Occupancy;
use super::points::{Span, Spans};
use super::slots::Slots;
use crate::codegen::machine::asm::Reg;
use crate::codegen::mir::{Location, Mir, SpillSlot, VReg};

#[derive(Default)]
pub struct Report {
    bundles: Vec<BundleReport>,
    is_approximate: bool,
}

struct BundleReport {
    values: SmallVec<[VReg; 2]>,
    live: Spans,
    weight: f32,
    /// The registers that hold it, in the order in which they first do, each with where.
    registers: Vec<(Reg, Spans)>,
    slot: Option<SpillSlot>,
    is_pre_spilled: bool,
}

impl Report {
    pub(super) fn add_class(
        &mut self,
        mir: &Mir,
        bundles: &Bundles,
        pre_spilled: &EntitySet<BundleId>,
        occupancy: &Occupancy,
        slots: &Slots,
    ) {
        let mut reports: PrimaryMap<BundleId, BundleReport> = PrimaryMap::new();
        for (bundle, spans) in bundles.spans.iter() {
            reports.push(BundleReport {
                values: SmallVec::new(),
                live: spans.clone(),
                weight: bundles.weight(bundle, spans),
                registers: vec![],
                slot: slots.of(bundle),
                is_pre_spilled: pre_spilled.contains(bundle),
            });
        }
        for vreg in mir.vregs.keys() {
            if let Some(bundle) = bundles.of(vreg) {
                reports[bundle].values.push(vreg);
            }
        }
        occupancy.for_each_holding(|bundle, reg, span| reports[bundle].add_holding(reg, span));
        self.bundles.extend(Vec::from(reports));
        self.bundles.sort_by_key(|report| report.values[0]);
        self.is_approximate |= bundles.are_approximate;
    }
}

impl BundleReport {
    fn add_holding(&mut self, reg: Reg, span: Span) {
        match self.registers.iter_mut().find(|(other, _)| *other == reg) {
            Some((_, spans)) => span.append_to(spans),
            None => self.registers.push((reg, Spans::from_slice(&[span]))),
        }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.is_approximate {
            writeln!(f, "  bundles (liveness ran out of budget, so some ranges are too long):")?;
        } else if !self.bundles.is_empty() {
            writeln!(f, "  bundles:")?;
        }
        for bundle in &self.bundles {
            writeln!(f, "    {bundle}")?;
        }
        Ok(())
    }
}

/// Such as `%1 %4: weight 2.20, live 2..9 12..20; rdi 2..5; otherwise slot[0]`.
impl Display for BundleReport {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let values: Vec<String> = self.values.iter().map(VReg::to_string).collect();
        write!(f, "{}: weight {:.2}, live", values.join(" "), self.weight)?;
        write_spans(f, &self.live)?;
        if self.is_pre_spilled {
            write!(f, "; pre-spilled")?;
        }
        for (reg, spans) in &self.registers {
            write!(f, "; {reg:?}")?;
            if *spans != self.live {
                write_spans(f, spans)?;
            }
        }
        if let Some(slot) = self.slot {
            let otherwise = if self.registers.is_empty() { "" } else { "otherwise " };
            write!(f, "; {otherwise}{}", Location::Spill(slot))?;
        }
        Ok(())
    }
}

fn write_spans(f: &mut Formatter, spans: &[Span]) -> fmt::Result {
    for Span { start, end } in spans {
        write!(f, " {start}..{end}")?;
    }
    Ok(())
}
