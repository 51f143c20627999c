//! The call graph in Graphviz's language.

use std::io::{self, Write};

use cranelift_entity::EntitySet;

use super::brevity::shortened;
use crate::analysis::{CallGraph, Callee, Node};
use crate::ir::{FuncId, Program};
use crate::support::escape::printable;

/// Writes the whole graph, or `only` one function with its callers and callees.
pub fn call_graph(program: &Program, only: Option<FuncId>, out: &mut impl Write) -> io::Result<()> {
    let graph = CallGraph::new(program);
    let is_wanted = |node: Node| only.is_none_or(|only| node == only.into());
    let mut shown = EntitySet::new();
    let mut edges = vec![];
    for (caller, kind) in graph.nodes().iter() {
        if matches!(kind, Callee::Func(_)) && is_wanted(caller) {
            shown.insert(caller);
        }
        for &callee in graph.callees(caller) {
            if is_wanted(caller) || is_wanted(callee) {
                shown.extend([caller, callee]);
                edges.push((caller, callee));
            }
        }
    }

    let module = &program.module;
    let reachable = graph.reachable();
    writeln!(out, "digraph calls {{")?;
    for node in shown.iter() {
        let (label, shape) = match graph.nodes()[node] {
            Callee::Func(func) if program.bodies[func].is_some() => (module.name(func), "box"),
            Callee::Func(func) => (module.name(func), "ellipse"),
            Callee::Slots(table, ty) => {
                (shortened(format!("{table} {}", module.types.signature(ty))), "diamond")
            }
            Callee::Unknown => ("outside or unknown".to_string(), "diamond"),
            Callee::Nothing => ("no such function: traps".to_string(), "diamond"),
        };
        let style = if reachable.contains(node) { "" } else { ", style=dashed" };
        writeln!(out, "  {node} [label=\"{}\", shape={shape}{style}];", escaped(&label))?;
    }
    for (caller, callee) in edges {
        writeln!(out, "  {caller} -> {callee};")?;
    }
    writeln!(out, "}}")
}

/// Within quotes, Graphviz gives a meaning to backslashes and to HTML's entities.
fn escaped(label: &str) -> String {
    printable(label).to_string().replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
