//! Calls into an instance and out of it.
//!
//! A call runs on the instance's stack, and so do the host's functions. One of those may call the instance again, and
//! that call goes on down the same stack. So however the two recurse, the one limit stops them. A trap abandons only
//! the generated frames of the innermost call.

use core::sync::atomic::Ordering::Relaxed;
use core::{fmt, mem};

use super::instance::Instance;
use super::interrupt::Claim;
use super::plan::EntryPoint;
use crate::runtime::abi::{Entry, Slot, Trap};
use crate::runtime::arch::x64::signal::SignalContext;
use crate::runtime::arch::x64::{SMALL_PAGE, segment, stack_pointer, stack_switch};
use crate::runtime::stack::Stack;
use crate::runtime::unwind::{Frame, Stopped};

/// How many frames a backtrace has at most.
const MAX_FRAMES: usize = 64;

/// How often an instance can be entered anew from another stack.
const MAX_EXTRA_STACKS: u32 = 1000;

/// Why a call did not return.
#[derive(Clone, Copy, Debug)]
pub enum Stop {
    Trap(Trap),
    /// The function of WASI with this number was given a pointer that it cannot follow.
    BadPointer {
        function: usize,
        reason: &'static str,
    },
    Exit(u32),
    Interrupted,
    /// Another call is under way, which this one cannot join.
    Busy,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Stop::Trap(trap) => write!(f, "trap: {}", trap.message()),
            Stop::BadPointer { function, reason } => {
                write!(f, "trap: {}: {reason}", crate::runtime::imports::FUNCTIONS[function].name)
            }
            Stop::Exit(code) => write!(f, "the module exited with code {code}"),
            Stop::Interrupted => f.write_str("the instance has been interrupted"),
            Stop::Busy => f.write_str("the instance is in another call"),
        }
    }
}

/// The sites of the innermost frames, from the inside out.
pub struct Backtrace {
    sites: [u32; MAX_FRAMES],
    len: usize,
}

impl Backtrace {
    pub const EMPTY: Backtrace = Backtrace { sites: [0; _], len: 0 };
}

/// One of the two ways into generated code in `stack_switch`.
type Enter = unsafe extern "C" fn(*mut Slot, *const u8, Entry, usize, *mut usize);

impl Instance {
    /// Calls a function with the arguments in `values`, and leaves its results there.
    ///
    /// # Safety
    /// `target` must be of this instance's image, `values` must suit it, and every import must be bound. Nothing may
    /// hold a borrow of a memory.
    #[inline]
    pub unsafe fn call(&self, target: EntryPoint, values: *mut Slot) -> Result<(), Stop> {
        match self.claim() {
            Claim::Outermost => {
                // SAFETY: the stack is free, and the caller vouches for the rest.
                let outcome = unsafe { self.run(stack_switch::enter, target, values) };
                self.release();
                outcome
            }
            // SAFETY: the caller vouches for the call.
            Claim::Nested => unsafe { self.call_back(target, values) },
            Claim::Interrupted => {
                self.forget_backtrace();
                Err(Stop::Interrupted)
            }
            Claim::Busy => Err(Stop::Busy),
        }
    }

    /// # Safety
    /// As for [`Instance::call`], within one of this instance's host functions.
    unsafe fn call_back(&self, target: EntryPoint, values: *mut Slot) -> Result<(), Stop> {
        let (start, end) = self.stack.get();
        let outer_sp = self.host_sp.get();
        self.is_in_host.store(false, Relaxed);
        // SAFETY: either way, the stack is free from where the call starts.
        let outcome = unsafe {
            if (start..end).contains(&stack_pointer()) {
                self.run(stack_switch::enter_here, target, values)
            } else {
                self.run_on_new_stack(target, values)
            }
        };
        self.is_in_host.store(true, Relaxed);
        self.host_sp.set(outer_sp);
        outcome
    }

    /// For a host function that has left the instance's stack, as it does by calling another instance. Nothing says
    /// how far down it had got.
    ///
    /// # Safety
    /// As for [`Instance::call_back`].
    #[cold]
    unsafe fn run_on_new_stack(&self, target: EntryPoint, values: *mut Slot) -> Result<(), Stop> {
        self.forget_backtrace();
        // The collector would miss the references on the old stack.
        if self.blueprint.plan().uses_collector != 0 {
            return Err(Stop::Busy);
        }
        let exhausted = Err(Stop::Trap(Trap::StackExhausted));
        if self.extra_stacks.get() == MAX_EXTRA_STACKS {
            return exhausted;
        }
        let Ok(stack) = Stack::new(self.stack_size.next_multiple_of(SMALL_PAGE)) else { return exhausted };
        let (start, end) = self.stack.get();
        self.extra_stacks.update(|count| count + 1);
        self.use_stack(stack.usable());
        // SAFETY: the stack is new, and the caller vouches for the rest.
        let outcome = unsafe { self.run(stack_switch::enter, target, values) };
        self.use_stack(start..end);
        self.extra_stacks.update(|count| count - 1);
        outcome
    }

    /// # Safety
    /// As for [`Instance::call`]. This thread must have claimed the instance, and `enter` must find the stack free.
    #[inline]
    unsafe fn run(&self, enter: Enter, target: EntryPoint, values: *mut Slot) -> Result<(), Stop> {
        let (code, (_, top)) = (self.blueprint.code, self.stack.get());
        // SAFETY: any other instance on this thread is in a host function, after which it sets its base again. The
        // caller vouches for the rest.
        unsafe {
            segment::set_base(self.space.base.addr());
            let entry = mem::transmute::<*const u8, Entry>(code.add(target.entry as usize));
            enter(values, code.add(target.code as usize), entry, top, self.host_sp.as_ptr());
        }
        match self.stop.get() {
            None => Ok(()),
            Some(stop) => {
                self.stop.set(None);
                Err(stop)
            }
        }
    }

    /// Runs a function of the host, which may call any instance. Returns whether it ran and succeeded.
    ///
    /// # Safety
    /// This instance's code must have called the present function. `function` must not unwind.
    #[inline]
    pub unsafe fn in_host(&self, function: impl FnOnce() -> bool) -> bool {
        self.is_in_host.store(true, Relaxed);
        let succeeded = !self.is_interrupted() && function();
        self.is_in_host.store(false, Relaxed);
        // SAFETY: this is the base of the code that the present function returns to.
        unsafe { segment::set_base(self.space.base.addr()) };
        succeeded
    }

    /// Makes the innermost call return as soon as the signal handler does.
    ///
    /// # Safety
    /// `context` must be that of a signal which stopped this instance's code, whose innermost frame is `frame`.
    pub(super) unsafe fn abandon(&self, stop: Stop, frame: Frame, context: &mut SignalContext) {
        // That trap only says that the call is to end, and there may be a better reason.
        let stop = match stop {
            Stop::Trap(Trap::Host) if self.is_interrupted() => Stop::Interrupted,
            Stop::Trap(Trap::Host) => self.stop.get().unwrap_or(stop),
            _ => stop,
        };
        self.stop.set(Some(stop));
        // This cannot wait, since a host function that has called back goes on over the abandoned frames.
        self.take_backtrace(frame);
        stack_switch::resume_in_host(context, self.host_sp.get());
    }

    fn take_backtrace(&self, mut frame: Frame) {
        // SAFETY: nothing borrows it during a call.
        let backtrace = unsafe { &mut *self.backtrace.get() };
        let (map, (start, end)) = (self.blueprint.code_map(), self.stack.get());
        let mut stopped = Stopped::At;
        backtrace.len = 0;
        while backtrace.len < MAX_FRAMES {
            if let Some(site) = map.site(frame.pc, stopped) {
                backtrace.sites[backtrace.len] = site;
                backtrace.len += 1;
            }
            // SAFETY: all of the stack is readable.
            let Some(caller) = (unsafe { map.caller(frame, start..end) }) else { break };
            (frame, stopped) = (caller, Stopped::After);
        }
    }

    fn forget_backtrace(&self) {
        // SAFETY: nothing borrows it during a call.
        unsafe { (*self.backtrace.get()).len = 0 };
    }

    /// The lines of the backtrace of the last call that stopped, innermost first.
    pub fn backtrace(&self) -> impl Iterator<Item = impl fmt::Display> {
        // SAFETY: only a call writes it, on the thread that has the instance.
        let Backtrace { sites, len } = unsafe { self.backtrace.get().read() };
        let table = self.blueprint.site_table();
        let calls = sites.into_iter().take(len).flat_map(move |site| table.calls_at(site));
        calls.take(MAX_FRAMES).map(move |call| table.display(call))
    }
}
