//! Reading back the report with which an executable ends after a trap, for the testers.

use std::process::Output;

use crate::runtime::abi::{TRAP_STATUS, Trap};

/// If a trap ended the executable called `name`: where the report starts in its standard error, and the trap.
pub fn reported_trap(name: &str, output: &Output) -> Option<(usize, Trap)> {
    if output.status.code() != Some(TRAP_STATUS.into()) {
        return None;
    }
    // The module may have written such a line itself, so the last one counts.
    let mut reports = vec![];
    for trap in (0..).map_while(Trap::from_code) {
        let line = format!("{name}: wasm trap: {}\n", trap.message());
        if let Some(start) = output.stderr.windows(line.len()).rposition(|text| text == line.as_bytes()) {
            reports.push((start, trap));
        }
    }
    reports.into_iter().max_by_key(|&(start, _)| start)
}

/// If a trap of any kind ended the executable, such as one of the host or of the canonical ABI: where the report
/// starts, and what it says.
pub fn reported_reason<'a>(name: &str, output: &'a Output) -> Option<(usize, &'a str)> {
    if output.status.code() != Some(TRAP_STATUS.into()) {
        return None;
    }
    let lead = format!("{name}: wasm trap: ");
    let start = memchr::memmem::rfind(&output.stderr, lead.as_bytes())?;
    Some((start, str::from_utf8(&output.stderr[start + lead.len()..]).ok()?.lines().next()?))
}
