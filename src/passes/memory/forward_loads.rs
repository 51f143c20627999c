//! Replaces a load, or a read of a global, by the value that the location is known to hold: from a store,
//! an earlier load, or the module's initial state. Where paths bring different values, they become a
//! block parameter. A store of what the location already holds goes too.
//!
//! This is optimistic, and joint with constant propagation. In `i = 0; loop { if (i) f(); i = 0 }` the
//! load is 0 only because `f` is not called, and the reverse. So a parameter may have unknown arguments,
//! and the solver decides whether their edges can be taken.
//!
//! An access that goes cannot have trapped, since an earlier one to the same bytes did not. Where that
//! is not certain, the load stays for its trap. Linear, by the search's budget.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::analysis::*;
use crate::ir::*;
use crate::passes::edit::extract_bits;
use crate::passes::edit::{self, NewParam};
use crate::passes::{Context, Remark};

pub fn run(program: &mut Program, context: &Context) {
    let mod_ref = ModRef::new(program);
    let first = mod_ref.graph.first_to_run();
    let Program { module, bodies, .. } = program;
    let initial = InitialState::new(module);
    par_bodies(bodies, |id, function| {
        let cfg = Cfg::new(function);
        let accesses = Accesses::new(module, &mod_ref, function, &cfg);
        let plan = Plan::new(
            &accesses,
            Search::new(&accesses, &cfg, &initial, first == Some(id)),
            first == Some(id),
        );
        let stores = plan.redundant_stores.len();
        if plan.loads.len() + stores > 0 {
            let loads = plan.carry_out(function, &cfg);
            if loads > 0 {
                context.note(module, id, || Remark::Forwarded { loads });
            }
            if stores > 0 {
                context.note(module, id, || Remark::DeadStores { stores });
            }
        }
    });
}

struct Plan {
    loads: Vec<(Value, Answer)>,
    redundant_stores: Vec<Value>,
    joins: Joins,
}

impl Plan {
    fn new(accesses: &Accesses, mut search: Search, runs_first: bool) -> Plan {
        let function = accesses.function;
        let (mut loads, mut redundant_stores) = (vec![], vec![]);
        for group in accesses.groups() {
            search.next_location();
            for access in group.members {
                let is_load = function.accessed_value(access) == access;
                let is_constant =
                    || accesses.location(access).is_some_and(|location| accesses.is_constant(&location));
                if !(group.shared || group.absolute && (runs_first || is_constant())) {
                    continue;
                }
                let answer = search.before(access, is_load && (group.stores_constant || runs_first));
                if is_load {
                    loads.extend(answer.source.is_known().then_some((access, answer)));
                } else if answer.in_bounds && stores_same(accesses, function, access, answer.source) {
                    redundant_stores.push(access);
                }
            }
        }
        Plan { loads, redundant_stores, joins: search.joins }
    }

    /// Returns how many loads it replaced.
    fn carry_out(self, function: &mut Function, cfg: &Cfg) -> usize {
        let mut values = Values::new(function);
        let originals = self
            .loads
            .iter()
            .map(|&(load, answer)| (load, values.of(function, &self.joins, answer.source, load)));
        let mut originals = Originals(originals.collect());
        let (unknown, params) = values.finish(function, cfg, &self.joins);

        let mut solver = Solver::new(function);
        function
            .params(Block::ENTRY)
            .iter()
            .chain([&unknown])
            .for_each(|&param| solver.lower(param, Fact::Varying));
        solver.solve(&mut originals);
        let solution = solver.finish();
        let doubtful = doubtful(function, cfg, &solution, unknown, &params);

        let mut substitution = Substitution::default();
        let mut removed = vec![false; function.value_count()];
        self.redundant_stores.iter().for_each(|store| removed[store.index()] = true);
        let mut count = 0;
        for (load, answer) in self.loads.iter().filter(|(load, _)| !doubtful[originals.0[load].index()]) {
            substitution.replace(*load, originals.0[load]);
            removed[load.index()] = answer.in_bounds;
            count += 1;
        }
        edit::retain_insts(function, |_, inst| !removed[inst.index()]);
        edit::retain_params(function, |param| !doubtful[param.index()]);
        edit::apply_solution(function, &solution, &mut substitution);
        function.compact(substitution);
        count
    }
}

/// Whether `store` writes what `source` says is there.
fn stores_same(accesses: &Accesses, function: &Function, store: Value, source: Source) -> bool {
    let value = function.accessed_value(store);
    match (source, function.op(store)) {
        (Source::Value(held), _) => accesses.addresses.split(held) == accesses.addresses.split(value),
        (Source::Const(held), Op::Store(access)) => function
            .constant(value)
            .is_some_and(|constant| access.extend(constant.bits(), constant.ty()) == held),
        (Source::Const(held), _) => function.constant(value) == Some(held),
        _ => false,
    }
}

/// Marks `unknown`, and the new parameters that it reaches along edges that can be taken.
fn doubtful(
    function: &Function,
    cfg: &Cfg,
    solution: &Solution,
    unknown: Value,
    params: &[NewParam],
) -> Vec<bool> {
    let mut flows = vec![];
    for new in params {
        let args = cfg.preds(new.block).iter().zip(&new.args);
        let taken = args.filter(|(pred, _)| solution.progress[pred.block.index()].takes(pred.position));
        flows.extend(taken.map(|(_, &arg)| (arg, new.param)));
    }
    flows.sort_unstable();
    let (mut doubtful, mut stack) = (vec![false; function.value_count()], vec![unknown]);
    while let Some(value) = stack.pop() {
        if !std::mem::replace(&mut doubtful[value.index()], true) {
            let onward = flows[flows.partition_point(|&(arg, _)| arg < value)..].iter();
            stack.extend(onward.take_while(|&&(arg, _)| arg == value).map(|&(_, param)| param));
        }
    }
    doubtful
}

/// For each load, the value that it is hoped to equal.
struct Originals(FxHashMap<Value, Value>);

impl Surroundings for Originals {
    fn evaluate(&mut self, _: Site, _: &[Fact], _: bool) -> Fact {
        Fact::Varying
    }

    fn copy_of(&self, inst: Value) -> Option<Value> {
        self.0.get(&inst).copied()
    }
}

/// Turns sources into values of the function.
struct Values {
    /// Stands for every source that is not known.
    unknown: Value,
    params: FxHashMap<JoinId, Value>,
    /// The joins whose parameters have no arguments yet.
    open: Vec<JoinId>,
    /// New instructions, each with the access that it is to follow.
    extractions: Vec<(Site, Value)>,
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
                extract_bits::extract(function, whole, shift, access, ty, |inst| {
                    self.extractions.push((site, inst))
                })
            }
            Source::Join(join) => *self.params.entry(join).or_insert_with(|| {
                self.open.push(join);
                function.add_param(function.ty(function.accessed_value(joins[join].access)))
            }),
            Source::Blocked(_) | Source::Unknown => self.unknown,
        }
    }

    /// Links the new parameters and instructions into the function.
    fn finish(mut self, function: &mut Function, cfg: &Cfg, joins: &Joins) -> (Value, Vec<NewParam>) {
        let mut params = vec![];
        while let Some(id) = self.open.pop() {
            let join = &joins[id];
            let args =
                join.sources.iter().map(|&source| self.of(function, joins, source, join.access)).collect();
            params.push(NewParam { block: join.block, param: self.params[&id], args });
        }
        edit::add_params(function, cfg, &mut params);

        self.extractions.sort_by_key(|&(site, inst)| (site.inst, inst));
        for extractions in self.extractions.chunk_by(|a, b| a.0.block == b.0.block) {
            let (data, mut extractions) =
                (&mut function.blocks[extractions[0].0.block], extractions.iter().peekable());
            for inst in std::mem::take(&mut data.insts) {
                data.insts.push(inst);
                while let Some(&(_, new)) = extractions.next_if(|(site, _)| site.inst == inst) {
                    data.insts.push(new);
                }
            }
        }
        (self.unknown, params)
    }
}
