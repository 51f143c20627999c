//! Reporting a trap, with a backtrace, as the last thing that the process does.

use core::ffi::c_int;
use core::iter;

use linux_raw_sys::general::siginfo;

use super::console::{lossy, report};
use super::process::Process;
use super::thread::{Refusal, Thread};
use super::{backtrace, ending, hints};
use crate::runtime::abi::TRAP_STATUS;
use crate::runtime::arch::x64::signal::SignalContext;
use crate::runtime::fault::Fault;
use crate::runtime::manifest::Manifest;
use crate::runtime::stack::Stack;
use crate::runtime::unwind::{Frame, Stopped};

/// A shell reports a death by a signal as this plus the signal's number.
const SIGNAL_STATUS: u32 = 128;

pub extern "C" fn on_signal(_signal: c_int, info: &siginfo, context: &SignalContext) {
    ending::claim_and_halt_others();
    let (process, thread) = (Process::current(), Thread::current());
    let stack = &thread.storage.stack;
    let fault = Fault::new(info, context);
    let in_memory = |address| any_memory_covers(process.manifest, address);
    let trap = fault.trap(&process.manifest.code, stack.guard(), in_memory);

    let name = lossy(process.invocation.name());
    match (trap, thread.refusal.get()) {
        (Some(_), Some(Refusal { function, reason })) => {
            report(format_args!("{name}: wasm trap: {function}: {reason}"))
        }
        (Some(trap), None) => report(format_args!("{name}: wasm trap: {}", trap.message())),
        (None, _) => report(format_args!("{name}: stopped by {fault}")),
    }
    print_backtrace(process.manifest, stack, fault.frame);
    hints::after_failure(process);
    ending::exit(if trap.is_some() { TRAP_STATUS.into() } else { SIGNAL_STATUS + fault.signal })
}

fn any_memory_covers(manifest: &Manifest, address: usize) -> bool {
    // SAFETY: the compiler has put a record at each of these addresses.
    manifest.memories.iter().any(|plan| unsafe { (*plan.record()).covers(address) })
}

/// Prints the module's frames, innermost first.
fn print_backtrace(manifest: &Manifest, stack: &Stack, innermost: Frame) {
    let (map, table) = (manifest.code_map(), manifest.site_table());
    let frames = iter::successors(Some((innermost, Stopped::At)), |&(frame, _)| {
        // SAFETY: the stack is mapped.
        Some((unsafe { map.caller(frame, stack.usable()) }?, Stopped::After))
    });
    let sites = frames.filter_map(|(frame, stopped)| map.site(frame.pc, stopped));
    backtrace::print(table, sites.flat_map(|site| table.calls_at(site)));
}
