//! Makes indirect calls direct, where the table's contents are known.
//!
//! - `call_indirect table[3](x)` => `call $f(x)`, when slot 3 holds `$f` and its type is right.
//! - `call_ref (ref.func $f)(x)` => `call $f(x)`, and likewise through a global that is always `$f`.
//! - Where only a few slots hold a function of the type, the index is compared with each. Any other
//!   index traps, so the indirect call stays as the last resort, to trap in the right way.
//!
//! Linear.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{ConstantTables, Site};
use crate::ir::*;
use crate::passes::{Context, Remark, edit};

const MAX_COMPARISONS: usize = 2;

#[derive(Clone, Copy)]
struct Slot {
    index: u32,
    func: FuncId,
}

/// For each indirect call, by its table and type, the slots that fit it, if they are few.
type FewSlots = FxHashMap<Op, SmallVec<[Slot; MAX_COMPARISONS + 1]>>;

pub fn run(program: &mut Program, context: &Context) {
    let tables = ConstantTables::of(program);
    let few = if context.for_size { FewSlots::default() } else { few_slots(&program.module, &tables) };
    program.transform_functions(|module, id, function| {
        let mut chained = vec![];
        for Site { block, inst: call } in indirect_calls(function) {
            let op = function.op(call);
            let (&selector, args) =
                function.args(call).split_last().expect("an indirect call has a selector");
            if let Some(target) = known_target(module, &tables, function, op, selector) {
                function.replace(call, Op::Call(target), &SmallVec::<[Value; 8]>::from_slice(args));
                context.note(module, id, || Remark::MadeDirect { targets: vec![module.name(target)] });
            } else if let Some(slots) = few.get(&op)
                && function.constant(selector).is_none()
                && function.suffix(call).is_none()
                // A call on the way to a trap is cold, and may be the last resort of an earlier chain.
                && function.blocks[block].exit != Exit::Unreachable
            {
                chained.push(call);
                let names = slots.iter().map(|slot| module.name(slot.func));
                context.note(module, id, || Remark::MadeDirect { targets: names.collect() });
            }
        }
        if chained.is_empty() {
            return;
        }
        let mut substitution = Substitution::default();
        let is_chained = |call| chained.binary_search(&call).is_ok();
        edit::expand_calls(module, function, &mut substitution, is_chained, |function, call, block, next| {
            chain_comparisons(module, function, call, &few[&function.op(call)], block, next);
        });
        function.compact(substitution);
    });
}

fn indirect_calls(function: &Function) -> Vec<Site> {
    let mut calls = vec![];
    if !function.inventory().iter().any(|op| matches!(op, Op::CallIndirect(..) | Op::CallRef(_))) {
        return calls;
    }
    for (block, data) in function.blocks.iter() {
        for &inst in &data.insts {
            if let Op::CallIndirect(..) | Op::CallRef(_) = function.op(inst) {
                calls.push(Site { block, inst });
            }
        }
    }
    calls
}

/// The function that the call `op` is sure to reach with this index or reference.
fn known_target(
    module: &Module,
    tables: &ConstantTables,
    function: &Function,
    op: Op,
    selector: Value,
) -> Option<FuncId> {
    if let Op::CallIndirect(table, ty) = op {
        return tables.target(module, table, ty, function.constant(selector)?.unsigned());
    }
    match function.op(selector) {
        Op::RefFunc(target) => Some(target),
        Op::GlobalGet(global) => match &module.globals[global] {
            Global { mutable: false, source: GlobalSource::Init(init), .. } => init.func(),
            _ => None,
        },
        _ => None,
    }
}

fn few_slots(module: &Module, tables: &ConstantTables) -> FewSlots {
    let mut few = FewSlots::default();
    for (table, contents) in tables.iter() {
        for (index, func) in contents.functions() {
            for ty in module.types.lineage(module.funcs[func].ty) {
                let slots = few.entry(Op::CallIndirect(table, ty)).or_default();
                // One too many is enough to rule the call out.
                if slots.len() <= MAX_COMPARISONS {
                    slots.push(Slot { index, func });
                }
            }
        }
    }
    few.retain(|_, slots| slots.len() <= MAX_COMPARISONS);
    few
}

/// Leads from `block` to `next` through a direct call for each of `slots`.
fn chain_comparisons(
    module: &Module,
    function: &mut Function,
    call: Value,
    slots: &[Slot],
    mut block: Block,
    next: Block,
) {
    let mut args = function.args(call).to_vec();
    let index = args.pop().expect("an indirect call has an index");
    for &Slot { index: slot, func: target } in slots {
        let differs = function.append_with_constant(block, Family::Ne, index, slot.into());
        let [other, matched] = function.branch(block, differs);
        let results = function.append_call(matched, Op::Call(target), &args, module.signature(target));
        function.jump(matched, next, &results);
        block = other;
    }
    args.push(index);
    function.append(block, function.op(call), &args, function.result_type(call));
    function.set_exit(block, Exit::Unreachable, &[], &[]);
}
