//! Catching the faults of generated code, in a process that has other uses for signals.
//!
//! The handlers are installed once and stay. A signal that strikes outside generated code goes to the
//! handler that was there before.

use std::cell::{Cell, OnceCell};
use std::ffi::{c_int, c_void};
use std::sync::{Once, OnceLock};
use std::{io, mem, ptr};

use memmap2::MmapMut;

use crate::runtime::fault::SIGNALS;
use crate::runtime::stack::Stack;

/// Room for the kernel's signal frame, which holds every vector register, and for the handlers.
const SIGNAL_STACK_SIZE: usize = 256 << 10;

type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// For each of [`SIGNALS`], the action that ours replaced.
static PREVIOUS: [OnceLock<libc::sigaction>; SIGNALS.len()] = [const { OnceLock::new() }; SIGNALS.len()];

thread_local! {
    /// The stack on which this thread is running generated code, or null.
    static RUNNING: Cell<*const Stack> = const { Cell::new(ptr::null()) };
    static SIGNAL_STACK: OnceCell<SignalStack> = const { OnceCell::new() };
}

/// Readies the process and this thread for [`catching`].
pub fn prepare() -> io::Result<()> {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(install);
    SIGNAL_STACK.with(|stack| {
        if stack.get().is_none() && !SignalStack::is_present() {
            let new = SignalStack::new()?;
            stack.get_or_init(|| new);
        }
        Ok(())
    })
}

/// Runs `body`, during which a fault ends the call on `stack`, or is not ours if there is none.
pub fn catching<T>(stack: Option<&Stack>, body: impl FnOnce() -> T) -> T {
    let outer = RUNNING.replace(stack.map_or(ptr::null(), ptr::from_ref));
    let result = body();
    RUNNING.set(outer);
    result
}

fn install() {
    for (signal, previous) in SIGNALS.into_iter().zip(&PREVIOUS) {
        // SAFETY: zeros are a valid action, and `handle` suits these flags. With a valid signal number,
        // neither call can fail.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            previous.get_or_init(|| action);
            action.sa_sigaction = handle as Handler as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the arguments are the kernel's, and `RUNNING` is set only around a call on its live stack.
    unsafe {
        match RUNNING.get().as_ref() {
            Some(stack) => stack.intercept(&*info.cast(), &mut *context.cast()),
            None => forward(signal, info, context),
        }
    }
}

/// Does what would have been done without our handler.
unsafe fn forward(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let position = SIGNALS.iter().position(|&ours| ours == signal);
    let Some(previous) = position.and_then(|position| PREVIOUS[position].get()) else { return };
    // SAFETY: the action's flags say which kind of handler it has, and the arguments are the kernel's.
    unsafe {
        match previous.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::sigaction(signal, previous, ptr::null_mut());
                libc::raise(signal);
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, Handler>(handler)(signal, info, context);
            }
            handler => mem::transmute::<usize, unsafe extern "C" fn(c_int)>(handler)(signal),
        }
    }
}

/// An alternate signal stack, for a thread that the standard library has not given one.
struct SignalStack {
    _mapping: MmapMut,
}

impl SignalStack {
    const DISABLED: libc::stack_t =
        libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };

    fn is_present() -> bool {
        let mut current = SignalStack::DISABLED;
        // SAFETY: this only reads the setting into `current`.
        unsafe { libc::sigaltstack(ptr::null(), &mut current) };
        current.ss_flags & libc::SS_DISABLE == 0
    }

    fn new() -> io::Result<SignalStack> {
        let mut mapping = MmapMut::map_anon(SIGNAL_STACK_SIZE)?;
        let stack = libc::stack_t { ss_sp: mapping.as_mut_ptr().cast(), ss_flags: 0, ss_size: mapping.len() };
        // SAFETY: the mapping lives until `drop` has withdrawn it.
        match unsafe { libc::sigaltstack(&stack, ptr::null_mut()) } {
            0 => Ok(SignalStack { _mapping: mapping }),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        // SAFETY: the thread is ending, and no handler is running on it.
        unsafe { libc::sigaltstack(&SignalStack::DISABLED, ptr::null_mut()) };
    }
}
