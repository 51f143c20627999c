//! The steps that one function goes through: lowering, selection, allocation and emission.

use anyhow::{Context, Result};

use super::clobbers::{Clobbers, Compiled, changed_by};
use super::data::DataLayout;
use super::flow::Flow;
use super::lower::{byte_scans, schedule, switches};
use super::machine::asm::Code;
use super::mir::Mir;
use super::regalloc::{self, Allocation, Report};
use super::x64::check_flags::check_flags;
use super::x64::print::Listing;
use super::x64::{emit, select};
use crate::ir::{FuncId, Function, Inlinings, Module};
use crate::settings::{OptLevel, Settings};
use crate::support::escape::printable;

/// All that compiling a function needs besides its body.
pub struct FunctionCompiler<'a> {
    pub module: &'a Module,
    pub layout: &'a DataLayout,
    pub clobbers: &'a Clobbers,
    pub settings: &'a Settings,
}

/// A function that is ready to emit.
pub struct Allocated {
    pub mir: Mir,
    pub flow: Flow,
    pub allocation: Allocation,
}

impl FunctionCompiler<'_> {
    pub fn compile(&self, func: FuncId, body: Function, every_position: bool) -> Result<Compiled<Code>> {
        let Allocated { mir, flow, allocation } = self.allocate(func, body, None)?;
        let code =
            Code { spills: allocation.spill_count(), ..emit::emit(&mir, &flow, &allocation, every_position) };
        Ok(Compiled { product: code, changed: changed_by(&mir, &flow, &allocation) })
    }

    /// The function's machine IR as text, with its allocation and its live ranges.
    pub fn list(&self, func: FuncId, body: Function, inlinings: &Inlinings) -> Result<Compiled<String>> {
        let mut report = Report::default();
        let Allocated { mir, flow, allocation } = &self.allocate(func, body, Some(&mut report))?;
        let listing = Listing { module: self.module, inlinings, func, mir, flow, allocation };
        Ok(Compiled { product: format!("{listing}{report}\n"), changed: changed_by(mir, flow, allocation) })
    }

    pub fn allocate(
        &self,
        func: FuncId,
        mut body: Function,
        report: Option<&mut Report>,
    ) -> Result<Allocated> {
        if body.has_call_suffixes() {
            body.settle_call_suffixes();
        }
        switches::lower(&mut body);
        if self.settings.level > OptLevel::O0 {
            byte_scans::widen(&mut body);
        }
        let flow = Flow::of(&body);
        if self.settings.level > OptLevel::O0 {
            schedule::reduce_pressure(self.module, &mut body, &flow);
        }
        let mir = select::select(self.module, self.layout, self.clobbers, func, &body, &flow.cfg);
        drop(body);
        let allocation = regalloc::allocate(&mir, &flow, report);
        if self.settings.verify {
            let error = |what| format!("internal error: {what} in {}", printable(&self.module.name(func)));
            regalloc::check(&mir, &flow.cfg, &allocation)
                .with_context(|| error("wrong register allocation"))?;
            check_flags(&mir, &flow.cfg, &allocation).with_context(|| error("wrong use of the flags"))?;
        }
        Ok(Allocated { mir, flow, allocation })
    }
}
