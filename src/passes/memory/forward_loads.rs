//! Replaces a load, or a read of a global or of a field, by the value that the location is known to hold: from a store,
//! an earlier load, an allocation, or the module's initial state. Where paths bring different values, they become a
//! block parameter. A store of what the location already holds goes too.
//!
//! This is optimistic, and joint with constant propagation. In `i = 0; loop { if (i) f(); i = 0 }` the
//! load is 0 only because `f` is not called, and the reverse. So a parameter may have unknown arguments,
//! and the solver decides whether their edges can be taken.
//!
//! An access that goes cannot have trapped, since an earlier one to the same bytes did not. Where that
//! is not certain, the load stays for its trap. Linear, by the search's budget.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::analysis::*;
use crate::ir::*;
use crate::passes::edit::extract_bits;
use crate::passes::edit::{self, NewParam};
use crate::passes::{Remark, Visit};
use crate::support::{Grouped, reachable};

pub fn run(visit: &Visit, function: &mut Function) {
    let summaries = visit.summaries();
    let cfg = Cfg::new(function);
    let accesses = Accesses::new(visit.module, summaries.mod_ref, function, &cfg);
    let plan = Plan::new(&accesses, &cfg, &summaries.initial, summaries.first_to_run == Some(visit.func));
    drop(accesses);
    if plan.loads.is_empty() && plan.redundant_stores.is_empty() {
        return;
    }
    let stores = plan.redundant_stores.len();
    let loads = plan.carry_out(visit.module, function, &cfg);
    if loads > 0 {
        visit.note(|| Remark::Forwarded { loads });
    }
    if stores > 0 {
        visit.note(|| Remark::DeadStores { stores });
    }
}

struct Plan {
    loads: Vec<(Value, Answer)>,
    redundant_stores: Vec<Value>,
    joins: Joins,
}

impl Plan {
    fn new(accesses: &Accesses, cfg: &Cfg, initial: &InitialState, runs_first: bool) -> Plan {
        let mut search = Search::new(accesses, cfg, initial, runs_first);
        let mut loads = vec![];
        let mut redundant_stores = vec![];
        for group in accesses.groups() {
            search.next_location();
            // Only a constant can decide a branch, and so repay optimism.
            let outlook =
                if group.stores_constant || runs_first { Outlook::Optimistic } else { Outlook::Pessimistic };
            for &access in &group.members {
                let is_load = accesses.function.accessed_value(access) == access;
                let outlook = if is_load { outlook } else { Outlook::Pessimistic };
                if !may_have_source(accesses, &group, access, outlook, runs_first) {
                    continue;
                }
                let answer = search.before(access, outlook);
                if is_load {
                    if answer.source.is_known() {
                        loads.push((access, answer));
                    }
                } else if answer.in_bounds && stores_same(accesses, access, answer.source) {
                    redundant_stores.push(access);
                }
            }
        }
        Plan { loads, redundant_stores, joins: search.joins }
    }

    /// Returns how many loads it replaced.
    fn carry_out(self, module: &Module, function: &mut Function, cfg: &Cfg) -> usize {
        let mut values = Values::new(function);
        let mut originals = Originals(SecondaryMap::new());
        for &(load, answer) in &self.loads {
            originals.0[load] = Some(values.of(function, &self.joins, answer.source, load));
        }
        let unknown = values.unknown;
        let params = values.finish(function, cfg, &self.joins);

        let mut solver = Solver::new(module, function);
        for &param in function.params(Block::ENTRY) {
            solver.lower(param, Fact::Varying);
        }
        solver.lower(unknown, Fact::Varying);
        solver.solve(&mut originals);
        let solution = solver.finish();
        let doubtful = doubtful(function, cfg, &solution, unknown, &params);

        let mut substitution = Substitution::default();
        let mut removed = EntitySet::with_capacity(function.value_count());
        removed.extend(self.redundant_stores);
        let mut replaced = 0;
        for (load, answer) in self.loads {
            let original = originals.0[load].expect("each load has been given one");
            if doubtful.contains(original) {
                continue;
            }
            substitution.replace(load, original);
            replaced += 1;
            if answer.in_bounds {
                removed.insert(load);
            }
        }
        edit::retain_params(function, |param| !doubtful.contains(param));
        edit::apply_solution(function, &solution, &mut substitution);
        edit::retain_insts(function, |_, inst| !removed.contains(inst));
        function.compact(substitution);
        replaced
    }
}

/// Whether a search from `access` could find anything: another access, or the initial state.
fn may_have_source(
    accesses: &Accesses,
    group: &Group,
    access: Value,
    outlook: Outlook,
    runs_first: bool,
) -> bool {
    // Control can reach an earliest access without passing another, and only optimism overlooks that path.
    if group.is_repeated && (access != group.earliest || outlook == Outlook::Optimistic) {
        return true;
    }
    if !group.is_absolute {
        return false;
    }
    runs_first || accesses.location(access).is_some_and(|location| accesses.is_constant(&location))
}

/// Whether `store` writes what `source` says is there.
fn stores_same(accesses: &Accesses, store: Value, source: Source) -> bool {
    let function = accesses.function;
    let value = function.accessed_value(store);
    match source {
        Source::Value(held) => accesses.addresses.as_sum(held) == accesses.addresses.as_sum(value),
        Source::Const(held) if let Some(constant) = function.constant(value) => match function.op(store) {
            Op::Store(access) => access.extend(constant.bits(), constant.ty()) == held,
            _ => constant == held,
        },
        _ => false,
    }
}

/// `unknown`, and the new parameters that it reaches along edges that can be taken.
fn doubtful(
    function: &Function,
    cfg: &Cfg,
    solution: &Solution,
    unknown: Value,
    params: &[NewParam],
) -> EntitySet<Value> {
    let mut flows = vec![];
    for new in params {
        for (pred, &arg) in cfg.preds(new.block).iter().zip(&new.args) {
            if solution.progress[pred.block.index()].takes(pred.position) {
                flows.push((arg, new.param));
            }
        }
    }
    let receivers = Grouped::from_pairs(function.value_count(), &flows);
    reachable([unknown], |value, successors| successors.extend(&receivers[value]))
}

/// For each load, the value that it is hoped to equal.
struct Originals(SecondaryMap<Value, Option<Value>>);

impl Surroundings for Originals {
    fn evaluate(&mut self, _: Site, _: &[Fact], _: bool) -> Fact {
        Fact::Varying
    }

    fn copy_of(&self, inst: Value) -> Option<Value> {
        self.0[inst]
    }

    fn ignores_access(&self, inst: Value) -> bool {
        self.0[inst].is_none()
    }
}

/// Turns sources into values of the function.
struct Values {
    /// Stands for every source that is not known.
    unknown: Value,
    params: FxHashMap<JoinId, Value>,
    /// The joins whose parameters have no arguments yet.
    open: Vec<JoinId>,
    extractions: Vec<Extraction>,
}

/// A new instruction that takes some bytes from the value of an access, and is to follow that access.
struct Extraction {
    after: Site,
    inst: Value,
}

impl Values {
    fn new(function: &mut Function) -> Values {
        Values {
            unknown: function.add_param(Type::I32),
            params: FxHashMap::default(),
            open: vec![],
            extractions: vec![],
        }
    }

    /// What `load` yields from `source`.
    fn of(&mut self, function: &mut Function, joins: &Joins, source: Source, load: Value) -> Value {
        let ty = function.ty(function.accessed_value(load));
        match source {
            Source::Value(value) => value,
            Source::Const(constant) => function.add_const(constant),
            Source::Part { access: site, shift } => {
                let (Op::Load(access) | Op::Store(access)) = function.op(load) else {
                    unreachable!("a global is whole")
                };
                let whole = function.accessed_value(site.inst);
                function.current_position = function.position(load);
                let link = |inst| self.extractions.push(Extraction { after: site, inst });
                extract_bits::extract(function, whole, shift, access, ty, link)
            }
            Source::Join(join) => *self.params.entry(join).or_insert_with(|| {
                self.open.push(join);
                function.add_param(function.ty(function.accessed_value(joins[join].access)))
            }),
            Source::Blocked(_) | Source::Unknown => self.unknown,
        }
    }

    /// Links the new parameters and instructions into the function, and returns the parameters.
    fn finish(mut self, function: &mut Function, cfg: &Cfg, joins: &Joins) -> Vec<NewParam> {
        let mut params = vec![];
        while let Some(id) = self.open.pop() {
            let join = &joins[id];
            let args =
                join.sources.iter().map(|&source| self.of(function, joins, source, join.access)).collect();
            params.push(NewParam { block: join.block, param: self.params[&id], args });
        }
        edit::add_params(function, cfg, &mut params);

        self.extractions.sort_by_key(|new| (new.after.inst, new.inst));
        for in_block in self.extractions.chunk_by(|a, b| a.after.block == b.after.block) {
            let data = &mut function.blocks[in_block[0].after.block];
            let mut pending = in_block.iter().peekable();
            for inst in std::mem::take(&mut data.insts) {
                data.insts.push(inst);
                while let Some(new) = pending.next_if(|new| new.after.inst == inst) {
                    data.insts.push(new.inst);
                }
            }
        }
        params
    }
}
