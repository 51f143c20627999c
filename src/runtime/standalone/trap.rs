//! Reporting a trap, with a backtrace, as the last thing that the process does.

use core::ffi::c_int;
use core::iter;

use super::super::abi::{Memory, Routine, TRAP_STATUS};
use super::super::fault::{Fault, SignalContext, SignalInfo};
use super::super::unwind::Frame;
use super::console::{lossy, report};
use super::kernel;
use super::process::Process;

/// The most lines of a backtrace.
const MAX_LINES: usize = 50;

pub extern "C" fn on_signal(signal: c_int, info: &SignalInfo, context: &SignalContext) -> ! {
    let (process, fault) = (Process::current(), Fault::new(info, context));
    // SAFETY: the compiler has put a record at each of these addresses, and the module is suspended.
    let memories = process.manifest.memories.iter().map(|plan| unsafe { &*(plan.record as *const Memory) });
    let in_memory = |address| memories.clone().any(|memory| memory.covers(address));
    let trap = fault.trap(&process.manifest.code, process.stack.guard(), in_memory);

    let name = lossy(process.invocation.name());
    match (trap, process.refusal.get()) {
        (Some(_), Some((function, reason))) => {
            report(format_args!("{name}: wasm trap: {function}: {reason}"))
        }
        (Some(trap), None) => report(format_args!("{name}: wasm trap: {}", trap.message())),
        (None, _) => report(format_args!("{name}: stopped by {fault}")),
    }
    print_backtrace(process, Frame { pc: fault.pc, sp: fault.sp });
    kernel::exit(if trap.is_some() { TRAP_STATUS.into() } else { 128 + signal.cast_unsigned() })
}

/// Prints the module's frames, innermost first. A function that calls itself gets one line.
fn print_backtrace(process: &Process, innermost: Frame) {
    let manifest = process.manifest;
    let map = manifest.code_map();
    // SAFETY: the stack is mapped.
    let frames = iter::successors(Some(innermost), |&at| unsafe { map.caller(at, process.stack.frames()) });
    let routines = frames.filter_map(|frame| map.routine_at(frame.pc));
    let mut routines = routines.filter(|&routine| map.routines[routine].index != Routine::GLUE).peekable();

    let mut depth = 0;
    for _ in 0..MAX_LINES {
        let Some(routine) = routines.next() else { return };
        let name = lossy(manifest.names.split(|&byte| byte == 0).nth(routine).unwrap_or_default());
        let count = 1 + iter::from_fn(|| routines.next_if_eq(&routine)).count();
        if count == 1 {
            report(format_args!("    {depth}: {name}"));
        } else {
            report(format_args!("    {depth}: {name} ({count} frames)"));
        }
        depth += count;
    }
    if let rest @ 1.. = routines.count() {
        report(format_args!("    ... and {rest} more"));
    }
}
