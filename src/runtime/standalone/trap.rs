//! Reporting a trap, with a backtrace, as the last thing that the process does.

use core::ffi::c_int;
use core::iter;

use linux_raw_sys::general::siginfo;

use super::console::{lossy, report};
use super::process::{Process, Refusal};
use super::{hints, kernel};
use crate::runtime::abi::{Routine, TRAP_STATUS};
use crate::runtime::arch::x64::signal::SignalContext;
use crate::runtime::fault::Fault;
use crate::runtime::manifest::Manifest;
use crate::runtime::unwind::Frame;

/// The most lines of a backtrace.
const MAX_LINES: usize = 50;

/// A shell reports a death by a signal as this plus the signal's number.
const SIGNAL_STATUS: u32 = 128;

pub extern "C" fn on_signal(_signal: c_int, info: &siginfo, context: &SignalContext) {
    let process = Process::current();
    let fault = Fault::new(info, context);
    let in_memory = |address| any_memory_covers(process.manifest, address);
    let trap = fault.trap(&process.manifest.code, process.stack.guard(), in_memory);

    let name = lossy(process.invocation.name());
    match (trap, process.refusal.get()) {
        (Some(_), Some(Refusal { function, reason })) => {
            report(format_args!("{name}: wasm trap: {function}: {reason}"))
        }
        (Some(trap), None) => report(format_args!("{name}: wasm trap: {}", trap.message())),
        (None, _) => report(format_args!("{name}: stopped by {fault}")),
    }
    print_backtrace(process, fault.frame);
    hints::after_failure(process);
    kernel::exit(if trap.is_some() { TRAP_STATUS.into() } else { SIGNAL_STATUS + fault.signal })
}

fn any_memory_covers(manifest: &Manifest, address: usize) -> bool {
    // SAFETY: the compiler has put a record at each of these addresses, and the module never runs again.
    manifest.memories.iter().any(|plan| unsafe { (*plan.record()).covers(address) })
}

/// Prints the module's frames, innermost first. A function that calls itself gets one line.
fn print_backtrace(process: &Process, innermost: Frame) {
    let manifest = process.manifest;
    let map = manifest.code_map();
    // SAFETY: the stack is mapped.
    let frames = iter::successors(Some(innermost), |&at| unsafe { map.caller(at, process.stack.usable()) });
    let routines = frames.filter_map(|frame| map.routine_at(frame.pc));
    let mut routines = routines.filter(|&routine| map.routines[routine].index != Routine::GLUE).peekable();

    let mut depth = 0;
    for _ in 0..MAX_LINES {
        let Some(routine) = routines.next() else { return };
        let name = lossy(manifest.names.split(|&byte| byte == 0).nth(routine).unwrap_or_default());
        let mut count = 1;
        while routines.next_if_eq(&routine).is_some() {
            count += 1;
        }
        if count == 1 {
            report(format_args!("    {depth}: {name}"));
        } else {
            report(format_args!("    {depth}: {name} ({count} frames)"));
        }
        depth += count;
    }
    let rest = routines.count();
    if rest > 0 {
        report(format_args!("    ... and {rest} more"));
    }
}
