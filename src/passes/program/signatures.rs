//! Removes the parameters that a function does not use, and the results that no caller does.
//!
//! Only a function that is reached by direct calls alone can change its signature. A parameter that is
//! only passed on to the function itself, in the same position, is unused. Linear.

use cranelift_entity::EntityRef;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::analysis::CallGraph;
use crate::ir::*;
use crate::passes::Context;

/// Which positions of a list are needed. Those from 64 on always are.
#[derive(Clone, Copy, Default)]
struct Needed(u64);

impl Needed {
    const ALL: Needed = Needed(u64::MAX);

    fn only(position: usize) -> Needed {
        Needed(1u64.unbounded_shl(position as u32))
    }

    fn has(self, position: usize) -> bool {
        position >= 64 || self.0 >> position & 1 != 0
    }

    fn select<T: Copy>(self, items: &[T]) -> Vec<T> {
        items.iter().enumerate().filter(|&(position, _)| self.has(position)).map(|(_, &item)| item).collect()
    }
}

#[derive(Clone, Copy)]
struct Change {
    params: Needed,
    results: Needed,
}

pub fn run(program: &mut Program, _: &Context) {
    let changes = change_signatures(program);
    program.transform_functions(|module, id, function| {
        let mut substitution = Substitution::default();
        let mut changed = change_calls(module, function, &changes, &mut substitution);
        if let Some(Change { params, results }) = changes[id.index()] {
            let list = function.blocks[Block::ENTRY].params;
            function.blocks[Block::ENTRY].params =
                function.retained_list(list, |_, position| params.has(position));
            for block in function.blocks.keys() {
                let data = &function.blocks[block];
                if data.exit == Exit::Return {
                    function.blocks[block].operands =
                        function.retained_list(data.operands, |_, position| results.has(position));
                }
            }
            changed = true;
        }
        if changed {
            function.compact(substitution);
        }
    });
}

/// Gives functions their new types, and says for each function's index what changed.
fn change_signatures(program: &mut Program) -> Vec<Option<Change>> {
    let graph = CallGraph::new(program);
    let mut needs = vec![Change { params: Needed::ALL, results: Needed::default() }; program.bodies.len()];
    let scans: Vec<_> = program.par_functions().map(|(id, function)| (id, scan(id, function))).collect();
    for (id, (params, results)) in scans {
        needs[id.index()].params = params;
        results.into_iter().for_each(|(callee, result)| needs[callee.index()].results.0 |= result.0);
    }

    let Module { types, funcs, .. } = &mut program.module;
    let mut ids: FxHashMap<Signature, TypeId> =
        types.iter().map(|(id, signature)| (signature.clone(), id)).collect();
    let change = |((id, func), needs): ((FuncId, &mut FuncDecl), Change)| {
        if func.import.is_some() || graph.is_exposed(id) {
            return None;
        }
        let old = &types[func.ty];
        let new = Signature {
            params: needs.params.select(&old.params),
            results: needs.results.select(&old.results),
        };
        let ty = *ids.entry(new).or_insert_with_key(|new| types.push(new.clone()));
        (std::mem::replace(&mut func.ty, ty) != ty).then_some(needs)
    };
    funcs.iter_mut().zip(needs).map(change).collect()
}

/// The parameters that `function` needs, and the results that it needs from its callees.
fn scan(id: FuncId, function: &Function) -> (Needed, Vec<(FuncId, Needed)>) {
    let (mut uses, params) = (function.use_counts(), function.params(Block::ENTRY));
    let mut results = vec![];
    for inst in function.instructions() {
        let (call, position) = match function.op(inst) {
            // A tail call and its function must go on having the same results.
            Op::Tail => {
                results.push((id, Needed::ALL));
                if let Op::Call(callee) = function.op(function.args(inst)[0]) {
                    results.push((callee, Needed::ALL));
                }
                continue;
            }
            Op::Result(position) => (function.args(inst)[0], position as usize),
            _ => (inst, 0),
        };
        let Op::Call(callee) = function.op(call) else { continue };
        if function.result_type(inst).is_some() && (uses[inst.index()] > 0 || call != inst) {
            results.push((callee, Needed::only(position)));
        }
        if callee == id && call == inst {
            let passed_on =
                params.iter().zip(function.args(call)).take(64).filter(|(param, arg)| param == arg);
            passed_on.for_each(|(param, _)| uses[param.index()] -= 1);
        }
    }
    let used = params.iter().enumerate().filter(|(_, param)| uses[param.index()] > 0);
    (Needed(used.fold(0, |bits, (position, _)| bits | Needed::only(position).0)), results)
}

fn change_calls(
    module: &Module,
    function: &mut Function,
    changes: &[Option<Change>],
    substitution: &mut Substitution,
) -> bool {
    let change = |op| if let Op::Call(callee) = op { Some((callee, changes[callee.index()]?)) } else { None };
    let mut changed = false;
    for block in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        insts.retain(|&inst| match function.op(inst) {
            Op::Result(position) if let Some((_, change)) = change(function.op(function.args(inst)[0])) => {
                let call = function.args(inst)[0];
                if function.result_type(call).is_some() {
                    substitution.replace(inst, call);
                    return false;
                }
                let before = (0..position as usize).filter(|&earlier| change.results.has(earlier)).count();
                function.set_op(inst, Op::Result(before as u32));
                true
            }
            op if let Some((callee, change)) = change(op) => {
                function.replace(inst, op, &change.params.select(function.args(inst)));
                function.set_result_type(inst, module.signature(callee).sole_result());
                changed = true;
                true
            }
            _ => true,
        });
        function.blocks[block].insts = insts;
    }
    changed
}
