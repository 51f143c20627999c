//! Says what the optimizer proved and did, function by function.

mod graphviz;
mod render;

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;

pub use graphviz::call_graph;
pub use render::{json, text};

use crate::analysis::{Accesses, Cfg, InitialState, ModRef, Search, Source};
use crate::ir::{FuncId, Op, Program};
use crate::passes::{self, Noted, Remark};
use crate::settings::Settings;

/// One function of the input, or a clone of it.
#[derive(Default)]
pub struct Report {
    pub name: String,
    /// Its index in the input.
    pub index: u32,
    /// What it and its callees may change, in terms of the input. A clone has no list of its own.
    pub may_modify: Option<Vec<String>>,
    pub remarks: Vec<Remark>,
    /// Each load that stayed because of a store or a call, with that instruction.
    pub blocked_loads: Vec<(String, String)>,
    /// Its optimized body, if that was asked for.
    pub body: Option<String>,
}

/// Optimizes `program`, and reports on all its functions, or in more detail on `only` that one and its clones.
pub fn reports(mut program: Program, only: Option<FuncId>, settings: &Settings) -> Result<Vec<Report>> {
    let is_wanted = |origin: u32| only.is_none_or(|only| only.as_u32() == origin);
    let mut reports = BTreeMap::<(u32, u32), Report>::new();
    let mod_ref = ModRef::new(&program);
    for id in program.module.funcs.keys().filter(|id| is_wanted(id.as_u32())) {
        let may_modify = Some(mod_ref.of(id).writes.describe(&program.module));
        reports.insert(
            (id.as_u32(), 0),
            Report { name: program.module.name(id), may_modify, ..Report::default() },
        );
    }

    for Noted { origin, clone, name, remark } in passes::explain(&mut program, settings)? {
        if is_wanted(origin) {
            let report = reports.entry((origin, clone)).or_default();
            report.name = name;
            add(&mut report.remarks, remark);
        }
    }

    let (module, mod_ref, initial) =
        (&program.module, ModRef::new(&program), InitialState::new(&program.module));
    let finals = program.par_functions().filter(|&(id, _)| is_wanted(module.funcs[id].origin)).map(
        |(id, function)| {
            let cfg = Cfg::new(function);
            let blocked = blocked_loads(&Accesses::new(module, &mod_ref, function, &cfg), &cfg, &initial);
            (id, blocked, only.map(|_| function.display(module, id).to_string()))
        },
    );
    for (id, blocked_loads, body) in finals.collect::<Vec<_>>() {
        let report = reports.entry((module.funcs[id].origin, module.funcs[id].clone)).or_default();
        (report.name, report.blocked_loads, report.body) = (module.name(id), blocked_loads, body);
    }
    Ok(reports.into_iter().map(|((index, _), report)| Report { index, ..report }).collect())
}

/// Adds a remark. Passes run more than once, so counts are summed and facts are said once.
fn add(remarks: &mut Vec<Remark>, new: Remark) {
    use Remark::*;
    if !matches!(new, Cloned { .. } | MadeDirect { .. } | Inlined { .. }) {
        for old in remarks.iter_mut() {
            match (old, &new) {
                (Threaded { edges: sum }, Threaded { edges: more })
                | (Forwarded { loads: sum }, Forwarded { loads: more })
                | (DeadStores { stores: sum }, DeadStores { stores: more }) => return *sum += more,
                (old, new) if old == new => return,
                _ => {}
            }
        }
    }
    remarks.push(new);
}

fn blocked_loads(accesses: &Accesses, cfg: &Cfg, initial: &InitialState) -> Vec<(String, String)> {
    let Accesses { module, function, .. } = *accesses;
    let (mut search, mut blocked) = (Search::new(accesses, cfg, initial, false), vec![]);
    for group in accesses.groups() {
        search.next_location();
        for load in group.members.into_iter().filter(|&access| matches!(function.op(access), Op::Load(_))) {
            if let Source::Blocked(blocker) = search.before(load, false).source {
                blocked.push((load, blocker));
            }
        }
    }
    blocked.sort_unstable();
    let text = |inst| function.display_inst(module, inst);
    blocked.into_iter().map(|(load, blocker)| (text(load), text(blocker))).collect()
}
