//! Who may call whom.
//!
//! Indirect calls through a table whose contents are known meet in one node per table and type, so the
//! graph stays linear in the program. All other indirect calls, and calls of references, go to one node,
//! [`Callee::Unknown`], which may call every function whose reference escapes. So may an import that is not
//! WASI's.

use std::sync::OnceLock;

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::import_effects;
use crate::analysis::ConstantTables;
use crate::ir::*;
use crate::support::{Grouped, reachable};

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
    /// Any function in this table that has this type or a subtype.
    Slots(TableId, TypeId),
    /// Code outside the module, or any function whose reference escapes.
    Unknown,
    /// No function of the type is in the table, so the call traps.
    Nothing,
}

pub struct CallGraph {
    nodes: PrimaryMap<Node, Callee>,
    /// Sorted, without repeats.
    callees: SecondaryMap<Node, Vec<Node>>,
    tables: ConstantTables,
    slots: FxHashMap<(TableId, TypeId), Node>,
    unknown: Node,
    nothing: Node,
    /// The functions that the outside calls in turn, each at most once in an instance.
    entries: Vec<FuncId>,
    /// The functions that can be reached other than by a direct call.
    exposed: EntitySet<Node>,
    components: OnceLock<Grouped<Component, Node>>,
}

/// A strongly connected component. Each comes after those that it calls.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Component(u32);
entity_impl!(Component);

/// What one body calls, and how it gets hold of references.
#[derive(Default)]
struct Scan {
    callees: Vec<Node>,
    references: Vec<FuncId>,
    tables_read: Vec<TableId>,
}

impl CallGraph {
    pub fn new(program: &Program) -> CallGraph {
        let mut nodes: PrimaryMap<Node, Callee> = program.module.funcs.keys().map(Callee::Func).collect();
        let mut graph = CallGraph {
            unknown: nodes.push(Callee::Unknown),
            nothing: nodes.push(Callee::Nothing),
            callees: SecondaryMap::with_capacity(nodes.len()),
            nodes,
            tables: ConstantTables::of(program),
            slots: FxHashMap::default(),
            entries: entries(program),
            exposed: EntitySet::new(),
            components: OnceLock::new(),
        };
        graph.add_slots(&program.module);
        graph.add_calls(program);
        for (node, callee) in graph.nodes.iter() {
            if let Callee::Slots(..) | Callee::Unknown = callee {
                graph.callees[node].sort_unstable();
                graph.callees[node].dedup();
                graph.exposed.extend(graph.callees[node].iter().copied());
            }
        }
        graph.exposed.extend(graph.entries.iter().copied().map(Node::from));
        graph
    }

    /// Adds a node for each type in each constant table.
    fn add_slots(&mut self, module: &Module) {
        for (table, contents) in self.tables.iter() {
            for (_, func) in contents.functions() {
                for ty in module.types.lineage(module.funcs[func].ty) {
                    let add_node = || self.nodes.push(Callee::Slots(table, ty));
                    let node = *self.slots.entry((table, ty)).or_insert_with(add_node);
                    self.callees[node].push(func.into());
                }
            }
        }
    }

    /// Adds the edges that leave functions, and those that leave the unknown node.
    fn add_calls(&mut self, program: &Program) {
        let scans: Vec<_> = program.par_functions().map(|(id, function)| (id, self.scan(function))).collect();
        let mut tables_read = EntitySet::new();
        let mut escaped = vec![];
        for (id, scan) in scans {
            self.callees[id.into()] = scan.callees;
            tables_read.extend(scan.tables_read);
            escaped.extend(scan.references);
        }
        escaped.extend(self.escaping_from_module(program, &tables_read));
        self.callees[self.unknown] = escaped.into_iter().map(Node::from).collect();

        for (func, decl) in program.module.funcs.iter() {
            if decl.import.is_some()
                && !program.is_readonly_import(func)
                && !import_effects::provides(program, func)
            {
                self.callees[func.into()].push(self.unknown);
            }
        }
    }

    fn scan(&self, function: &Function) -> Scan {
        let mut scan = Scan::default();
        for &op in function.inventory() {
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

    /// The functions whose references get out through segments, tables, globals, objects and exports.
    fn escaping_from_module(&self, program: &Program, tables_read: &EntitySet<TableId>) -> Vec<FuncId> {
        let module = &program.module;
        let table_leaks = |table: TableId| tables_read.contains(table) || self.tables.get(table).is_none();
        let mut escaping = vec![];
        for elem in module.elems.values() {
            let leaks = match elem.mode {
                SegmentMode::Active { target, .. } => table_leaks(target),
                SegmentMode::Passive => true,
                SegmentMode::Declared => false,
            };
            if leaks {
                escaping.extend(elem.items.iter().filter_map(Init::func));
            }
        }
        for (id, table) in module.tables.iter() {
            if let Some(Init::Func(func)) = table.init
                && table_leaks(id)
            {
                escaping.push(func);
            }
        }
        for global in module.globals.values() {
            if let GlobalSource::Init(Init::Func(func)) = global.source {
                escaping.push(func);
            }
        }
        escaping.extend(module.objects.values().flat_map(|object| &object.values).filter_map(Init::func));
        if let World::Open = program.world {
            escaping.extend(module.exports.iter().filter_map(|export| export.entity.func()));
        }
        escaping
    }

    pub fn nodes(&self) -> &PrimaryMap<Node, Callee> {
        &self.nodes
    }

    pub fn callees(&self, node: Node) -> &[Node] {
        &self.callees[node]
    }

    pub fn unknown(&self) -> Node {
        self.unknown
    }

    /// Where control can enter the program.
    pub fn roots(&self) -> impl Iterator<Item = Node> {
        self.entries.iter().copied().map(Node::from).chain([self.unknown])
    }

    /// The function that sees the module's initial state: it runs first in its instance, and never again.
    pub fn first_to_run(&self) -> Option<FuncId> {
        let (&first, later) = self.entries.split_first()?;
        let is_called = self.callees.values().any(|callees| callees.binary_search(&first.into()).is_ok());
        if is_called || later.contains(&first) { None } else { Some(first) }
    }

    /// Whether `func` can be reached other than by a direct call.
    pub fn is_exposed(&self, func: FuncId) -> bool {
        self.exposed.contains(func.into())
    }

    /// What `op` calls, if it is a call.
    pub fn called_by(&self, op: Op) -> Option<Node> {
        Some(match op {
            Op::Call(func) => func.into(),
            Op::CallRef(_) => self.unknown,
            Op::CallIndirect(table, _) if self.tables.get(table).is_none() => self.unknown,
            Op::CallIndirect(table, ty) => self.slots.get(&(table, ty)).copied().unwrap_or(self.nothing),
            _ => return None,
        })
    }

    /// The nodes that the program can reach.
    pub fn reachable(&self) -> EntitySet<Node> {
        reachable(self.roots(), |node, successors| successors.extend(self.callees(node)))
    }

    /// Every function, after its callees unless they are in a cycle with it.
    pub fn callees_first(&self) -> Vec<FuncId> {
        let mut order = vec![];
        self.bottom_up(|component| {
            for &node in component.iter().rev() {
                if let Callee::Func(func) = self.nodes[node] {
                    order.push(func);
                }
            }
        });
        order
    }

    /// Visits the strongly connected components, callees first.
    pub fn bottom_up(&self, mut visit: impl FnMut(&[Node])) {
        let components = self.components.get_or_init(|| self.find_components());
        for index in 0..components.key_count() {
            visit(&components[Component::new(index)]);
        }
    }

    /// This is Tarjan's algorithm.
    fn find_components(&self) -> Grouped<Component, Node> {
        let mut components = Grouped::with_capacity(self.nodes.len(), self.nodes.len());
        let mut search = ComponentSearch::default();
        for root in self.nodes.keys() {
            if search.marks[root] == Mark::New {
                search.enter(root);
            }
            while let Some(frame) = search.path.last_mut() {
                let Some(&callee) = self.callees(frame.node).get(frame.next_edge) else {
                    search.leave(&mut components);
                    continue;
                };
                // The edge to a new callee is looked at again once that callee has been left.
                if search.marks[callee] == Mark::New {
                    search.enter(callee);
                } else {
                    search.marks[frame.node] = search.marks[frame.node].min(search.marks[callee]);
                    frame.next_edge += 1;
                }
            }
        }
        components
    }

    /// Whether the nodes of a component can call themselves.
    pub fn is_cycle(&self, component: &[Node]) -> bool {
        component.len() > 1 || self.callees(component[0]).binary_search(&component[0]).is_ok()
    }
}

#[derive(Default)]
struct ComponentSearch {
    marks: SecondaryMap<Node, Mark>,
    /// The nodes that have been entered and are in no finished component.
    open: Vec<Node>,
    path: Vec<Frame>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    /// The lowest position in `open` that the node is known to reach. This sorts before the others.
    Open(u32),
    Finished,
    #[default]
    New,
}

struct Frame {
    node: Node,
    /// Where the node is in `open`.
    position: u32,
    next_edge: usize,
}

impl ComponentSearch {
    fn enter(&mut self, node: Node) {
        let position = self.open.len() as u32;
        self.marks[node] = Mark::Open(position);
        self.open.push(node);
        self.path.push(Frame { node, position, next_edge: 0 });
    }

    /// Leaves the last node of the path. If it reaches nothing that was entered before it, it ends a component.
    fn leave(&mut self, components: &mut Grouped<Component, Node>) {
        let Frame { node, position, .. } = self.path.pop().expect("the path has a node");
        if self.marks[node] == Mark::Open(position) {
            components.push(self.open[position as usize..].iter().copied());
            for member in self.open.drain(position as usize..) {
                self.marks[member] = Mark::Finished;
            }
        }
    }
}

fn entries(program: &Program) -> Vec<FuncId> {
    let mut entries = Vec::from_iter(program.module.start);
    entries.extend(program.entries().into_iter().filter_map(|name| program.module.export(name)?.func()));
    entries
}
