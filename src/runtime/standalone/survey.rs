//! The timer by which a memory that does not grow still gets its [huge pages](crate::runtime::huge_pages).

use core::ffi::c_int;

use linux_raw_sys::general::{SIGURG, siginfo};

use super::kernel;
use super::process::Process;
use crate::runtime::arch::x64::signal::SignalContext;
use crate::runtime::huge_pages;

/// Processes ignore it by default, and debuggers pass it on without stopping.
pub const SIGNAL: u32 = SIGURG;

pub fn start(process: &Process) {
    kernel::handle(&[SIGNAL], on_timer);
    schedule(process);
}

fn schedule(process: &Process) {
    if let Some(timer) = &process.survey_timer {
        timer.set(process.survey_period.get());
    }
}

extern "C" fn on_timer(_signal: c_int, _info: &siginfo, context: &SignalContext) {
    let process = Process::current();
    // Outside generated code, the runtime may be growing a memory or hold a borrow of its bytes.
    if process.manifest.code_map().contains(context.pc) {
        let mut found_dense = false;
        for plan in process.manifest.memories.iter() {
            // SAFETY: every memory is reserved before generated code runs, and that code is suspended.
            found_dense |= unsafe { (*plan.record()).survey() };
        }
        process.survey_period.update(|period| huge_pages::next_period(period, found_dense));
    }
    schedule(process);
}
