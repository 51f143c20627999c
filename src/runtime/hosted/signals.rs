//! The handler that turns faults and interrupts into the end of a call.

use core::ffi::{c_int, c_void};
use core::mem;
use core::sync::atomic::{AtomicPtr, Ordering};

use super::call::Stop;
use super::chain::Chain;
use super::instance::Instance;
use super::interrupt;
use crate::runtime::arch::x64::signal::SignalContext;
use crate::runtime::arch::x64::{bulk, load_word, processor, segment};
use crate::runtime::fault::Fault;
use crate::runtime::unwind::Frame;

pub const TOO_OLD: &str = "this processor is too old: compiled code needs x86-64-v3";

static CHAIN: Chain = Chain::new();
/// What [`install`] was given.
static IS_GENERATED: AtomicPtr<()> = AtomicPtr::new(core::ptr::null_mut());

/// Readies the process for instances. It fails if the processor is [`TOO_OLD`].
///
/// # Safety
/// This must be the only call. `is_generated` must say whether an address is in the code of an image that has
/// instances, and be fit for a signal handler.
pub unsafe fn install(is_generated: fn(usize) -> bool) -> bool {
    if !processor::is_supported() {
        return false;
    }
    segment::detect();
    IS_GENERATED.store(is_generated as *mut (), Ordering::Release);
    // SAFETY: this is the only call.
    unsafe { CHAIN.install(handle) };
    true
}

/// The instance that the signal has stopped, if `pc` is in generated code.
fn instance_at<'a>(pc: usize) -> Option<&'a Instance> {
    // SAFETY: `install` has stored such a function. Generated code runs only with its instance's base.
    unsafe {
        let is_generated = mem::transmute::<*mut (), fn(usize) -> bool>(IS_GENERATED.load(Ordering::Acquire));
        if is_generated(pc) { Some(Instance::current()) } else { None }
    }
}

/// # Safety
/// Only the kernel, or a later handler that passes on its own arguments, may call it.
unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the arguments are the kernel's.
    unsafe {
        if interrupt::is_ours(&*info) {
            return on_interrupt(&mut *context.cast());
        }
        let fault = Fault::new(&*info.cast(), &*context.cast());
        if let Some(instance) = instance_at(fault.frame.pc)
            && let Some(trap) = fault.trap(instance.blueprint.code_map().code, 0..0, |at| instance.covers(at))
        {
            return instance.abandon(Stop::Trap(trap), fault.frame, &mut *context.cast());
        }
        CHAIN.forward(signal, info, context);
    }
}

/// # Safety
/// `context` must be the present signal's.
unsafe fn on_interrupt(context: &mut SignalContext) {
    let mut frame = Frame { pc: context.pc, sp: context.sp };
    if bulk::contains(frame.pc) {
        // SAFETY: those routines leave the return address at the top of the stack.
        frame = Frame { pc: unsafe { load_word(frame.sp) }, sp: frame.sp + size_of::<usize>() };
    }
    if let Some(instance) = instance_at(frame.pc)
        && instance.is_interrupted()
    {
        // SAFETY: the signal has stopped that instance's code, or a routine that holds nothing.
        unsafe { instance.abandon(Stop::Interrupted, frame, context) };
    }
}
