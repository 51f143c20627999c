//! Who may call whom.
//!
//! Indirect calls through a table whose contents are known meet in one node per table and type, so the
//! graph stays linear in the program. All other indirect calls, and calls of references, go to one node,
//! [`Callee::Unknown`], which may call every function whose reference escapes. So may an import that is not WASI's.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::import_effects;
use crate::analysis::TableFacts;
use crate::ir::*;
use crate::runtime::abi::MAX_TABLE_LEN;

/// A node of the graph. Each function's has the function's index.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(u32);
entity_impl!(Node, "node");

impl From<FuncId> for Node {
    fn from(func: FuncId) -> Node {
        Node(func.as_u32())
    }
}

/// What a node stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Func(FuncId),
    /// Any function of this type in this table.
    Slots(TableId, TypeId),
    /// Code outside the module, or any function whose reference escapes.
    Unknown,
    /// No function of the type is in the table, so the call traps.
    Nothing,
}

pub struct CallGraph {
    nodes: PrimaryMap<Node, Callee>,
    /// Sorted, without repeats.
    callees: Vec<Vec<Node>>,
    /// What each table holds for good, if that is known. Slots past the end are null.
    tables: PrimaryMap<TableId, Option<Vec<Option<FuncId>>>>,
    slots: FxHashMap<(TableId, TypeId), Node>,
    unknown: Node,
    nothing: Node,
    /// The functions that run once each, in order, before anything else.
    entries: Vec<FuncId>,
    /// Whether a function can be reached other than by a direct call.
    exposed: Vec<bool>,
}

impl CallGraph {
    pub fn new(program: &Program) -> CallGraph {
        let module = &program.module;
        let mut nodes: PrimaryMap<Node, Callee> = module.funcs.keys().map(Callee::Func).collect();
        let mut graph = CallGraph {
            unknown: nodes.push(Callee::Unknown),
            nothing: nodes.push(Callee::Nothing),
            callees: vec![vec![]; nodes.len()],
            nodes,
            tables: table_contents(program),
            slots: FxHashMap::default(),
            entries: entries(program),
            exposed: vec![false; module.funcs.len()],
        };
        for (table, contents) in graph.tables.iter() {
            for &func in contents.iter().flatten().flatten() {
                let ty = module.funcs[func].ty;
                let node = *graph.slots.entry((table, ty)).or_insert_with(|| {
                    graph.callees.push(vec![]);
                    graph.nodes.push(Callee::Slots(table, ty))
                });
                graph.callees[node.index()].push(func.into());
            }
        }

        let scans: Vec<_> =
            program.par_functions().map(|(id, function)| (id, graph.scan(function))).collect();
        let mut read = vec![false; module.tables.len()];
        let mut escaped = vec![];
        for (id, scan) in scans {
            graph.callees[id.index()] = scan.callees;
            scan.tables_read.iter().for_each(|table| read[table.index()] = true);
            escaped.extend(scan.references);
        }
        escaped.extend(graph.escaping_from_module(program, &read));
        graph.callees[graph.unknown.index()] = escaped.into_iter().map(Node::from).collect();
        for (func, _) in module.funcs.iter().filter(|(_, func)| func.import.is_some()) {
            if !program.is_readonly_import(func) && !import_effects::provides(program, func) {
                graph.callees[func.index()].push(graph.unknown);
            }
        }

        for callees in &mut graph.callees[graph.unknown.index()..] {
            callees.sort_unstable();
            callees.dedup();
            callees.iter().for_each(|func| graph.exposed[func.index()] = true);
        }
        graph.entries.iter().for_each(|func| graph.exposed[func.index()] = true);
        graph
    }

    fn scan(&self, function: &Function) -> Scan {
        let mut scan = Scan::default();
        for op in function.ops() {
            match op {
                Op::RefFunc(func) => scan.references.push(func),
                Op::TableGet(table) | Op::TableCopy { from: table, .. } => scan.tables_read.push(table),
                _ => scan.callees.extend(self.called_by(op)),
            }
        }
        scan.callees.sort_unstable();
        scan.callees.dedup();
        scan
    }

    /// The functions whose references get out through exports, globals and segments.
    fn escaping_from_module(&self, program: &Program, tables_read: &[bool]) -> Vec<FuncId> {
        let module = &program.module;
        let table_leaks = |table: TableId| tables_read[table.index()] || self.tables[table].is_none();
        let leaks = |elem: &&ElemSegment| match elem.mode {
            SegmentMode::Active { target, .. } => table_leaks(target),
            SegmentMode::Passive => true,
            SegmentMode::Declared => false,
        };
        let items = module.elems.values().filter(leaks).flat_map(|elem| &elem.items);
        let leaking = module.tables.iter().filter(|&(id, _)| table_leaks(id));
        let items = items.chain(leaking.filter_map(|(_, table)| table.init.as_ref()));
        let globals = module.globals.values().filter_map(|global| match &global.source {
            GlobalSource::Init(init) => Some(init),
            GlobalSource::Import(_) => None,
        });
        let exports = module.exports.iter().filter_map(|export| match (export.entity, &program.world) {
            (Entity::Func(func), World::Open) => Some(func),
            _ => None,
        });
        items.chain(globals).filter_map(Init::func).chain(exports).collect()
    }

    pub fn nodes(&self) -> &PrimaryMap<Node, Callee> {
        &self.nodes
    }

    pub fn callees(&self, node: Node) -> &[Node] {
        &self.callees[node.index()]
    }

    pub fn unknown(&self) -> Node {
        self.unknown
    }

    /// Where control can enter the program.
    pub fn roots(&self) -> impl Iterator<Item = Node> {
        self.entries.iter().copied().map(Node::from).chain([self.unknown])
    }

    /// The function that sees the module's initial state: it runs first, and never again.
    pub fn first_to_run(&self) -> Option<FuncId> {
        let (&first, later) = self.entries.split_first()?;
        let called = self.callees.iter().any(|callees| callees.binary_search(&first.into()).is_ok());
        (!called && !later.contains(&first)).then_some(first)
    }

    /// Whether `func` can be reached other than by a direct call, so that its signature must stay.
    pub fn is_exposed(&self, func: FuncId) -> bool {
        self.exposed[func.index()]
    }

    /// What `op` calls, if it is a call.
    pub fn called_by(&self, op: Op) -> Option<Node> {
        Some(match op {
            Op::Call(func) => func.into(),
            Op::CallRef(_) => self.unknown,
            Op::CallIndirect(table, _) if self.tables[table].is_none() => self.unknown,
            Op::CallIndirect(table, ty) => self.slots.get(&(table, ty)).copied().unwrap_or(self.nothing),
            _ => return None,
        })
    }

    /// What `table` always holds, if that is known. Slots past the end are null.
    pub fn table(&self, table: TableId) -> Option<&[Option<FuncId>]> {
        self.tables[table].as_deref()
    }

    /// The function that the indirect call `op` reaches at `index`, if that is known and it does not trap.
    pub fn target(&self, module: &Module, op: Op, index: Const) -> Option<FuncId> {
        let Op::CallIndirect(table, ty) = op else { return None };
        self.table(table)?.get(index.unsigned() as usize)?.filter(|&func| module.funcs[func].ty == ty)
    }

    /// For each node's index, whether the program can reach it.
    pub fn reachable(&self) -> Vec<bool> {
        let mut reached = vec![false; self.nodes.len()];
        let mut stack: Vec<Node> = self.roots().collect();
        while let Some(node) = stack.pop() {
            if !std::mem::replace(&mut reached[node.index()], true) {
                stack.extend(self.callees(node));
            }
        }
        reached
    }

    /// Visits the strongly connected components, callees first, by Tarjan's algorithm.
    pub fn bottom_up(&self, mut visit: impl FnMut(&[Node])) {
        const NEW: usize = usize::MAX;
        const DONE: usize = usize::MAX - 1;
        // For each open node, the lowest position in `open` that it is known to reach.
        let mut lowest = vec![NEW; self.nodes.len()];
        let (mut open, mut path) = (vec![], vec![]);
        for root in self.nodes.keys() {
            let mut next = Some(root).filter(|root| lowest[root.index()] == NEW);
            loop {
                if let Some(node) = next.take() {
                    lowest[node.index()] = open.len();
                    path.push((node, open.len(), 0));
                    open.push(node);
                }
                let Some(&mut (node, position, ref mut edge)) = path.last_mut() else { break };
                match self.callees(node).get(*edge) {
                    Some(&callee) if lowest[callee.index()] == NEW => next = Some(callee),
                    Some(callee) => {
                        lowest[node.index()] = lowest[node.index()].min(lowest[callee.index()]);
                        *edge += 1;
                    }
                    None => {
                        path.pop();
                        if lowest[node.index()] == position {
                            visit(&open[position..]);
                            open.drain(position..).for_each(|member| lowest[member.index()] = DONE);
                        }
                    }
                }
            }
        }
    }

    /// Whether the nodes of a component can call themselves.
    pub fn is_cycle(&self, component: &[Node]) -> bool {
        component.len() > 1 || self.callees(component[0]).binary_search(&component[0]).is_ok()
    }
}

#[derive(Default)]
struct Scan {
    callees: Vec<Node>,
    references: Vec<FuncId>,
    tables_read: Vec<TableId>,
}

fn entries(program: &Program) -> Vec<FuncId> {
    let names = match &program.world {
        World::Closed { entries } => &entries[..],
        World::Open => &[],
    };
    let exports = names.iter().filter_map(|name| match program.module.export(name)? {
        Entity::Func(func) => Some(func),
        _ => None,
    });
    program.module.start.into_iter().chain(exports).collect()
}

fn table_contents(program: &Program) -> PrimaryMap<TableId, Option<Vec<Option<FuncId>>>> {
    let module = &program.module;
    let complete = !module.may_run_half_initialized();
    let initial = |(table, facts): (&Table, &TableFacts)| match table.init {
        _ if !facts.constant || !complete || table.limits.min > MAX_TABLE_LEN => None,
        None => Some(vec![]),
        Some(ref init) => Some(vec![Some(init.func()?); table.limits.min as usize]),
    };
    let mut tables: PrimaryMap<TableId, _> =
        module.tables.values().zip(TableFacts::of(program).values()).map(initial).collect();
    for elem in module.elems.values() {
        let SegmentMode::Active { target, ref offset } = elem.mode else { continue };
        tables[target] = tables[target].take().and_then(|mut slots| {
            let Init::Const(offset) = offset else { return None };
            let start = offset.unsigned() as usize;
            let end = start.checked_add(elem.items.len())?;
            let computed = elem.items.iter().any(|item| matches!(item, Init::Computed(_)));
            if computed || end as u64 > module.tables[target].limits.min {
                return None;
            }
            slots.resize(slots.len().max(end), None);
            slots[start..].iter_mut().zip(&elem.items).for_each(|(slot, item)| *slot = item.func());
            Some(slots)
        });
    }
    tables
}
