//! The timer by which a memory that does not grow still gets its [huge pages](crate::runtime::huge_pages).
//!
//! Each thread has one, since any of them may be the only one at work.

use core::ffi::c_int;

use linux_raw_sys::general::{SIGURG, siginfo};

use super::kernel::{self, Timer};
use super::process::Process;
use super::thread::Thread;
use crate::runtime::arch::x64::signal::SignalContext;
use crate::runtime::huge_pages;
use crate::runtime::memory::UPKEEP;

/// Processes ignore it by default, and debuggers pass it on without stopping.
const SIGNAL: u32 = SIGURG;

pub fn handle_signal() {
    kernel::handle(&[SIGNAL], on_timer);
}

/// A timer for the present thread.
pub fn timer() -> Option<Timer> {
    Timer::new(SIGNAL)
}

pub fn schedule(thread: &Thread) {
    if let Some(timer) = &thread.survey_timer {
        timer.set(thread.survey_period.get());
    }
}

extern "C" fn on_timer(_signal: c_int, _info: &siginfo, context: &SignalContext) {
    let (manifest, thread) = (Process::current().manifest, Thread::current());
    // Outside generated code, this thread may be half-way through taking the lock.
    if manifest.code_map().contains(context.pc)
        && let Some(_upkeep) = UPKEEP.try_lock()
    {
        let mut found_dense = false;
        for plan in manifest.memories.iter() {
            // SAFETY: every memory is reserved before generated code runs, and the lock is held.
            found_dense |= unsafe { (*plan.record()).survey() };
        }
        thread.survey_period.update(|period| huge_pages::next_period(period, found_dense));
    }
    schedule(thread);
}
