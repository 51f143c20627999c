//! Which thread is in an instance, and stopping it from another.
//!
//! Loops check nothing. An interrupt sets a flag, and has the thread sent a signal:
//!
//! | The thread is in | And then |
//! |---|---|
//! | generated code, or a helper for bulk memory | the handler abandons the call |
//! | a system call that waits | that fails, and WASI sees the flag |
//! | any other helper, or a function of the host | the glue sees the flag once that has returned |
//!
//! One signal could come just too early, or strike in another signal's handler. So a timer sends one each
//! millisecond until the call has ended. Code that is abandoned may have state in registers, so the flag stays set.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::{mem, ptr};

use linux_raw_sys::general::{__NR_timer_create, __NR_timer_delete, __NR_timer_settime};

use super::instance::Instance;
use crate::runtime::arch::x64::syscall;

/// The parts of `Control::state`: the flag; whether its timer is still being made; and the id of the thread that is
/// in a call, or zero.
const INTERRUPTED: u32 = 1 << 31;
const ARMING: u32 = 1 << 30;
const THREAD: u32 = ARMING - 1;

/// A thread that runs generated code cannot have it blocked, since traps raise it too.
pub const SIGNAL: libc::c_int = libc::SIGILL;
const PERIOD_NANOSECONDS: i64 = 1_000_000;

/// The kernel names a clock of a thread by the complement of its id, above three bits that say which.
const CLOCK_KIND_BITS: u32 = 3;
const THREAD_USER_TIME: u32 = 0b101;

/// Its address comes with each signal. Every copy of the runtime in a process has its own.
static SENDER: u8 = 1;

/// Whether a signal comes from one of our timers.
pub fn is_ours(info: &libc::siginfo_t) -> bool {
    // SAFETY: a timer's signal has a value.
    info.si_code == libc::SI_TIMER && ptr::addr_eq(unsafe { info.si_value() }.sival_ptr, &SENDER)
}

/// What a thread that wants to call finds.
pub enum Claim {
    /// It has the instance now, and must release it.
    Outermost,
    /// It is in one of the instance's host functions.
    Nested,
    Interrupted,
    Busy,
}

impl Instance {
    #[inline]
    fn state(&self) -> &AtomicU32 {
        // SAFETY: the record lasts as long as the instance.
        unsafe { &(*self.control()).state }
    }

    #[inline]
    pub fn is_interrupted(&self) -> bool {
        self.state().load(Relaxed) & INTERRUPTED != 0
    }

    #[inline]
    pub(super) fn claim(&self) -> Claim {
        let thread = thread_id();
        match self.state().compare_exchange(0, thread, Acquire, Acquire) {
            Ok(_) => Claim::Outermost,
            Err(state) if state & THREAD != 0 && state & THREAD != thread => Claim::Busy,
            Err(state) if state & INTERRUPTED != 0 => Claim::Interrupted,
            Err(_) if self.is_in_host.load(Relaxed) => Claim::Nested,
            Err(_) => Claim::Busy,
        }
    }

    #[inline]
    pub(super) fn release(&self) {
        let thread = self.state().load(Relaxed) & THREAD;
        if self.state().fetch_sub(thread, AcqRel) & INTERRUPTED != 0 {
            self.stop_timer();
        }
    }

    /// Once this has returned, the thread gets no further signal.
    #[cold]
    fn stop_timer(&self) {
        // SAFETY: these calls take only numbers.
        unsafe {
            while self.state().load(Acquire) & ARMING != 0 {
                libc::sched_yield();
            }
            if let Ok(timer) = usize::try_from(self.timer.swap(-1, Relaxed)) {
                syscall(__NR_timer_delete, [timer, 0, 0, 0]);
            }
        }
    }

    /// Stops the call that is under way, if one is, and refuses all later ones. It waits for nothing, and any thread
    /// or signal handler may call it.
    pub fn interrupt(&self) {
        let flagged = |state: u32| match state {
            0 => Some(INTERRUPTED),
            _ if state & INTERRUPTED != 0 => None,
            _ => Some(state | INTERRUPTED | ARMING),
        };
        let Ok(thread @ 1..) = self.state().fetch_update(AcqRel, Acquire, flagged) else { return };
        // A function of the host should have no system call cut short, and time in the kernel does not move that
        // clock. The timer is then only for a thread that had in fact just left the function.
        let clock = match self.is_in_host.load(Relaxed) {
            true => (!thread << CLOCK_KIND_BITS | THREAD_USER_TIME).cast_signed(),
            false => libc::CLOCK_MONOTONIC,
        };
        self.timer.store(start_timer(clock, thread), Relaxed);
        self.state().fetch_and(!ARMING, Release);
    }
}

/// The kernel's id for the present thread. The C library has it at hand, where `gettid` would be a system call.
#[inline]
fn thread_id() -> u32 {
    let mut clock = 0;
    // SAFETY: it writes only `clock`, and cannot fail for a thread that is running.
    unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
    !(clock >> CLOCK_KIND_BITS) as u32
}

/// Has `thread` signalled at once, and again after each period. Returns the timer, or -1 if the system refuses one.
fn start_timer(clock: libc::clockid_t, thread: u32) -> i32 {
    // SAFETY: the record holds only numbers and raw pointers.
    let mut event: libc::sigevent = unsafe { mem::zeroed() };
    event.sigev_notify = libc::SIGEV_THREAD_ID;
    event.sigev_notify_thread_id = thread.cast_signed();
    event.sigev_signo = SIGNAL;
    event.sigev_value.sival_ptr = (&raw const SENDER).cast_mut().cast();
    let after = |tv_nsec| libc::timespec { tv_sec: 0, tv_nsec };
    let setting = libc::itimerspec { it_value: after(1), it_interval: after(PERIOD_NANOSECONDS) };
    let mut timer: i32 = -1;
    // SAFETY: each call gets the records that it expects. The C library has them in another file before version 2.34.
    unsafe {
        let (event, id) = ((&raw const event).expose_provenance(), (&raw mut timer).expose_provenance());
        if syscall(__NR_timer_create, [clock as usize, event, id, 0]) != 0 {
            return -1;
        }
        syscall(__NR_timer_settime, [timer as usize, 0, (&raw const setting).expose_provenance(), 0]);
    }
    timer
}
