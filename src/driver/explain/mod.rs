//! Says what the optimizer proved and did: in a summary, and function by function.

mod brevity;
mod findings;
mod graphviz;
mod heat;
mod largest;
mod promises;
mod render;
mod size;
mod summary;

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use graphviz::call_graph;
pub use render::{json, text};

use crate::analysis::{Accesses, Cfg, InitialState, ModRef, Outlook, Search, Source};
use crate::ir::{FuncDecl, FuncId, Function, Module, Op, Program};
use crate::passes::{self, Noted};
use crate::settings::Settings;
use brevity::{Describer, shorten_names, shortened};
use findings::{Finding, consolidated};
use heat::{Heat, Heats};
use largest::Origin;
use summary::Summary;

/// How much to say.
#[derive(Clone, Copy)]
pub enum Extent {
    Summary,
    /// The summary, and a report on each function.
    All,
    /// Reports on one function and its clones, with their bodies.
    Function(FuncId),
}

impl Extent {
    /// Whether there is a report on the function that had the index `origin` in the input.
    fn reports_on(self, origin: u32) -> bool {
        match self {
            Extent::Summary => false,
            Extent::All => true,
            Extent::Function(func) => func.as_u32() == origin,
        }
    }
}

pub struct Explanation {
    summary: Option<Summary>,
    reports: Vec<Report>,
}

/// One function of the input, or a clone of it.
#[derive(Default)]
struct Report {
    name: String,
    /// Its index in the input.
    index: u32,
    /// A clone has none of its own.
    heat: Option<Heat>,
    /// What it and its callees may change, in terms of the input. A clone has no list of its own.
    may_modify: Option<Vec<String>>,
    findings: Vec<Finding>,
    blocked_loads: Vec<BlockedLoad>,
    /// Its optimized body, if that was asked for.
    body: Option<String>,
}

/// A load that stayed, and the store or call that may change its bytes.
struct BlockedLoad {
    load: String,
    blocker: String,
}

/// Optimizes `input`, and says what came of it.
pub fn explain(input: Program, extent: Extent, settings: &Settings) -> Result<Explanation> {
    let mut reports = Reports { extent, by_origin: BTreeMap::new() };
    let heats = Heats::of(&input);
    reports.add_input(&input, &heats);
    // Each heading now has its whole name. Remarks and quoted calls repeat names without limit.
    let mut program = input.clone();
    shorten_names(&mut program.module);
    reports.add_remarks(passes::explain(&mut program, settings)?);
    reports.add_optimized(&program);

    let summary = match extent {
        Extent::Function(_) => None,
        Extent::Summary | Extent::All => {
            Some(Summary::new(&input, &program, &heats, reports.findings(), settings)?)
        }
    };
    let mut reports: Vec<_> =
        reports.by_origin.into_values().filter(|report| extent.reports_on(report.index)).collect();
    reports.sort_by_key(|report| heats.rank(report.index));
    Ok(Explanation { summary, reports })
}

/// The reports so far. Those beyond the extent have only their findings, for the summary.
struct Reports {
    extent: Extent,
    /// By the index in the input and the number of the clone.
    by_origin: BTreeMap<(u32, u32), Report>,
}

impl Reports {
    /// The report on a function. The first name that it is given stays.
    fn on(&mut self, origin: u32, clone: u32, name: String) -> &mut Report {
        self.by_origin.entry((origin, clone)).or_insert(Report { name, index: origin, ..Report::default() })
    }

    fn add_input(&mut self, program: &Program, heats: &Heats) {
        let mod_ref = ModRef::new(program);
        let describer = Describer::new(&program.module);
        for id in program.module.funcs.keys() {
            if self.extent.reports_on(id.as_u32()) {
                let report = self.on(id.as_u32(), 0, program.module.name(id));
                report.heat = heats.get(id.as_u32());
                report.may_modify = Some(describer.describe(&mod_ref.of(id).writes));
            }
        }
    }

    fn add_remarks(&mut self, remarks: Vec<Noted>) {
        for notes in remarks.chunk_by(|a, b| (a.origin, a.clone) == (b.origin, b.clone)) {
            let Noted { origin, clone, ref name, .. } = notes[0];
            self.on(origin, clone, name.clone()).findings =
                consolidated(notes.iter().map(|note| &note.remark));
        }
    }

    fn add_optimized(&mut self, program: &Program) {
        let (module, extent) = (&program.module, self.extent);
        let mod_ref = ModRef::new(program);
        let initial = InitialState::new(module);
        let wanted = program.par_functions().filter(|&(id, _)| extent.reports_on(module.funcs[id].origin));
        let survivors: Vec<_> = wanted
            .map(|(id, function)| (id, function, blocked_loads(module, &mod_ref, &initial, function)))
            .collect();
        for (id, function, blocked_loads) in survivors {
            let FuncDecl { origin, clone, .. } = module.funcs[id];
            let report = self.on(origin, clone, module.name(id));
            report.blocked_loads = blocked_loads;
            if let Extent::Function(_) = extent {
                report.body = Some(function.display(module, id).to_string());
            }
        }
    }

    fn findings(&self) -> impl Iterator<Item = (Origin, &Finding)> {
        self.by_origin.iter().flat_map(|(&(index, clone), report)| {
            report.findings.iter().map(move |finding| (Origin { index, clone }, finding))
        })
    }
}

fn blocked_loads(
    module: &Module,
    mod_ref: &ModRef,
    initial: &InitialState,
    function: &Function,
) -> Vec<BlockedLoad> {
    let cfg = Cfg::new(function);
    let accesses = Accesses::new(module, mod_ref, function, &cfg);
    let mut search = Search::new(&accesses, &cfg, initial, false);
    let mut pairs = vec![];
    for group in accesses.groups() {
        search.next_location();
        for access in group.members {
            if let Op::Load(_) = function.op(access)
                && let Source::Blocked(blocker) = search.before(access, Outlook::Pessimistic).source
            {
                pairs.push((access, blocker));
            }
        }
    }
    pairs.sort_unstable();

    // One call with many arguments may block many loads, so it is put into words only once.
    let mut quotes = FxHashMap::default();
    let mut blocked = vec![];
    for (load, blocker) in pairs {
        let quote =
            quotes.entry(blocker).or_insert_with(|| shortened(function.display_inst(module, blocker)));
        blocked.push(BlockedLoad { load: function.display_inst(module, load), blocker: quote.clone() });
    }
    blocked
}
