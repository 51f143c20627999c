//! What each function may read and write, with everything that it calls.
//!
//! Summaries are computed bottom-up over the call graph, and the members of a cycle share one. A function
//! is looked at once, or twice if it calls itself, so the cost is linear.

use cranelift_entity::EntityRef;
use rayon::prelude::*;

use super::restored_globals;
use crate::analysis::program::import_effects;
use crate::analysis::{Addresses, CMemory, CallGraph, Callee, Cfg, Footprint, Globals, Node};
use crate::ir::*;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub reads: Footprint,
    /// What may differ once the call has returned. A global that it puts back is not included.
    pub writes: Footprint,
    /// Whether it may trap, exit, run forever, or do something that the outside sees.
    pub observable: bool,
}

impl Summary {
    /// Whether a call can go when its results are unused.
    pub fn is_removable(&self) -> bool {
        !self.observable && self.writes.is_empty()
    }

    fn add(&mut self, other: &Summary) {
        self.reads.add(&other.reads);
        self.writes.add(&other.writes);
        self.observable |= other.observable;
    }

    fn forget_params(&mut self) {
        self.reads.forget_params();
        self.writes.forget_params();
    }
}

pub struct ModRef {
    pub graph: CallGraph,
    summaries: Vec<Summary>,
    /// What anything, inside the module or outside, may write at any time.
    pub ever_written: Footprint,
    /// Present if the user has promised it.
    pub c_memory: Option<CMemory>,
}

impl ModRef {
    pub fn new(program: &Program) -> ModRef {
        let graph = CallGraph::new(program);
        let nodes = graph.nodes().values().as_slice();
        let mut summaries: Vec<Summary> = nodes.par_iter().map(|&node| own(program, node)).collect();
        graph.bottom_up(|component| {
            let shared = summarize(program, &graph, &mut summaries, component);
            component.iter().for_each(|node| summaries[node.index()] = shared.clone());
        });
        let mut ever_written = Footprint::default();
        graph.roots().for_each(|root| ever_written.add(&summaries[root.index()].writes));
        ever_written.forget_params();

        let restored =
            restored_globals::globals(program, &graph, |node| summaries[node.index()].writes.globals);
        for (summary, restored) in summaries.iter_mut().zip(restored) {
            summary.writes.globals = summary.writes.globals.without(restored);
        }
        let c_memory = (program.promises.c_memory && CMemory::suits(&program.module))
            .then(|| CMemory::new(&program.module));
        ModRef { graph, summaries, ever_written, c_memory }
    }

    pub fn of(&self, func: FuncId) -> &Summary {
        &self.summaries[func.index()]
    }

    /// The summary of what `op` calls, if it is a call.
    pub fn of_call(&self, op: Op) -> Option<&Summary> {
        Some(&self.summaries[self.graph.called_by(op)?.index()])
    }
}

/// What a node does by itself, apart from the loads and stores of a body.
fn own(program: &Program, node: Callee) -> Summary {
    let module = &program.module;
    let mut summary = Summary { observable: true, ..Summary::default() };
    match node {
        Callee::Func(func) if let Some(function) = &program.bodies[func] => return of_body(module, function),
        Callee::Func(func) if program.is_readonly_import(func) => {
            summary.reads.add_all_memory();
            summary.reads.other = true;
            summary.reads.globals = module.globals.keys().map(|id| Globals::of(module, id)).collect();
        }
        Callee::Func(func) if import_effects::provides(program, func) => {
            summary.reads.add_all_memory();
            summary.writes = import_effects::writes(module, func);
        }
        Callee::Unknown if !import_effects::is_the_host(program) => {
            summary.writes = shared_state(program);
            summary.reads = summary.writes.clone();
        }
        _ => {}
    }
    summary
}

/// What the outside has a handle on.
fn shared_state(program: &Program) -> Footprint {
    let (module, mut shared) = (&program.module, Footprint::default());
    let imports = module.imports.iter().map(|import| import.entity);
    for entity in imports.chain(program.live_exports().map(|export| export.entity)) {
        match entity {
            Entity::Global(id) if module.globals[id].mutable => {
                shared.globals = shared.globals.union(Globals::of(module, id));
            }
            Entity::Memory(_) => {
                shared.add_all_memory();
                shared.other = true;
            }
            Entity::Table(_) => shared.other = true,
            Entity::Global(_) | Entity::Func(_) | Entity::Tag(_) => {}
        }
    }
    shared
}

fn of_body(module: &Module, function: &Function) -> Summary {
    let traps = function.blocks.values().any(|data| data.exit == Exit::Unreachable);
    let mut summary = Summary { observable: traps || function.has_loop(), ..Summary::default() };
    for inst in function.instructions().filter(|&inst| !function.op(inst).is_call()) {
        let effects = function.effects(module, inst);
        let resizes = matches!(function.op(inst), Op::MemorySize(_) | Op::MemoryGrow(_));
        summary.observable |= effects.may_trap;
        for (footprint, state) in [(&mut summary.reads, effects.reads), (&mut summary.writes, effects.writes)]
        {
            match state {
                State::Nothing => {}
                State::Memory(_) => footprint.other |= resizes,
                State::Global(id) => footprint.globals = footprint.globals.union(Globals::of(module, id)),
                State::Table(_) | State::Segments | State::Everything => footprint.other = true,
            }
        }
    }
    summary
}

/// The summary of a component. Its callees have theirs, and its members have what they do by themselves.
fn summarize(program: &Program, graph: &CallGraph, summaries: &mut [Summary], component: &[Node]) -> Summary {
    let body = |node: Node| match graph.nodes()[node] {
        Callee::Func(func) => program.bodies[func].as_ref(),
        _ => None,
    };
    let mut summary = Summary { observable: graph.is_cycle(component), ..Summary::default() };
    for &node in component {
        summary.add(&summaries[node.index()]);
        for callee in graph.callees(node).iter().map(|callee| &summaries[callee.index()]) {
            summary.observable |= callee.observable;
            for (ours, theirs) in [(&mut summary.reads, &callee.reads), (&mut summary.writes, &callee.writes)]
            {
                if body(node).is_none() || theirs.has_all_memory() {
                    ours.add(theirs);
                } else {
                    ours.add_state(theirs);
                }
            }
        }
    }
    for function in component.iter().filter_map(|&node| body(node)) {
        add_memory(&mut summary, function, graph, summaries);
    }

    // Offsets from a parameter hold for a cycle only if it is one function that passes them on unchanged.
    let keeps_params = match *component {
        [node] if node == graph.unknown() => false,
        _ if !graph.is_cycle(component) => true,
        [node] if let Some(function) = body(node) => {
            summaries[node.index()] = summary.clone();
            add_memory(&mut summary, function, graph, summaries);
            summary == summaries[node.index()]
        }
        _ => false,
    };
    if !keeps_params {
        summary.forget_params();
    }
    summary
}

/// Adds the memory that `function` and its callees touch.
fn add_memory(summary: &mut Summary, function: &Function, graph: &CallGraph, summaries: &[Summary]) {
    if summary.reads.has_all_memory() && summary.writes.has_all_memory() {
        return;
    }
    let cfg = Cfg::new(function);
    let addresses = Addresses::new(function, &cfg);
    for inst in function.instructions() {
        addresses.read_by(inst).into_iter().for_each(|region| summary.reads.add_region(function, region));
        addresses.written_by(inst).into_iter().for_each(|region| summary.writes.add_region(function, region));
        let Some(callee) = graph.called_by(function.op(inst)) else { continue };
        let callee = &summaries[callee.index()];
        summary.reads.add_call(function, &addresses, &callee.reads, function.args(inst));
        summary.writes.add_call(function, &addresses, &callee.writes, function.args(inst));
    }
}
