//! Reports as text and as JSON. Names come from the module, so both forms escape them.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::{BlockedLoad, Report};
use crate::ir::Const;
use crate::passes::Remark;
use crate::support::escape::printable;

pub fn text(reports: &[Report], out: &mut impl Write) -> io::Result<()> {
    for report in reports {
        writeln!(out, "{}", printable(&report.name))?;
        match report.may_modify.as_deref() {
            None => {}
            Some([]) => writeln!(out, "  modifies nothing")?,
            Some(parts) => writeln!(out, "  may modify {}", parts.join(", "))?,
        }
        for remark in &report.remarks {
            writeln!(out, "  {}", printable(&sentence(remark)))?;
        }
        for BlockedLoad { load, blocker } in &report.blocked_loads {
            writeln!(out, "  `{}` is blocked by `{}`", printable(load), printable(blocker))?;
        }
        if let Some(body) = &report.body {
            writeln!(out, "\n{body}")?;
        }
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
        let blocked = |it: &BlockedLoad| json!({"load": it.load, "blocked_by": it.blocker});
        let mut function = json!({
            "name": report.name,
            "index": report.index,
            "remarks": Vec::from_iter(report.remarks.iter().map(record)),
            "blocked_loads": Vec::from_iter(report.blocked_loads.iter().map(blocked)),
        });
        if let Some(parts) = &report.may_modify {
            function["may_modify"] = json!(parts);
        }
        if let Some(body) = &report.body {
            function["body"] = json!(body);
        }
        write!(out, "{}\n  {}", if position == 0 { "" } else { "," }, for_terminal(&function))?;
    }
    writeln!(out, "\n]}}")
}

fn record(remark: &Remark) -> Value {
    // A value is a string, since JSON has no 64-bit integers, NaNs or vectors.
    let constant =
        |position: &usize, value: &Const| json!({"position": position, "value": value.to_string()});
    let (kind, mut members) = match remark {
        Remark::ConstantParam { position, value } => ("constant_parameter", constant(position, value)),
        Remark::ConstantResult { position, value } => ("constant_result", constant(position, value)),
        Remark::Cloned { clone, params } => {
            let params = params.iter().map(|(position, value)| constant(position, value));
            ("cloned", json!({"clone": clone, "parameters": Vec::from_iter(params)}))
        }
        Remark::MadeDirect { targets } => ("made_direct", json!({"targets": targets})),
        Remark::Inlined { callee } => ("inlined", json!({"callee": callee})),
        Remark::Threaded { edges } => ("threaded_jumps", json!({"count": edges})),
        Remark::Forwarded { loads } => ("forwarded_loads", json!({"count": loads})),
        Remark::DeadStores { stores } => ("removed_stores", json!({"count": stores})),
        Remark::Promoted { slots } => ("promoted_slots", json!({"count": slots})),
        Remark::Removed => ("removed", json!({})),
    };
    members["kind"] = kind.into();
    members
}

/// `value` on one line, with even those control characters escaped that JSON allows.
fn for_terminal(value: &Value) -> String {
    let mut line = String::new();
    for c in value.to_string().chars() {
        if c.is_control() {
            line += &format!("\\u{:04x}", u32::from(c));
        } else {
            line.push(c);
        }
    }
    line
}
