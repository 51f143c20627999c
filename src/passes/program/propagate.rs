//! Interprocedural sparse conditional constant propagation, of arguments, results and globals.
//!
//! Each function has a solver, and each node of the call graph a fact per parameter and result. The jump
//! function of an argument (Callahan, Cooper, Kennedy and Torczon) is its own expression in the caller,
//! which the caller's solver keeps up to date. Everything starts out unreached and is only lowered, so a
//! call in dead code teaches nothing, recursion can keep a constant, and code after a call that never
//! returns is dead. A function that the outside can call gets varying arguments.
//!
//! Each fact is lowered at most twice, so the cost is linear.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::analysis::import_effects;
use crate::analysis::{CallGraph, Callee, Fact, InitialState, Node, Site, Solution, Solver, Surroundings};
use crate::ir::*;
use crate::passes::{Context, Remark, edit};

pub fn run(program: &mut Program, context: &Context) {
    let solutions = solve(program, context);
    program.transform_functions(|module, id, function| match &solutions[id.index()] {
        Some(solution) => {
            let mut substitution = Substitution::default();
            if edit::apply_solution(function, solution, &mut substitution) {
                function.compact(substitution);
            }
        }
        None => edit::replace_by_trap(function, module.signature(id)),
    });
}

/// For each function's index, its solution, if it is ever called.
fn solve(program: &Program, context: &Context) -> Vec<Option<Solution>> {
    let graph = CallGraph::new(program);
    let mut whole = Whole::new(program, &graph);
    let mut solvers: Vec<Option<Box<Solver>>> = program.bodies.keys().map(|_| None).collect();
    while let Some(task) = whole.tasks.pop() {
        let (Task::Enter(func) | Task::Revisit(func, _)) = task;
        let Some(function) = &program.bodies[func] else { continue };
        let solver = solvers[func.index()].get_or_insert_with(|| Box::new(Solver::new(function)));
        match task {
            Task::Enter(_) => {
                let facts = whole.nodes[func.index()].params.iter().flatten();
                function
                    .params(Block::ENTRY)
                    .iter()
                    .zip(facts)
                    .for_each(|(&param, &fact)| solver.lower(param, fact));
            }
            Task::Revisit(_, site) => solver.revisit(site),
        }
        solver.solve(&mut Inside { whole: &mut whole, func, function });
    }
    program.functions().for_each(|(id, _)| whole.nodes[id.index()].note(&program.module, id, context));
    solvers.into_iter().map(|solver| Some(solver?.finish())).collect()
}

#[derive(Clone, Copy)]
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
    sites: Vec<Task>,
    /// The nodes for indirect calls that can reach it.
    dispatchers: SmallVec<[Node; 2]>,
}

impl NodeFacts {
    fn note(&self, module: &Module, id: FuncId, context: &Context) {
        let constants = |facts: &Option<Box<[Fact]>>, remark: fn(usize, Const) -> Remark| {
            for (position, &fact) in facts.iter().flatten().enumerate() {
                if let Fact::Const(value) = fact {
                    context.note(module, id, || remark(position, value));
                }
            }
        };
        constants(&self.params, |position, value| Remark::ConstantParam { position, value });
        constants(&self.results, |position, value| Remark::ConstantResult { position, value });
    }
}

/// Lowers `known` by `facts`, and says whether it changed.
fn meet_all(known: &mut Option<Box<[Fact]>>, facts: &[Fact]) -> bool {
    match known {
        Some(known) => {
            known.iter_mut().zip(facts).fold(false, |changed, (known, &fact)| known.meet(fact) | changed)
        }
        None => known.replace(facts.into()).is_none(),
    }
}

struct Whole<'a> {
    program: &'a Program,
    graph: &'a CallGraph,
    nodes: Vec<NodeFacts>,
    /// What each global can hold, and the reads of it while that is a constant.
    globals: Vec<(Fact, Vec<Task>)>,
    tasks: Vec<Task>,
}

impl<'a> Whole<'a> {
    fn new(program: &'a Program, graph: &'a CallGraph) -> Self {
        let (module, initial) = (&program.module, InitialState::new(&program.module));
        let globals =
            module.globals.keys().map(|id| (initial.global(id).map_or(Fact::Varying, Fact::Const), vec![]));
        let nodes = vec![NodeFacts::default(); graph.nodes().len()];
        let mut whole = Whole { program, graph, nodes, globals: globals.collect(), tasks: vec![] };
        for export in program.live_exports() {
            if let Entity::Global(global) = export.entity
                && module.globals[global].mutable
            {
                whole.globals[global.index()].0 = Fact::Varying;
            }
        }
        for (node, _) in graph.nodes().iter().filter(|(_, callee)| matches!(callee, Callee::Slots(..))) {
            graph.callees(node).iter().for_each(|target| whole.nodes[target.index()].dispatchers.push(node));
        }
        for node in graph.roots().chain(graph.callees(graph.unknown()).iter().copied()) {
            if let Callee::Func(func) = graph.nodes()[node] {
                whole.call(node, &vec![Fact::Varying; module.signature(func).params.len()]);
            }
        }
        whole
    }

    fn call(&mut self, node: Node, args: &[Fact]) {
        if !meet_all(&mut self.nodes[node.index()].params, args) {
            return;
        }
        let Program { module, bodies, .. } = self.program;
        match self.graph.nodes()[node] {
            Callee::Func(func) if bodies[func].is_some() => self.tasks.push(Task::Enter(func)),
            Callee::Func(func) if import_effects::exits(self.program, func) => {}
            Callee::Func(func) => {
                self.returns(node, &vec![Fact::Varying; module.signature(func).results.len()])
            }
            Callee::Slots(..) => self.graph.callees(node).iter().for_each(|&target| self.call(target, args)),
            Callee::Unknown | Callee::Nothing => {}
        }
    }

    fn returns(&mut self, node: Node, results: &[Fact]) {
        let facts = &mut self.nodes[node.index()];
        if meet_all(&mut facts.results, results) {
            self.tasks.extend(&facts.sites);
            facts.dispatchers.clone().into_iter().for_each(|dispatcher| self.returns(dispatcher, results));
        }
    }

    /// A result of `node`, or whether it returns at all. `reader` is run again when that changes.
    fn result(&mut self, node: Node, position: Option<usize>, reader: Option<Task>) -> Fact {
        let facts = &mut self.nodes[node.index()];
        let fact = match &facts.results {
            Some(results) => position.map_or(Fact::Varying, |position| results[position]),
            None => Fact::Unreached,
        };
        facts.sites.extend(reader.filter(|_| fact != Fact::Varying));
        fact
    }
}

/// The whole program, as one function's solver sees it.
struct Inside<'a, 'b> {
    whole: &'b mut Whole<'a>,
    func: FuncId,
    function: &'a Function,
}

impl Surroundings for Inside<'_, '_> {
    fn evaluate(&mut self, site: Site, args: &[Fact], first: bool) -> Fact {
        let (whole, function) = (&mut *self.whole, self.function);
        let reader = first.then_some(Task::Revisit(self.func, site));
        let graph = whole.graph;
        let known_callee = |call| graph.called_by(function.op(call)).filter(|&node| node != graph.unknown());
        match function.op(site.inst) {
            Op::GlobalGet(global) => {
                let (fact, readers) = &mut whole.globals[global.index()];
                readers.extend(reader.filter(|_| *fact != Fact::Varying));
                *fact
            }
            Op::GlobalSet(global) => {
                let (fact, readers) = &mut whole.globals[global.index()];
                if fact.meet(args[0]) {
                    whole.tasks.append(readers);
                }
                Fact::Varying
            }
            Op::Result(_) if function.suffix(function.args(site.inst)[0]).is_some() => Fact::Varying,
            Op::Result(position) if let Some(node) = known_callee(function.args(site.inst)[0]) => {
                whole.result(node, Some(position as usize), reader)
            }
            op if let Some(node) = known_callee(site.inst) => {
                whole.call(node, &args[..args.len() - usize::from(matches!(op, Op::CallIndirect(..)))]);
                // Control reaches a suffix even if the callee never returns.
                match function.suffix(site.inst) {
                    Some(_) => Fact::Varying,
                    None => whole.result(node, function.result_type(site.inst).map(|_| 0), reader),
                }
            }
            _ => Fact::Varying,
        }
    }

    fn returned(&mut self, results: &[Fact]) {
        self.whole.returns(self.func.into(), results);
    }
}
