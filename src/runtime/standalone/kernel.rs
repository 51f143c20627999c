//! The system calls that rustix keeps from its users, since they would upset a C library.

use core::ffi::{CStr, c_int};
use core::sync::atomic::Ordering;
use core::time::Duration;
use core::{mem, ptr};

use linux_raw_sys::general::{
    __NR_exit_group, __NR_getcwd, __NR_getpid, __NR_gettid, __NR_kill, __NR_rt_sigaction,
    __NR_rt_sigprocmask, __NR_sigaltstack, __NR_timer_create, __NR_timer_delete, __NR_timer_settime,
    __kernel_itimerspec, __kernel_timer_t, __kernel_timespec, SA_ONSTACK, SA_RESTART, SA_RESTORER,
    SA_SIGINFO, SIG_BLOCK, SIG_SETMASK, SIG_UNBLOCK, SIGEV_SIGNAL, SIGEV_THREAD_ID, kernel_sigaction,
    kernel_sigset_t, sigevent, stack_t,
};

use crate::runtime::arch::x64::handlers::{HANDLERS, SignalHandler, dispatch, restorer};
use crate::runtime::arch::x64::syscall;
use crate::runtime::lock::HAS_THREADS;

pub fn exit(status: u32) -> ! {
    loop {
        // SAFETY: the call takes only a number.
        unsafe { syscall(__NR_exit_group, [status as usize, 0, 0, 0]) };
    }
}

/// The path of the working directory, with no link in it, if it still has one that fits.
/// `space` must start as zeros.
pub fn getcwd(space: &mut [u8]) -> Option<&[u8]> {
    // SAFETY: the call writes only within `space`.
    unsafe { syscall(__NR_getcwd, [space.as_mut_ptr().expose_provenance(), space.len(), 0, 0]) };
    let path = CStr::from_bytes_until_nul(space).ok()?.to_bytes();
    if path.starts_with(b"/") { Some(path) } else { None }
}

/// Room for the kernel's record of every vector register, and for a report.
pub type SignalStack = [u8; 128 << 10];

/// Gives this thread's signal handlers a stack of their own, as the module's may be full.
///
/// # Safety
/// Nothing else may use `stack` for as long as the thread can get a signal.
pub unsafe fn use_signal_stack(stack: *mut SignalStack) {
    let stack = stack_t { ss_sp: stack.cast(), ss_flags: 0, ss_size: size_of::<SignalStack>() as u64 };
    // SAFETY: the call only reads the record, and the caller vouches for what that describes.
    unsafe { syscall(__NR_sigaltstack, [address(&stack), 0, 0, 0]) };
}

/// Has `handler` run on each of `signals`, even if the parent left them blocked.
pub fn handle(signals: &[u32], handler: SignalHandler) {
    set_handler(signals, handler);
    SignalSet::of(signals).unblock();
}

/// Has `handler` run on each of `signals`, in a thread that does not block it.
pub fn set_handler(signals: &[u32], handler: SignalHandler) {
    let SignalSet(set) = SignalSet::of(signals);
    let action = kernel_sigaction {
        sa_handler_kernel: Some(dispatch),
        sa_flags: (SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_RESTORER).into(),
        sa_restorer: Some(restorer),
        sa_mask: set,
    };
    for &signal in signals {
        HANDLERS[signal as usize].store(handler as *mut (), Ordering::Release);
        // SAFETY: the signal has its handler, and the call only reads a record of the type that it expects.
        unsafe { syscall(__NR_rt_sigaction, [signal as usize, address(&action), 0, size_of_val(&set)]) };
    }
}

/// Sends `signal` to some thread of this process that does not block it.
pub fn signal_any_thread(signal: u32) {
    // SAFETY: both calls take only numbers.
    unsafe { syscall(__NR_kill, [syscall(__NR_getpid, [0; 4]).cast_unsigned(), signal as usize, 0, 0]) };
}

#[derive(Clone, Copy)]
pub struct SignalSet(kernel_sigset_t);

impl SignalSet {
    pub const ALL: SignalSet = SignalSet(kernel_sigset_t { sig: [!0] });

    pub fn of(signals: &[u32]) -> SignalSet {
        let mut bits = 0;
        for signal in signals {
            bits |= 1 << (signal - 1);
        }
        SignalSet(kernel_sigset_t { sig: [bits] })
    }

    /// Blocks these in this thread, and returns those that it blocked before.
    pub fn block(self) -> SignalSet {
        self.change_mask(SIG_BLOCK)
    }

    pub fn unblock(self) {
        self.change_mask(SIG_UNBLOCK);
    }

    /// Blocks these in this thread, and no others.
    pub fn block_only(self) {
        self.change_mask(SIG_SETMASK);
    }

    fn change_mask(mut self, how: u32) -> SignalSet {
        let set = (&raw mut self.0).expose_provenance();
        // SAFETY: the call reads the new set, and then writes the old one in its place.
        unsafe { syscall(__NR_rt_sigprocmask, [how as usize, set, set, size_of::<kernel_sigset_t>()]) };
        self
    }
}

/// A timer on the time that this thread spends in user mode.
///
/// Time in the kernel is not counted, so its signal interrupts no system call. The clock is the thread's
/// because a timer on the process's would coarsen the CPU time that the module reads.
pub struct Timer(__kernel_timer_t);

impl Timer {
    /// A timer that will send `signal` to this thread, unless the system refuses one.
    pub fn new(signal: u32) -> Option<Timer> {
        /// The kernel's `MAKE_THREAD_CPUCLOCK(0, CPUCLOCK_VIRT)`.
        const THREAD_USER_TIME: usize = (-3isize).cast_unsigned();

        // SAFETY: the record holds only numbers and raw pointers.
        let mut event: sigevent = unsafe { mem::zeroed() };
        event.sigev_notify = SIGEV_SIGNAL.cast_signed();
        event.sigev_signo = signal.cast_signed();
        if HAS_THREADS {
            event.sigev_notify = SIGEV_THREAD_ID.cast_signed();
            // SAFETY: the call takes nothing.
            event._sigev_un._tid = unsafe { syscall(__NR_gettid, [0; 4]) } as c_int;
        }
        let mut id = 0;
        let id_address = (&raw mut id).expose_provenance();
        // SAFETY: the call reads `event` and writes `id`, which have the types that it expects.
        let result =
            unsafe { syscall(__NR_timer_create, [THREAD_USER_TIME, address(&event), id_address, 0]) };
        if result == 0 { Some(Timer(id)) } else { None }
    }

    /// Has the signal sent once, after `delay`.
    pub fn set(&self, delay: Duration) {
        let setting = __kernel_itimerspec {
            it_interval: __kernel_timespec { tv_sec: 0, tv_nsec: 0 },
            it_value: __kernel_timespec {
                tv_sec: delay.as_secs() as i64,
                tv_nsec: delay.subsec_nanos().into(),
            },
        };
        // SAFETY: the call only reads `setting`, which has the type that it expects.
        unsafe { syscall(__NR_timer_settime, [self.0 as usize, 0, address(&setting), 0]) };
    }
}

impl Drop for Timer {
    /// A timer belongs to the process, and so would outlive its thread.
    fn drop(&mut self) {
        // SAFETY: the call takes only a number.
        unsafe { syscall(__NR_timer_delete, [self.0 as usize, 0, 0, 0]) };
    }
}

fn address<T>(record: &T) -> usize {
    ptr::from_ref(record).expose_provenance()
}
