//! Says what the optimizer proved and did, function by function.

mod brevity;
mod graphviz;
mod render;

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub use graphviz::call_graph;
pub use render::{json, text};

use crate::analysis::{Accesses, Cfg, InitialState, ModRef, Outlook, Search, Source};
use crate::ir::{FuncDecl, FuncId, Function, Module, Op, Program};
use crate::passes::{self, Noted, Remark};
use crate::settings::Settings;
use brevity::{Describer, shorten_names, shortened};

/// One function of the input, or a clone of it.
#[derive(Default)]
pub struct Report {
    pub name: String,
    /// Its index in the input.
    pub index: u32,
    /// What it and its callees may change, in terms of the input. A clone has no list of its own.
    pub may_modify: Option<Vec<String>>,
    pub remarks: Vec<Remark>,
    pub blocked_loads: Vec<BlockedLoad>,
    /// Its optimized body, if that was asked for.
    pub body: Option<String>,
}

/// A load that stayed, and the store or call that may change its bytes.
pub struct BlockedLoad {
    pub load: String,
    pub blocker: String,
}

/// The reports so far, by the index in the input and the number of the clone.
#[derive(Default)]
struct Reports(BTreeMap<(u32, u32), Report>);

impl Reports {
    /// The report on a function. The first name that it is given stays.
    fn on(&mut self, origin: u32, clone: u32, name: String) -> &mut Report {
        self.0.entry((origin, clone)).or_insert(Report { name, index: origin, ..Report::default() })
    }
}

/// Optimizes `program`, and reports on all its functions, or in more detail on `only` one and its clones.
pub fn reports(mut program: Program, only: Option<FuncId>, settings: &Settings) -> Result<Vec<Report>> {
    let is_wanted = |origin: u32| only.is_none_or(|only| only.as_u32() == origin);
    let mut reports = Reports::default();
    let mod_ref = ModRef::new(&program);
    let describer = Describer::new(&program.module);
    for id in program.module.funcs.keys().filter(|id| is_wanted(id.as_u32())) {
        let report = reports.on(id.as_u32(), 0, program.module.name(id));
        report.may_modify = Some(describer.describe(&mod_ref.of(id).writes));
    }

    // Each heading now has its whole name. Remarks and quoted calls repeat names without limit.
    shorten_names(&mut program.module);
    for Noted { origin, clone, name, remark } in passes::explain(&mut program, settings)? {
        if is_wanted(origin) {
            reports.on(origin, clone, name).remarks.push(remark);
        }
    }
    for report in reports.0.values_mut() {
        report.remarks = consolidated(std::mem::take(&mut report.remarks));
    }

    let module = &program.module;
    let mod_ref = ModRef::new(&program);
    let initial = InitialState::new(module);
    let wanted = program.par_functions().filter(|&(id, _)| is_wanted(module.funcs[id].origin));
    let survivors: Vec<_> = wanted
        .map(|(id, function)| (id, function, blocked_loads(module, &mod_ref, &initial, function)))
        .collect();
    for (id, function, blocked_loads) in survivors {
        let FuncDecl { origin, clone, .. } = module.funcs[id];
        let report = reports.on(origin, clone, module.name(id));
        report.blocked_loads = blocked_loads;
        if only.is_some() {
            report.body = Some(function.display(module, id).to_string());
        }
    }
    Ok(reports.0.into_values().collect())
}

/// Passes run more than once, so this sums each kind of count, and says each fact once.
fn consolidated(remarks: Vec<Remark>) -> Vec<Remark> {
    use Remark::*;
    let mut kept: Vec<Remark> = vec![];
    let mut facts = FxHashSet::default();
    let mut positions_of_counts = FxHashMap::default();
    for remark in remarks {
        match remark {
            Cloned { .. } | MadeDirect { .. } | Inlined { .. } => kept.push(remark),
            ConstantParam { .. } | ConstantResult { .. } | Promoted { .. } | Removed => {
                if facts.insert(remark.clone()) {
                    kept.push(remark);
                }
            }
            Threaded { edges: more } | Forwarded { loads: more } | DeadStores { stores: more } => {
                let position =
                    *positions_of_counts.entry(std::mem::discriminant(&remark)).or_insert(kept.len());
                match kept.get_mut(position) {
                    Some(Threaded { edges: sum } | Forwarded { loads: sum } | DeadStores { stores: sum }) => {
                        *sum += more;
                    }
                    _ => kept.push(remark),
                }
            }
        }
    }
    kept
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
