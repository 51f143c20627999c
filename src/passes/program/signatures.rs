//! Removes the parameters that a function does not use, and the results that no caller does.
//!
//! Only a function that nothing but direct calls names can change its signature. It is not enough that
//! nothing else can *reach* it: a segment must be valid, and is still applied, when a later one overwrites it.
//! A parameter that is only passed on to the function itself, in the same position, is unused. Linear.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use rayon::prelude::*;

use crate::ir::*;
use crate::passes::Context;

/// Which positions of a list are needed. Those that are past its bits always are.
#[derive(Clone, Copy, Default)]
struct Needed(u64);

impl Needed {
    const TRACKED: usize = u64::BITS as usize;
    const ALL: Needed = Needed(u64::MAX);

    fn only(position: usize) -> Needed {
        Needed(1u64.unbounded_shl(position as u32))
    }

    fn add(&mut self, other: Needed) {
        self.0 |= other.0;
    }

    fn has(self, position: usize) -> bool {
        position >= Needed::TRACKED || self.0 >> position & 1 != 0
    }

    fn select<T: Copy>(self, items: &[T]) -> Vec<T> {
        items.iter().enumerate().filter(|&(position, _)| self.has(position)).map(|(_, &item)| item).collect()
    }
}

/// What stays of a signature.
#[derive(Clone, Copy, Default)]
struct Needs {
    params: Needed,
    results: Needed,
}

/// For each function whose signature has changed, what stayed of it.
type NewSignatures = SecondaryMap<FuncId, Option<Needs>>;

pub fn run(program: &mut Program, _: &Context) {
    let changes = change_signatures(program);
    program.transform_functions(|module, id, function| {
        let mut substitution = Substitution::default();
        let calls_changed = change_calls(module, function, &changes, &mut substitution);
        if let Some(needs) = changes[id] {
            change_entry_and_returns(function, needs);
        }
        if calls_changed || changes[id].is_some() {
            function.compact_values(substitution);
            function.changes.add(1);
        }
    });
}

/// Gives functions their new types.
fn change_signatures(program: &mut Program) -> NewSignatures {
    let scans: Vec<_> = program.par_functions().map(|(id, function)| (id, scan(id, function))).collect();
    let mut pinned = pinned_by_module(&program.module);
    let mut needs: SecondaryMap<FuncId, Needs> = SecondaryMap::new();
    for (id, scan) in scans {
        needs[id].params = scan.params;
        for (callee, results) in scan.results {
            needs[callee].results.add(results);
        }
        pinned.extend(scan.references);
    }

    let Module { types, funcs, .. } = &mut program.module;
    let mut changes = NewSignatures::new();
    for (id, func) in funcs.iter_mut().filter(|&(id, _)| !pinned.contains(id)) {
        let old = types.signature(func.ty);
        let Needs { params, results } = needs[id];
        let new = Signature { params: params.select(&old.params), results: results.select(&old.results) };
        if new != *old {
            func.ty = types.intern(new);
            changes[id] = Some(needs[id]);
        }
    }
    changes
}

/// The functions on whose types something outside the bodies depends.
fn pinned_by_module(module: &Module) -> EntitySet<FuncId> {
    let mut pinned = EntitySet::new();
    pinned.extend(module.imports.iter().filter_map(|import| import.entity.func()));
    pinned.extend(module.exports.iter().filter_map(|export| export.entity.func()));
    pinned.extend(module.start);
    pinned.extend(module.tables.values().filter_map(|table| table.init.as_ref()?.func()));
    for global in module.globals.values() {
        if let GlobalSource::Init(init) = &global.source {
            pinned.extend(init.func());
        }
    }
    pinned.extend(module.objects.values().flat_map(|object| &object.values).filter_map(Init::func));
    for elem in module.elems.values() {
        let is_bare_declaration = matches!(elem.mode, SegmentMode::Declared) && elem.ty == Type::FuncRef;
        if !is_bare_declaration {
            pinned.extend(elem.items.iter().filter_map(Init::func));
        }
    }
    pinned
}

/// What one body needs.
#[derive(Default)]
struct Scan {
    params: Needed,
    /// The results that it needs of each callee.
    results: Vec<(FuncId, Needed)>,
    /// The functions that it makes references to.
    references: Vec<FuncId>,
}

fn scan(id: FuncId, function: &Function) -> Scan {
    let mut scan = Scan::default();
    let mut uses = function.use_counts();
    let params = function.params(Block::ENTRY);
    for inst in function.instructions() {
        let args = function.args(inst);
        match function.op(inst) {
            Op::RefFunc(func) => scan.references.push(func),
            // A tail call and its function must go on having the same results.
            Op::Tail => {
                scan.results.push((id, Needed::ALL));
                if let Op::Call(callee) = function.op(args[0]) {
                    scan.results.push((callee, Needed::ALL));
                }
            }
            Op::Result(position) if let Op::Call(callee) = function.op(args[0]) => {
                scan.results.push((callee, Needed::only(position as usize)));
            }
            Op::Call(callee) => {
                if function.result_type(inst).is_some() && uses[inst.index()] > 0 {
                    scan.results.push((callee, Needed::only(0)));
                }
                if callee == id {
                    for (param, _) in params.iter().zip(args).filter(|(param, arg)| param == arg) {
                        uses[param.index()] -= 1;
                    }
                }
            }
            _ => {}
        }
    }
    for (position, param) in params.iter().enumerate() {
        if uses[param.index()] > 0 {
            scan.params.add(Needed::only(position));
        }
    }
    scan
}

fn change_entry_and_returns(function: &mut Function, needs: Needs) {
    let params = function.blocks[Block::ENTRY].params;
    function.blocks[Block::ENTRY].params =
        function.retained_list(params, |_, position| needs.params.has(position));
    for block in function.blocks.keys() {
        if function.blocks[block].exit == Exit::Return {
            let results = function.blocks[block].operands;
            function.blocks[block].operands =
                function.retained_list(results, |_, position| needs.results.has(position));
        }
    }
}

/// Fits each call to its callee's new signature, and says whether there was one to fit.
fn change_calls(
    module: &Module,
    function: &mut Function,
    changes: &NewSignatures,
    substitution: &mut Substitution,
) -> bool {
    if !function.inventory().iter().any(|&op| matches!(op, Op::Call(callee) if changes[callee].is_some())) {
        return false;
    }
    for block in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        insts.retain(|&inst| match function.op(inst) {
            Op::Call(callee) if let Some(needs) = changes[callee] => {
                function.replace(inst, Op::Call(callee), &needs.params.select(function.args(inst)));
                function.set_result_type(inst, module.signature(callee).sole_result());
                true
            }
            Op::Result(position) => change_result(function, inst, position, changes, substitution),
            _ => true,
        });
        function.blocks[block].insts = insts;
    }
    true
}

/// Fits an [`Op::Result`] to its call, which has been fitted already, and says whether it stays.
fn change_result(
    function: &mut Function,
    result: Value,
    position: u32,
    changes: &NewSignatures,
    substitution: &mut Substitution,
) -> bool {
    let call = function.args(result)[0];
    let Op::Call(callee) = function.op(call) else { return true };
    let Some(needs) = changes[callee] else { return true };
    // A call that has one result left is that value.
    if function.result_type(call).is_some() {
        substitution.replace(result, call);
        return false;
    }
    let earlier = (0..position as usize).filter(|&earlier| needs.results.has(earlier)).count();
    function.set_op(result, Op::Result(earlier as u32));
    true
}
