//! Reports as text and as JSON. Names come from the module, so both forms escape them.

use std::io::{self, Write};

use super::Report;
use crate::ir::Const;
use crate::passes::Remark;
use crate::text::printable;

pub fn text(reports: &[Report], out: &mut impl Write) -> io::Result<()> {
    for report in reports {
        writeln!(out, "{}", printable(&report.name))?;
        let modifies = report.may_modify.iter().map(|parts| match &parts[..] {
            [] => "modifies nothing".to_string(),
            _ => format!("may modify {}", parts.join(", ")),
        });
        let blocked =
            report.blocked_loads.iter().map(|(load, blocker)| format!("`{load}` is blocked by `{blocker}`"));
        for line in modifies.chain(report.remarks.iter().map(sentence)).chain(blocked) {
            writeln!(out, "  {}", printable(&line))?;
        }
        report.body.iter().try_for_each(|body| writeln!(out, "\n{body}"))?;
    }
    Ok(())
}

fn sentence(remark: &Remark) -> String {
    let count = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    match remark {
        Remark::ConstantParam { position, value } => format!("parameter {position} is always {value}"),
        Remark::ConstantResult { position, value } => format!("result {position} is always {value}"),
        Remark::Cloned { clone, params } => {
            let params = params.iter().map(|(position, value)| format!("parameter {position} = {value}"));
            format!("cloned as {clone} for {}", params.collect::<Vec<_>>().join(", "))
        }
        Remark::MadeDirect { targets } => {
            format!("an indirect call now calls {} directly", targets.join(" or "))
        }
        Remark::Inlined { callee } => format!("inlined a call of {callee}"),
        Remark::Threaded { edges } => format!("threaded {}", count(*edges, "jump")),
        Remark::Forwarded { loads } => format!("forwarded {}", count(*loads, "load")),
        Remark::DeadStores { stores } => format!("removed {}", count(*stores, "store")),
        Remark::Promoted { slots } => format!("took {} out of its private frame", count(*slots, "slot")),
        Remark::Removed => "removed, since no call of it is left".to_string(),
    }
}

/// One object, with a line for each function.
pub fn json(reports: &[Report], out: &mut impl Write) -> io::Result<()> {
    write!(out, "{{\"functions\": [")?;
    for (position, report) in reports.iter().enumerate() {
        let blocked = |(load, blocker): &(String, String)| {
            object([("load", string(load)), ("blocked_by", string(blocker))])
        };
        let members = [
            Some(("name", string(&report.name))),
            Some(("index", report.index.to_string())),
            report.may_modify.as_ref().map(|parts| ("may_modify", strings(parts))),
            Some(("remarks", array(report.remarks.iter().map(record)))),
            Some(("blocked_loads", array(report.blocked_loads.iter().map(blocked)))),
            report.body.as_ref().map(|body| ("body", string(body))),
        ];
        write!(out, "{}\n  {}", if position == 0 { "" } else { "," }, object(members.into_iter().flatten()))?;
    }
    writeln!(out, "\n]}}")
}

fn record(remark: &Remark) -> String {
    // A value is a string, since JSON has no 64-bit integers, NaNs or vectors.
    let constant = |position: &usize, value: &Const| {
        vec![("position", position.to_string()), ("value", string(&value.to_string()))]
    };
    let (kind, members) = match remark {
        Remark::ConstantParam { position, value } => ("constant_parameter", constant(position, value)),
        Remark::ConstantResult { position, value } => ("constant_result", constant(position, value)),
        Remark::Cloned { clone, params } => {
            let params = params.iter().map(|(position, value)| object(constant(position, value)));
            ("cloned", vec![("clone", string(clone)), ("parameters", array(params))])
        }
        Remark::MadeDirect { targets } => ("made_direct", vec![("targets", strings(targets))]),
        Remark::Inlined { callee } => ("inlined", vec![("callee", string(callee))]),
        Remark::Threaded { edges } => ("threaded_jumps", vec![("count", edges.to_string())]),
        Remark::Forwarded { loads } => ("forwarded_loads", vec![("count", loads.to_string())]),
        Remark::DeadStores { stores } => ("removed_stores", vec![("count", stores.to_string())]),
        Remark::Promoted { slots } => ("promoted_slots", vec![("count", slots.to_string())]),
        Remark::Removed => ("removed", vec![]),
    };
    object([("kind", string(kind))].into_iter().chain(members))
}

fn object<'a>(members: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let members: Vec<_> = members.into_iter().map(|(key, value)| format!("\"{key}\": {value}")).collect();
    format!("{{{}}}", members.join(", "))
}

fn array(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

fn strings(texts: &[String]) -> String {
    array(texts.iter().map(|text| string(text)))
}

/// Escapes every control character, and not only those that JSON must, since this may go to a terminal.
fn string(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted += "\\n",
            _ if c.is_control() => quoted += &format!("\\u{:04x}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
