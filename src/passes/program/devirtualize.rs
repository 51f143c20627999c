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

use crate::analysis::CallGraph;
use crate::ir::*;
use crate::passes::{Context, Remark, edit};

const MAX_COMPARISONS: usize = 2;

/// The slots of each table that hold each type, up to one more than are worth comparing with.
type Slots = FxHashMap<Op, SmallVec<[(u32, FuncId); MAX_COMPARISONS + 1]>>;

pub fn run(program: &mut Program, context: &Context) {
    let graph = CallGraph::new(program);
    let slots = if context.for_size { Slots::default() } else { few_slots(&program.module, &graph) };
    program.transform_functions(|module, id, function| {
        let mut chained = vec![];
        for block in function.blocks.keys() {
            for position in 0..function.blocks[block].insts.len() {
                let data = &function.blocks[block];
                let (call, op) = (data.insts[position], function.op(data.insts[position]));
                let (Op::CallIndirect(..) | Op::CallRef(_), [args @ .., selector]) =
                    (op, function.args(call))
                else {
                    continue;
                };
                if let Some(target) = known_target(module, &graph, function, op, *selector) {
                    function.replace(call, Op::Call(target), &SmallVec::<[Value; 8]>::from_slice(args));
                    context.note(module, id, || Remark::MadeDirect { targets: vec![module.name(target)] });
                } else if let Some(slots) = slots.get(&op)
                    && function.constant(*selector).is_none()
                    && function.suffix(call).is_none()
                    // A call on the way to a trap is cold, and may be the last resort of an earlier chain.
                    && data.exit != Exit::Unreachable
                {
                    chained.push(call);
                    let names = || slots.iter().map(|&(_, func)| module.name(func)).collect();
                    context.note(module, id, || Remark::MadeDirect { targets: names() });
                }
            }
        }
        if !chained.is_empty() {
            let (mut substitution, is_chained) =
                (Substitution::default(), |call| chained.binary_search(&call).is_ok());
            edit::expand_calls(
                module,
                function,
                &mut substitution,
                is_chained,
                |function, call, block, next| {
                    compare(module, function, call, &slots[&function.op(call)], block, next);
                },
            );
            function.compact(substitution);
        }
    });
}

fn known_target(
    module: &Module,
    graph: &CallGraph,
    function: &Function,
    op: Op,
    selector: Value,
) -> Option<FuncId> {
    match function.op(selector) {
        Op::RefFunc(target) => Some(target),
        Op::GlobalGet(global)
            if let Global { mutable: false, source: GlobalSource::Init(Init::Func(target)), .. } =
                module.globals[global] =>
        {
            Some(target)
        }
        _ => graph.target(module, op, function.constant(selector)?),
    }
}

fn few_slots(module: &Module, graph: &CallGraph) -> Slots {
    let mut slots = Slots::default();
    for table in module.tables.keys() {
        for (func, slot) in graph.table(table).unwrap_or_default().iter().zip(0..) {
            let Some(func) = *func else { continue };
            let slots = slots.entry(Op::CallIndirect(table, module.funcs[func].ty)).or_default();
            slots.extend((slots.len() <= MAX_COMPARISONS).then_some((slot, func)));
        }
    }
    slots.retain(|_, slots| slots.len() <= MAX_COMPARISONS);
    slots
}

fn compare(
    module: &Module,
    function: &mut Function,
    call: Value,
    slots: &[(u32, FuncId)],
    mut block: Block,
    next: Block,
) {
    let mut args = function.args(call).to_vec();
    let index = args.pop().expect("an indirect call has an index");
    for &(slot, target) in slots {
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
