//! What each function may read and write, with everything that it calls.
//!
//! Summaries are computed bottom-up over the call graph, and the members of a cycle share one. A function
//! is looked at once, or twice if it calls itself, so the cost is linear.

use cranelift_entity::PrimaryMap;
use rayon::prelude::*;

use super::restored_globals;
use crate::analysis::program::import_effects;
use crate::analysis::{
    Addresses, CMemory, CallGraph, Callee, Cfg, Footprint, Memories, Node, Touched, outside_sees_objects,
};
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

    /// Adds all of `callee` that does not depend on the arguments of a call.
    fn add_apart_from_args(&mut self, callee: &Summary) {
        self.observable |= callee.observable;
        self.reads.add_without_areas(&callee.reads);
        self.writes.add_without_areas(&callee.writes);
    }

    fn forget_params(&mut self) {
        self.reads.forget_params();
        self.writes.forget_params();
    }
}

pub struct ModRef {
    pub graph: CallGraph,
    summaries: PrimaryMap<Node, Summary>,
    /// What anything, inside the module or outside, may write at any time.
    pub ever_written: Footprint,
    /// Present if the user has promised it.
    pub c_memory: Option<CMemory>,
}

impl ModRef {
    pub fn new(program: &Program) -> ModRef {
        let graph = CallGraph::new(program);
        let nodes = graph.nodes().values().as_slice();
        let own: Vec<Summary> = nodes.par_iter().map(|&node| own_summary(program, node)).collect();
        let mut summarizer = Summarizer { program, graph: &graph, summaries: own.into() };
        graph.bottom_up(|component| summarizer.summarize(component));
        let mut summaries = summarizer.summaries;

        let mut ever_written = Footprint::default();
        for root in graph.roots() {
            // In a closed world the outside acts only when it is called, which the callers' summaries cover.
            if root != graph.unknown() || matches!(program.world, World::Open) {
                ever_written.add(&summaries[root].writes);
            }
        }
        ever_written.forget_params();

        let restored = restored_globals::globals(program, &graph, |node| summaries[node].writes.globals);
        for (node, summary) in summaries.iter_mut() {
            summary.writes.globals = summary.writes.globals.without(restored[node]);
        }
        ModRef { graph, summaries, ever_written, c_memory: CMemory::new(program) }
    }

    pub fn of(&self, func: FuncId) -> &Summary {
        &self.summaries[func.into()]
    }

    /// The summary of what `op` calls, if it is a call.
    pub fn of_call(&self, op: Op) -> Option<&Summary> {
        Some(&self.summaries[self.graph.called_by(op)?])
    }
}

/// What a node does by itself, apart from the loads and stores of a body.
fn own_summary(program: &Program, node: Callee) -> Summary {
    let module = &program.module;
    let mut summary = Summary { observable: true, ..Summary::default() };
    match node {
        Callee::Func(func) if let Some(function) = &program.bodies[func] => return of_body(module, function),
        Callee::Func(func) if program.is_readonly_import(func) => {
            summary.reads.add_state(module, State::Everything);
        }
        Callee::Func(func) if import_effects::provides(program, func) => {
            summary.reads = import_effects::reads(module, func);
            summary.writes = import_effects::writes(module, func);
        }
        Callee::Unknown if !import_effects::is_the_host(program) => {
            summary.writes = state_open_to_the_outside(program);
            summary.reads = summary.writes.clone();
        }
        _ => {}
    }
    summary
}

/// What is imported or exported.
fn state_open_to_the_outside(program: &Program) -> Footprint {
    let module = &program.module;
    let mut open = Footprint::default();
    if module.types.has_aggregates() && outside_sees_objects(program) {
        open.add_state(module, State::Fields);
    }
    let imports = module.imports.iter().map(|import| import.entity);
    for entity in imports.chain(program.live_exports().map(|export| export.entity)) {
        let state = match entity {
            Entity::Global(id) if module.globals[id].mutable => State::Global(id),
            Entity::Memory(_) => State::AllMemories,
            Entity::Table(id) => State::Table(id),
            Entity::Global(_) | Entity::Func(_) | Entity::Tag(_) => State::Nothing,
        };
        open.add_state(module, state);
    }
    open
}

fn of_body(module: &Module, function: &Function) -> Summary {
    let traps = || function.blocks.values().any(|data| data.exit == Exit::Unreachable);
    let may_trap = |inst| !function.op(inst).is_call() && function.effects(module, inst).may_trap;
    let observable = function.instructions().any(may_trap) || traps() || function.has_loop();
    let mut summary = Summary { observable, ..Summary::default() };
    for &op in function.inventory().iter().filter(|op| !op.is_call()) {
        let effects = op.effects_in(module);
        let gc = if let Op::Gc(gc) = op { Some(gc) } else { None };
        add_state(&mut summary.reads, module, effects.reads, gc.and_then(Gc::read));
        add_state(&mut summary.writes, module, effects.writes, gc.and_then(Gc::written));
    }
    summary
}

/// Of all fields, an operator touches only the one that it names.
fn add_state(footprint: &mut Footprint, module: &Module, state: State, field: Option<(TypeId, usize)>) {
    match (state, field) {
        (State::Fields, Some((ty, index))) => footprint.fields.insert(module.types.field_ids(ty)[index]),
        _ => footprint.add_state(module, state),
    }
}

struct Summarizer<'a> {
    program: &'a Program,
    graph: &'a CallGraph,
    /// Until its component has had its turn, a node has only what it does by itself.
    summaries: PrimaryMap<Node, Summary>,
}

impl<'a> Summarizer<'a> {
    fn body(&self, node: Node) -> Option<&'a Function> {
        let Callee::Func(func) = self.graph.nodes()[node] else { return None };
        self.program.bodies[func].as_ref()
    }

    /// Gives the members of a component their summary. Its callees have theirs.
    fn summarize(&mut self, component: &[Node]) {
        let mut summary = Summary { observable: self.graph.is_cycle(component), ..Summary::default() };
        for &node in component {
            summary.add(&self.summaries[node]);
            // A node without a body hands its own arguments on.
            let has_body = self.body(node).is_some();
            for &callee in self.graph.callees(node) {
                if has_body {
                    summary.add_apart_from_args(&self.summaries[callee]);
                } else {
                    summary.add(&self.summaries[callee]);
                }
            }
        }
        for function in component.iter().filter_map(|&node| self.body(node)) {
            self.add_memory(&mut summary, function);
        }
        if !self.settle_params(component, &mut summary) {
            summary.forget_params();
        }
        for &node in component {
            self.summaries[node] = summary.clone();
        }
    }

    /// Says whether offsets from a parameter hold for the component. In a cycle they do only if it is one
    /// function, and going round once more adds nothing to `summary`.
    fn settle_params(&mut self, component: &[Node], summary: &mut Summary) -> bool {
        let &[node] = component else { return false };
        if node == self.graph.unknown() {
            return false;
        }
        if !self.graph.is_cycle(component) {
            return true;
        }
        let Some(function) = self.body(node) else { return false };
        self.summaries[node] = summary.clone();
        self.add_memory(summary, function);
        *summary == self.summaries[node]
    }

    /// Whether `summary` has all of each memory that `function` touches, so that its addresses do not matter.
    fn has_whole_memories_of(&self, summary: &Summary, function: &Function) -> bool {
        let module = &self.program.module;
        let (reads, writes) = (summary.reads.whole_memories(), summary.writes.whole_memories());
        if reads == Memories::ALL && writes == Memories::ALL {
            return true;
        }
        let memories = |touched: Option<Touched>| match touched {
            Some(touched) => Memories::holding(module, touched),
            None => Memories::default(),
        };
        function.inventory().iter().all(|&op| match self.graph.called_by(op) {
            Some(callee) => {
                let callee = &self.summaries[callee];
                reads.includes(callee.reads.memories()) && writes.includes(callee.writes.memories())
            }
            None => {
                reads.includes(memories(Touched::read_by(module, op)))
                    && writes.includes(memories(Touched::written_by(module, op)))
            }
        })
    }

    /// Adds the memory that `function` and its callees touch.
    fn add_memory(&self, summary: &mut Summary, function: &Function) {
        if self.has_whole_memories_of(summary, function) {
            return;
        }
        let module = &self.program.module;
        let cfg = Cfg::new(function);
        let addresses = Addresses::new(function, &cfg);
        for inst in function.instructions() {
            let op = function.op(inst);
            if let Some(callee) = self.graph.called_by(op) {
                let callee = &self.summaries[callee];
                summary.reads.add_call(function, &addresses, &callee.reads, function.args(inst));
                summary.writes.add_call(function, &addresses, &callee.writes, function.args(inst));
                continue;
            }
            if let Some(touched) = Touched::read_by(module, op) {
                let memories = Memories::holding(module, touched);
                summary.reads.add_region(function, memories, addresses.region_of(inst, touched));
            }
            if let Some(touched) = Touched::written_by(module, op) {
                let memories = Memories::holding(module, touched);
                summary.writes.add_region(function, memories, addresses.region_of(inst, touched));
            }
        }
    }
}
