//! Passes the fields of a struct to a block in place of the struct.
//!
//! ```text
//! b1: v1 = struct.new $Box 7; jump b3(v1)          b1: jump b3(7)
//! b2: v2 = struct.new $Box v0; jump b3(v2)    =>   b2: jump b3(v0)
//! b3(v3): v4 = struct.get $Box.0 v3                b3(v4):
//! ```
//!
//! Parameters that flow into each other form a *web*. A web is unboxed if all that enters it is a new struct or a
//! constant one, and nothing is done with it but to read immutable fields. Each field is then read where its struct
//! is made, which gives the same value, and which `simplify` folds.

use cranelift_entity::{EntityRef, EntitySet};
use rustc_hash::FxHashMap;

use crate::analysis::Cfg;
use crate::ir::{Block, Function, Gc, Member, Module, Op, Substitution, Type, Value};
use crate::passes::edit::{self, NewParam};
use crate::support::UnionFind;

/// The most fields that a web may be replaced by.
const MAX_FIELDS: usize = 8;

#[derive(Default)]
struct Web {
    is_ruled_out: bool,
    reads: Vec<Member>,
    sources: Vec<Value>,
}

/// A parameter, with its block and its position there.
#[derive(Clone, Copy)]
struct Phi {
    block: Block,
    position: usize,
    value: Value,
}

/// Returns how many allocations no longer flow into a parameter.
pub fn run(module: &Module, function: &mut Function) -> usize {
    if !function.inventory().iter().any(|op| matches!(op, Op::Gc(Gc::StructNew(_)))) {
        return 0;
    }
    let cfg = Cfg::new(function);
    let phis = reference_phis(function);
    let (mut leaders, mut webs) = find_webs(function, &cfg, &phis);
    webs.retain(|_, web| web.can_be_unboxed(module, function));
    if webs.is_empty() {
        return 0;
    }

    // For each struct or parameter of a web, and each field that the web reads, the value of that field.
    let mut fields: FxHashMap<(Value, Member), Value> = FxHashMap::default();
    let mut new_reads: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let mut unboxed = vec![];
    for &phi in &phis {
        let Some(web) = webs.get(&leaders.find(phi.value)) else { continue };
        unboxed.push((phi, web));
        for &member in &web.reads {
            let ty = member.field(&module.types).ty;
            fields.insert((phi.value, member), function.add_param(ty));
            for pred in cfg.preds(phi.block) {
                let source = pred.args(function)[phi.position];
                if function.op(source) != Op::Param && !fields.contains_key(&(source, member)) {
                    function.current_position = function.position(source);
                    let read = function.add_inst(Op::Gc(Gc::StructGet(member)), &[source], Some(ty));
                    fields.insert((source, member), read);
                    new_reads.entry(source).or_default().push(read);
                }
            }
        }
    }

    let mut params = vec![];
    let mut old_params = EntitySet::new();
    for (Phi { block, position, value }, web) in unboxed {
        old_params.insert(value);
        for &member in &web.reads {
            let args = cfg
                .preds(block)
                .iter()
                .map(|pred| fields[&(pred.args(function)[position], member)])
                .collect();
            params.push(NewParam { block, param: fields[&(value, member)], args });
        }
    }
    edit::add_params(function, &cfg, &mut params);
    edit::retain_params(function, |param| !old_params.contains(param));

    let mut substitution = Substitution::default();
    for block in function.blocks.keys() {
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            match immutable_read(function, inst) {
                Some((object, member)) if old_params.contains(object) => {
                    substitution.replace(inst, fields[&(object, member)]);
                }
                _ => function.blocks[block].insts.push(inst),
            }
            function.blocks[block].insts.extend(new_reads.get(&inst).into_iter().flatten());
        }
    }
    let count =
        new_reads.keys().filter(|&&source| matches!(function.op(source), Op::Gc(Gc::StructNew(_)))).count();
    function.compact(substitution);
    count
}

fn reference_phis(function: &Function) -> Vec<Phi> {
    let mut phis = vec![];
    for block in function.blocks.keys().skip(1) {
        for (position, &value) in function.params(block).iter().enumerate() {
            if function.ty(value) == Type::AnyRef {
                phis.push(Phi { block, position, value });
            }
        }
    }
    phis
}

/// The object and the field, if `inst` reads an immutable one. Whether it checks for null is left out.
fn immutable_read(function: &Function, inst: Value) -> Option<(Value, Member)> {
    match function.op(inst) {
        Op::Gc(Gc::StructGet(member)) if !member.mutable => {
            Some((function.args(inst)[0], Member { may_be_null: false, ..member }))
        }
        _ => None,
    }
}

/// The webs, each by the parameter that leads it.
fn find_webs(function: &Function, cfg: &Cfg, phis: &[Phi]) -> (UnionFind<Value>, FxHashMap<Value, Web>) {
    let mut is_phi = EntitySet::new();
    is_phi.extend(phis.iter().map(|phi| phi.value));
    let args_of = |phi: Phi| cfg.preds(phi.block).iter().map(move |pred| pred.args(function)[phi.position]);
    let mut leaders = UnionFind::default();
    let mut other_uses = function.use_counts();
    for &phi in phis {
        for arg in args_of(phi).filter(|&arg| is_phi.contains(arg)) {
            let (ours, theirs) = (leaders.find(phi.value), leaders.find(arg));
            if ours != theirs {
                leaders.merge_into(ours, theirs);
            }
            other_uses[arg.index()] -= 1;
        }
    }

    let mut webs: FxHashMap<Value, Web> = FxHashMap::default();
    for (object, member) in function.instructions().filter_map(|inst| immutable_read(function, inst)) {
        if is_phi.contains(object) {
            other_uses[object.index()] -= 1;
            let web = webs.entry(leaders.find(object)).or_default();
            if web.reads.len() <= MAX_FIELDS && !web.reads.contains(&member) {
                web.reads.push(member);
            }
        }
    }
    for &phi in phis {
        let web = webs.entry(leaders.find(phi.value)).or_default();
        web.is_ruled_out |= other_uses[phi.value.index()] > 0;
        web.sources.extend(args_of(phi).filter(|&arg| !is_phi.contains(arg)));
    }
    (leaders, webs)
}

impl Web {
    fn can_be_unboxed(&self, module: &Module, function: &Function) -> bool {
        let has_field = |source: Value, member: &Member| match function.op(source) {
            Op::Gc(Gc::Object(id)) => module.types.extends(module.objects[id].ty, member.ty),
            _ => function.allocates(module, source, member.ty),
        };
        let has_fields = |&source: &Value| self.reads.iter().all(|member| has_field(source, member));
        !self.is_ruled_out
            && (1..=MAX_FIELDS).contains(&self.reads.len())
            && self.sources.iter().all(has_fields)
    }
}
