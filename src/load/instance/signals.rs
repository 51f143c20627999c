//! Catching the faults of generated code, in a process that has other uses for signals.
//!
//! The handlers are installed once and stay. A signal that is no trap goes to the handler that was there
//! before, even if it strikes while generated code is running.

use std::cell::{Cell, OnceCell};
use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::{io, ptr};

use memmap2::MmapMut;

use crate::runtime::arch::x64::signal::SignalContext;
use crate::runtime::fault::Fault;
use crate::runtime::hosted::chain::Chain;

/// Room for the kernel's record of every vector register, and for the handlers.
const SIGNAL_STACK_SIZE: usize = 256 << 10;

/// Looks at a fault from within the signal handler, and returns whether it has dealt with it.
type Interceptor<'a> = &'a dyn Fn(Fault, &mut SignalContext) -> bool;

static CHAIN: Chain = Chain::new();

thread_local! {
    /// That of the innermost [`intercepting`] on this thread, or null. It is not truly `'static`.
    static INTERCEPTOR: Cell<*const Interceptor<'static>> = const { Cell::new(ptr::null()) };
    static SIGNAL_STACK: OnceCell<SignalStack> = const { OnceCell::new() };
}

/// Readies the process and this thread for [`intercepting`].
pub fn prepare() -> io::Result<()> {
    static INSTALL: Once = Once::new();
    // SAFETY: it runs once.
    INSTALL.call_once(|| unsafe { CHAIN.install(handle) });
    SIGNAL_STACK.with(|stack| {
        if stack.get().is_none() && !SignalStack::is_present() {
            let new = SignalStack::new()?;
            stack.get_or_init(|| new);
        }
        Ok(())
    })
}

/// Runs `body`, during which `interceptor` has the first look at each fault of this thread.
pub fn intercepting(interceptor: Interceptor, body: impl FnOnce()) {
    struct Restore(*const Interceptor<'static>);
    impl Drop for Restore {
        fn drop(&mut self) {
            INTERCEPTOR.set(self.0);
        }
    }
    let _outer = Restore(INTERCEPTOR.replace(ptr::from_ref(&interceptor).cast()));
    body();
}

/// # Safety
/// Only the kernel, or a later handler that passes on its own arguments, may call it.
unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the arguments are the kernel's, and `INTERCEPTOR` is set only while its target is borrowed.
    unsafe {
        let fault = Fault::new(&*info.cast(), &*context.cast());
        if let Some(intercept) = INTERCEPTOR.get().as_ref()
            && intercept(fault, &mut *context.cast())
        {
            return;
        }
        CHAIN.forward(signal, info, context);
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
