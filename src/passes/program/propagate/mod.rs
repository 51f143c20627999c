//! Interprocedural sparse conditional constant propagation, of arguments, results, globals, fields and initial
//! memory. For a reference, the type is propagated as well, and whether it is exact and can be null.
//!
//! Each function has a solver, and each node of the call graph a fact per parameter and result. The jump
//! function of an argument (Callahan, Cooper, Kennedy and Torczon) is its own expression in the caller,
//! which the caller's solver keeps up to date. Everything starts out unreached and is only lowered, so a
//! call in dead code teaches nothing, recursion can keep a constant, and code after a call that never
//! returns is dead. A function that the outside can call gets varying arguments.
//!
//! Each fact is lowered a bounded number of times, so the cost is linear.

mod fields;
mod memory;
mod references;

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use rayon::prelude::*;
use smallvec::SmallVec;

use crate::analysis::import_effects;
use crate::analysis::{CallGraph, Callee, Fact, InitialState, Node, Site, Solution, Solver, Surroundings};
use crate::ir::*;
use crate::passes::{Context, Remark, edit};
use fields::Fields;
use memory::{Memories, Reached};

pub fn run(program: &mut Program, context: &Context) {
    let (solutions, written) = solve(program, context);
    program.transform_functions(|module, id, function| match &solutions[id] {
        Some(solution) => {
            let mut substitution = Substitution::default();
            let folded = edit::apply_solution(function, solution, &mut substitution);
            let outcome = references::apply(
                module,
                function,
                &solution.references,
                written.as_ref(),
                &mut substitution,
            );
            if outcome.checks > 0 {
                context.note(module, id, || Remark::RemovedChecks { checks: outcome.checks });
            }
            if folded || outcome.changed {
                function.compact(substitution);
            }
        }
        None => edit::replace_by_trap(function, module.signature(id)),
    });
}

/// Each function's solution, if it is ever called, and the fields that can change, if that is known.
fn solve(
    program: &Program,
    context: &Context,
) -> (PrimaryMap<FuncId, Option<Solution>>, Option<EntitySet<FieldId>>) {
    let graph = CallGraph::new(program);
    let initial = InitialState::new(&program.module);
    let mut whole = Whole::new(program, &graph, &initial);
    let mut solvers: PrimaryMap<FuncId, Option<Box<Solver>>> = program.bodies.keys().map(|_| None).collect();
    while let Some(task) = whole.tasks.pop() {
        let (Task::Enter(func) | Task::Revisit(func, _)) = task;
        let Some(function) = &program.bodies[func] else { continue };
        let solver = solvers[func].get_or_insert_with(|| Box::new(Solver::new(&program.module, function)));
        match task {
            Task::Enter(_) => {
                let facts = whole.nodes[func.into()].params.iter().flatten();
                let declared = &program.module.signature(func).params;
                for ((&param, &fact), &ty) in function.params(Block::ENTRY).iter().zip(facts).zip(declared) {
                    solver.lower(param, fact.within(ty, &program.module.types));
                }
            }
            Task::Revisit(_, site) => solver.revisit(site),
        }
        solver.solve(&mut Inside { whole: &mut whole, func, function });
    }
    for (id, _) in program.functions() {
        whole.nodes[id.into()].note_constants(&program.module, id, context);
    }
    let solutions: Vec<_> = Vec::from(solvers).into_par_iter().map(|solver| Some(solver?.finish())).collect();
    (solutions.into(), whole.fields.into_written())
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Task {
    /// What is known of the function's parameters has changed.
    Enter(FuncId),
    Revisit(FuncId, Site),
}

#[derive(Clone, Default)]
struct NodeFacts {
    /// None until the node is called.
    params: Option<Box<[Fact]>>,
    /// None until it returns.
    results: Option<Box<[Fact]>>,
    /// The calls of it and their results, for as long as `results` can still change.
    readers: Vec<Task>,
    /// The nodes for indirect calls that can reach it.
    dispatchers: SmallVec<[Node; 2]>,
}

impl NodeFacts {
    fn note_constants(&self, module: &Module, id: FuncId, context: &Context) {
        for (position, &fact) in self.params.iter().flatten().enumerate() {
            if let Fact::Const(value) = fact {
                context.note(module, id, || Remark::ConstantParam { position, value });
            }
        }
        for (position, &fact) in self.results.iter().flatten().enumerate() {
            if let Fact::Const(value) = fact {
                context.note(module, id, || Remark::ConstantResult { position, value });
            }
        }
    }
}

/// Lowers `known` by `facts`, and says whether it changed.
fn meet_all(known: &mut Option<Box<[Fact]>>, facts: &[Fact], types: &Types) -> bool {
    let Some(known) = known else {
        *known = Some(facts.into());
        return true;
    };
    let mut changed = false;
    for (known, &fact) in known.iter_mut().zip(facts) {
        changed |= known.meet(fact, types);
    }
    changed
}

struct GlobalFacts {
    /// What the global can hold.
    value: Fact,
    /// The reads of it, for as long as that can still change.
    readers: Vec<Task>,
}

/// The facts that lie between functions, and the work that is left.
struct Whole<'a> {
    program: &'a Program,
    graph: &'a CallGraph,
    nodes: SecondaryMap<Node, NodeFacts>,
    globals: PrimaryMap<GlobalId, GlobalFacts>,
    memories: Memories<'a>,
    fields: Fields<'a>,
    tasks: Vec<Task>,
}

impl<'a> Whole<'a> {
    fn new(program: &'a Program, graph: &'a CallGraph, initial: &'a InitialState) -> Self {
        let module = &program.module;
        let mut globals = PrimaryMap::new();
        for global in module.globals.values() {
            let value = match &global.source {
                GlobalSource::Init(init) => Fact::of_init(module, init, global.ty),
                GlobalSource::Import(_) => Fact::Varying,
            };
            globals.push(GlobalFacts { value, readers: vec![] });
        }
        for export in program.live_exports() {
            if let Entity::Global(global) = export.entity
                && module.globals[global].mutable
            {
                globals[global].value = Fact::Varying;
            }
        }

        let mut nodes: SecondaryMap<Node, NodeFacts> = SecondaryMap::with_capacity(graph.nodes().len());
        for (node, callee) in graph.nodes().iter() {
            if let Callee::Slots(..) = callee {
                for &target in graph.callees(node) {
                    nodes[target].dispatchers.push(node);
                }
            }
        }

        let memories = Memories::new(program, graph, initial);
        let mut whole =
            Whole { program, graph, nodes, globals, memories, fields: Fields::new(program), tasks: vec![] };
        for node in graph.roots().chain(graph.callees(graph.unknown()).iter().copied()) {
            if let Callee::Func(func) = graph.nodes()[node] {
                whole.call(node, &vec![Fact::Varying; module.signature(func).params.len()]);
            }
        }
        whole
    }

    fn call(&mut self, node: Node, args: &[Fact]) {
        if !meet_all(&mut self.nodes[node].params, args, &self.program.module.types) {
            return;
        }
        let Program { module, bodies, .. } = self.program;
        match self.graph.nodes()[node] {
            Callee::Func(func) if bodies[func].is_some() => self.tasks.push(Task::Enter(func)),
            Callee::Func(func) if import_effects::exits(self.program, func) => {}
            Callee::Func(func) => {
                self.returns(node, &vec![Fact::Varying; module.signature(func).results.len()]);
            }
            Callee::Slots(..) => {
                for &target in self.graph.callees(node) {
                    self.call(target, args);
                }
            }
            Callee::Unknown | Callee::Nothing => {}
        }
    }

    fn returns(&mut self, node: Node, results: &[Fact]) {
        let facts = &mut self.nodes[node];
        if meet_all(&mut facts.results, results, &self.program.module.types) {
            self.tasks.extend(&facts.readers);
            for dispatcher in facts.dispatchers.clone() {
                self.returns(dispatcher, results);
            }
        }
    }

    /// A result of `node`, or without a position whether it returns at all. `reader` is run again when that
    /// changes.
    fn result(&mut self, node: Node, position: Option<usize>, reader: Option<Task>) -> Fact {
        let facts = &mut self.nodes[node];
        let fact = match (&facts.results, position) {
            (None, _) => Fact::Unreached,
            (Some(results), Some(position)) => results[position],
            (Some(_), None) => Fact::Varying,
        };
        if fact != Fact::Varying {
            facts.readers.extend(reader);
        }
        fact
    }

    fn get_global(&mut self, global: GlobalId, reader: Option<Task>) -> Fact {
        let facts = &mut self.globals[global];
        if facts.value != Fact::Varying {
            facts.readers.extend(reader);
        }
        facts.value
    }

    fn set_global(&mut self, global: GlobalId, value: Fact) {
        let facts = &mut self.globals[global];
        if facts.value.meet(value, &self.program.module.types) {
            self.tasks.extend(&facts.readers);
        }
    }
}

/// The whole program, as one function's solver sees it.
struct Inside<'a, 'b> {
    whole: &'b mut Whole<'a>,
    func: FuncId,
    function: &'a Function,
}

impl Inside<'_, '_> {
    /// The node that `call` reaches, unless it is no call or may reach anything.
    fn known_callee(&self, call: Value) -> Option<Node> {
        let graph = self.whole.graph;
        graph.called_by(self.function.op(call)).filter(|&node| node != graph.unknown())
    }

    fn evaluate_call(&mut self, call: Value, callee: Node, args: &[Fact], reader: Option<Task>) -> Fact {
        let args = match (self.function.op(call), args) {
            (Op::CallIndirect(..), [args @ .., _index]) => args,
            _ => args,
        };
        self.whole.call(callee, args);
        // Control reaches a suffix even if the callee never returns.
        if self.function.suffix(call).is_some() {
            return Fact::Varying;
        }
        let position = if self.function.result_type(call).is_some() { Some(0) } else { None };
        self.whole.result(callee, position, reader)
    }

    fn evaluate_result(&mut self, call: Value, position: u32, reader: Option<Task>) -> Fact {
        match self.known_callee(call) {
            Some(callee) if self.function.suffix(call).is_none() => {
                self.whole.result(callee, Some(position as usize), reader)
            }
            _ => Fact::Varying,
        }
    }
}

impl Surroundings for Inside<'_, '_> {
    fn evaluate(&mut self, site: Site, args: &[Fact], first: bool) -> Fact {
        let Inside { func, function, .. } = *self;
        let inst = site.inst;
        let reader = if first { Some(Task::Revisit(func, site)) } else { None };

        if self.whole.memories.has_constants() {
            let loaded = self.whole.memories.evaluate(Reached { func, function, inst, args }, reader);
            self.whole.tasks.append(&mut self.whole.memories.stale);
            if let Some(constant) = loaded {
                return Fact::Const(constant);
            }
        }
        match function.op(inst) {
            Op::GlobalGet(global) => self.whole.get_global(global, reader),
            Op::GlobalSet(global) => {
                self.whole.set_global(global, args[0]);
                Fact::Varying
            }
            Op::Gc(gc) => {
                let fact = self.whole.fields.evaluate(gc, args, Task::Revisit(func, site));
                self.whole.tasks.append(&mut self.whole.fields.stale);
                fact
            }
            Op::Result(position) => self.evaluate_result(function.args(inst)[0], position, reader),
            _ if let Some(callee) = self.known_callee(inst) => self.evaluate_call(inst, callee, args, reader),
            _ => Fact::Varying,
        }
    }

    fn ignores_access(&self, _: Value) -> bool {
        !self.whole.memories.has_constants()
    }

    fn returned(&mut self, results: &[Fact]) {
        self.whole.returns(self.func.into(), results);
    }
}
