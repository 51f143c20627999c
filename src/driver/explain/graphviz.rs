//! The call graph in Graphviz's language.

use std::io::{self, Write};

use cranelift_entity::EntityRef;

use crate::analysis::{CallGraph, Callee, Node};
use crate::ir::{FuncId, Program};
use crate::support::escape::printable;

/// Writes the whole graph, or `only` one function with its callers and callees.
pub fn call_graph(program: &Program, only: Option<FuncId>, out: &mut impl Write) -> io::Result<()> {
    let (module, graph) = (&program.module, CallGraph::new(program));
    let is_wanted = |node: Node| only.is_none_or(|only| node == only.into());
    let edges =
        graph.nodes().keys().flat_map(|node| graph.callees(node).iter().map(move |&callee| (node, callee)));
    let edges: Vec<_> = edges.filter(|&(caller, callee)| is_wanted(caller) || is_wanted(callee)).collect();
    let is_shown = |(node, callee): (Node, &Callee)| matches!(callee, Callee::Func(_)) && is_wanted(node);
    let mut shown: Vec<bool> = graph.nodes().iter().map(is_shown).collect();
    edges.iter().flat_map(|&(caller, callee)| [caller, callee]).for_each(|node| shown[node.index()] = true);

    let reachable = graph.reachable();
    writeln!(out, "digraph calls {{")?;
    for (node, &callee) in graph.nodes().iter().filter(|(node, _)| shown[node.index()]) {
        let (label, shape) = match callee {
            Callee::Func(func) if program.bodies[func].is_some() => (module.name(func), "box"),
            Callee::Func(func) => (module.name(func), "ellipse"),
            Callee::Slots(table, ty) => (format!("{table} {}", module.types[ty]), "diamond"),
            Callee::Unknown => ("outside or unknown".to_string(), "diamond"),
            Callee::Nothing => ("no such function: traps".to_string(), "diamond"),
        };
        let style = if reachable[node.index()] { "" } else { ", style=dashed" };
        writeln!(out, "  {node} [label=\"{}\", shape={shape}{style}];", escaped(&label))?;
    }
    edges.iter().try_for_each(|(caller, callee)| writeln!(out, "  {caller} -> {callee};"))?;
    writeln!(out, "}}")
}

/// Within quotes, Graphviz gives a meaning to backslashes and to HTML's entities.
fn escaped(label: &str) -> String {
    printable(label).to_string().replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
