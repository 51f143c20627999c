//! The timer by which a memory that does not grow still gets its [huge pages](crate::runtime::huge_pages).

use core::ffi::c_int;

use linux_raw_sys::general::{SIGURG, siginfo};

use super::kernel;
use super::process::Process;
use crate::runtime::arch::x64::signal::SignalContext;
use crate::runtime::huge_pages::SURVEY_PERIOD;

/// Processes ignore it by default, and debuggers pass it on without stopping.
const SIGNAL: u32 = SIGURG;

pub fn start_timer() {
    kernel::handle(&[SIGNAL], on_timer);
    kernel::start_timer(SIGNAL, SURVEY_PERIOD);
}

extern "C" fn on_timer(_signal: c_int, _info: &siginfo, context: &SignalContext) {
    let manifest = Process::current().manifest;
    // The runtime itself may be in the middle of growing a memory, or hold a borrow of its bytes.
    if !manifest.code_map().contains(context.pc) {
        return;
    }
    for plan in manifest.memories.iter() {
        // SAFETY: every memory is reserved before generated code runs, and that code is suspended.
        unsafe { (*plan.record()).survey() };
    }
}
