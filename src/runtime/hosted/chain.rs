//! Handling the signals of traps in a process that has other uses for them.
//!
//! A handler is installed once and stays. What is not its own goes to the handler that was there before.

use core::cell::UnsafeCell;
use core::ffi::{c_int, c_void};
use core::{mem, ptr};

use super::interrupt;
use crate::runtime::fault::TRAP_SIGNALS;

pub type SignalHandler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// For each of [`TRAP_SIGNALS`], the action that a handler replaced.
pub struct Chain(UnsafeCell<[libc::sigaction; TRAP_SIGNALS.len()]>);

// SAFETY: each action is written once, before the handler that reads it is installed.
unsafe impl Sync for Chain {}

impl Chain {
    pub const fn new() -> Chain {
        // SAFETY: zeros are the default action.
        Chain(UnsafeCell::new(unsafe { mem::zeroed() }))
    }

    /// # Safety
    /// This must be the only call on this chain.
    pub unsafe fn install(&self, handler: SignalHandler) {
        for (position, signal) in TRAP_SIGNALS.map(u32::cast_signed).into_iter().enumerate() {
            // SAFETY: nothing reads this action yet, and `handler` suits these flags. With a valid signal number,
            // neither call can fail.
            unsafe {
                let previous = self.previous(position);
                libc::sigaction(signal, ptr::null(), previous);
                // The mask stays as the previous handler wants it, and so do these flags. But an interrupt must end
                // a system call.
                let kept = libc::SA_NODEFER | if signal == interrupt::SIGNAL { 0 } else { libc::SA_RESTART };
                let mut action = *previous;
                action.sa_sigaction = handler as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | (action.sa_flags & kept);
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
    }

    /// Does what would have been done without this chain's handler.
    ///
    /// # Safety
    /// The arguments must be those that the handler was given.
    pub unsafe fn forward(&self, signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
        let Some(position) = TRAP_SIGNALS.iter().position(|ours| ours.cast_signed() == signal) else {
            return;
        };
        // SAFETY: the action's flags say which kind of handler it has, and the caller vouches for the arguments.
        unsafe {
            let previous = &*self.previous(position);
            let was_sent = (*info).si_code <= 0;
            match previous.sa_sigaction {
                // Only a signal from a process can be ignored. One from the processor ends the process.
                libc::SIG_IGN if was_sent => {}
                libc::SIG_DFL | libc::SIG_IGN => {
                    libc::signal(signal, libc::SIG_DFL);
                    libc::raise(signal);
                }
                handler => {
                    if previous.sa_flags & libc::SA_RESETHAND != 0 {
                        libc::signal(signal, libc::SIG_DFL);
                    }
                    if previous.sa_flags & libc::SA_SIGINFO != 0 {
                        mem::transmute::<usize, SignalHandler>(handler)(signal, info, context);
                    } else {
                        mem::transmute::<usize, unsafe extern "C" fn(c_int)>(handler)(signal);
                    }
                }
            }
        }
    }

    fn previous(&self, position: usize) -> *mut libc::sigaction {
        self.0.get().cast::<libc::sigaction>().wrapping_add(position)
    }
}
