//! Reports as text and as JSON. Names come from the module, so both forms escape them.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::brevity::counted;
use super::findings::Finding;
use super::heat::Heat;
use super::{BlockedLoad, Explanation, Report};
use crate::support::escape::printable;

pub fn text(Explanation { summary, reports }: &Explanation, out: &mut impl Write) -> io::Result<()> {
    if let Some(summary) = summary {
        summary.write(out)?;
        writeln!(out)?;
        if reports.is_empty() {
            writeln!(out, "`--function NAME` tells more of one function, and `--all` of every one.")?;
        }
    }
    write_reports(reports, out)
}

fn write_reports(reports: &[Report], out: &mut impl Write) -> io::Result<()> {
    for report in reports {
        writeln!(out, "{}", printable(&report.name))?;
        match report.heat {
            None => {}
            Some(Heat { calls: 0, .. }) => writeln!(out, "  never ran in training")?,
            Some(Heat { share, calls }) => writeln!(
                out,
                "  took {:.1}% of training, in {}",
                share * 100.0,
                counted(calls as usize, "call")
            )?,
        }
        match report.may_modify.as_deref() {
            None => {}
            Some([]) => writeln!(out, "  modifies nothing")?,
            Some(parts) => writeln!(out, "  may modify {}", parts.join(", "))?,
        }
        for finding in &report.findings {
            writeln!(out, "  {}", printable(&finding.sentence()))?;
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

/// One object, with a line for the summary and one for each function.
pub fn json(Explanation { summary, reports }: &Explanation, out: &mut impl Write) -> io::Result<()> {
    write!(out, "{{")?;
    if let Some(summary) = summary {
        writeln!(out, "\"summary\": {},", for_terminal(&summary.record()))?;
    }
    write!(out, "\"functions\": [")?;
    for (position, report) in reports.iter().enumerate() {
        let blocked = |it: &BlockedLoad| json!({"load": it.load, "blocked_by": it.blocker});
        let mut function = json!({
            "name": report.name,
            "index": report.index,
            "remarks": Vec::from_iter(report.findings.iter().map(Finding::record)),
            "blocked_loads": Vec::from_iter(report.blocked_loads.iter().map(blocked)),
        });
        if let Some(Heat { share, calls }) = report.heat {
            function["profile"] = json!({"share": share, "calls": calls});
        }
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
