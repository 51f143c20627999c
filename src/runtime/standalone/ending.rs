//! Ending the process, which any thread may do. The first to ask decides how, and the others stop.
//!
//! A report of a trap takes several lines, and no other thread's output may come between them. So its thread
//! first halts all the others, with as many signals as there are threads. The signals queue, and a thread that
//! takes one blocks the rest.

use core::ffi::c_int;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU32};

use linux_raw_sys::general::{SIGRTMIN, siginfo};
use rustix::io::Errno;
use rustix::thread::futex::{self, Flags, Timespec};

use super::kernel::{self, SignalSet};
use crate::runtime::arch::x64::signal::SignalContext;
use crate::runtime::lock::HAS_THREADS;

const HALT_SIGNAL: u32 = SIGRTMIN;

/// How long to wait for one more thread to halt. One may be in a call that no signal interrupts.
const PATIENCE: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

static IS_CLAIMED: AtomicBool = AtomicBool::new(false);

/// How many threads have neither ended nor halted, less one.
static OTHERS: AtomicU32 = AtomicU32::new(0);

/// Lets this thread, and those that it starts, be halted even if the parent left the signal blocked.
pub fn allow_halting() {
    SignalSet::of(&[HALT_SIGNAL]).unblock();
}

/// Whether the present thread is the only one, in which case no other can come.
pub fn is_alone() -> bool {
    OTHERS.load(SeqCst) == 0
}

/// Counts a thread that is about to start. Signals must be blocked until it has started or been taken off.
pub fn add_thread() {
    OTHERS.fetch_add(1, SeqCst);
    // Either this sees the claim, or the claimant sees the new count and sends one more signal.
    if IS_CLAIMED.load(SeqCst) {
        remove_thread();
        halt();
    }
}

/// Takes a thread off the count. It must have blocked all signals, or never have started.
pub fn remove_thread() {
    OTHERS.fetch_sub(1, SeqCst);
    if IS_CLAIMED.load(SeqCst) {
        let _ = futex::wake(&OTHERS, Flags::PRIVATE, 1);
    }
}

/// Makes this thread the one that ends the process. It does not return if another is that already.
pub fn claim() {
    if HAS_THREADS && IS_CLAIMED.swap(true, SeqCst) {
        halt();
    }
}

/// As [`claim`], and then waits until no other thread runs.
pub fn claim_and_halt_others() {
    claim();
    if !HAS_THREADS {
        return;
    }
    SignalSet::of(&[HALT_SIGNAL]).block();
    kernel::set_handler(&[HALT_SIGNAL], on_halt_signal);
    let mut running = OTHERS.load(SeqCst);
    for _ in 0..running {
        kernel::signal_any_thread(HALT_SIGNAL);
    }
    while running > 0
        && futex::wait(&OTHERS, Flags::PRIVATE, running, Some(&PATIENCE)) != Err(Errno::TIMEDOUT)
    {
        running = OTHERS.load(SeqCst);
    }
}

/// Ends the process once the module has run. This thread must have made the [`claim`].
pub fn exit(status: u32) -> ! {
    #[cfg(feature = "training")]
    super::training::save();
    kernel::exit(status)
}

extern "C" fn on_halt_signal(_signal: c_int, _info: &siginfo, _context: &SignalContext) {
    halt();
}

/// Sleeps until the claimant ends the process.
fn halt() -> ! {
    SignalSet::ALL.block();
    remove_thread();
    loop {
        let _ = futex::wait(&AtomicU32::new(0), Flags::PRIVATE, 0, None);
    }
}
