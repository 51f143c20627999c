//! Running generated code, and turning its faults into errors.

use std::cell::UnsafeCell;
use std::{fmt, iter, mem};

use anyhow::{Context, Error, Result, anyhow, ensure};

use super::loader::Loaded;
use super::{host, signals};
use crate::codegen::Call;
use crate::runtime::abi::{Entry, Slot, Trap};
use crate::runtime::exceptions::Exceptions;
use crate::runtime::fault::Fault;
use crate::runtime::processor;
use crate::runtime::stack::Stack;
use crate::runtime::unwind::Frame;
use crate::support::escape::printable;

const STACK_SIZE: usize = 8 << 20;
const MAX_BACKTRACE: usize = 8;

/// A call that ended in a trap.
#[derive(Debug)]
pub struct Trapped {
    pub trap: Trap,
    /// The innermost few functions that were running, from the inside out.
    pub backtrace: Vec<String>,
}

impl fmt::Display for Trapped {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "trap: {}{}", self.trap.message(), place(&self.backtrace))
    }
}

impl std::error::Error for Trapped {}

fn place(backtrace: &[String]) -> String {
    if backtrace.is_empty() { String::new() } else { format!(", in {}", printable(&backtrace.join(" < "))) }
}

/// What a thread needs to run generated code. It cannot leave the thread that made it.
pub struct Machine {
    stack: Stack,
    /// Boxed, because generated code holds its address.
    exceptions: Box<UnsafeCell<Exceptions>>,
}

impl Machine {
    pub fn new() -> Result<Machine> {
        ensure!(processor::is_supported(), "this processor is too old: compiled code needs x86-64-v3");
        signals::prepare().context("cannot set up a signal stack")?;
        Ok(Machine {
            stack: Stack::new(STACK_SIZE).context("cannot map a stack")?,
            exceptions: Box::new(Exceptions::zeroed().into()),
        })
    }

    pub fn exceptions(&self) -> *mut Exceptions {
        self.exceptions.get()
    }

    /// Makes a call into `image`, which may reach any of `images`.
    ///
    /// # Safety
    /// `call` must be from `image`, `slots` must suit it, and all that the image points at must be live. No
    /// other call may be under way on this machine.
    pub unsafe fn run<'a>(
        &self,
        image: &Loaded,
        call: Call,
        slots: &mut [Slot],
        images: impl Iterator<Item = &'a Loaded> + Clone,
    ) -> Result<()> {
        let unwindable: Vec<_> = images.clone().map(Loaded::unwindable).collect();
        // SAFETY: no code is running, and both outlive the call.
        unsafe { (*self.exceptions()).prepare(&unwindable, self.stack.frames()) };
        // SAFETY: `call.entry` is an `Entry`, and the caller vouches for the rest.
        let outcome = signals::catching(Some(&self.stack), || unsafe {
            let entry = mem::transmute::<*const u8, Entry>(image.address(call.entry));
            self.stack.call(entry, slots.as_mut_ptr(), image.address(call.code))
        });
        outcome.map_err(|fault| self.explain(fault, &images.collect::<Vec<_>>()))
    }

    fn explain(&self, fault: Fault, images: &[&Loaded]) -> Error {
        let in_memory = |address| images.iter().any(|image| image.covers(address));
        let trap = images.iter().find_map(|it| fault.trap(it.code_map().code, self.stack.guard(), in_memory));
        match trap {
            Some(Trap::Host) => host::take_failure(),
            Some(trap) => Trapped { trap, backtrace: self.backtrace(fault, images) }.into(),
            None => anyhow!("compiled code crashed with {fault}{}", place(&self.backtrace(fault, images))),
        }
    }

    fn backtrace(&self, Fault { pc, sp, .. }: Fault, images: &[&Loaded]) -> Vec<String> {
        let frames = iter::successors(Some(Frame { pc, sp }), |&frame| {
            // SAFETY: all of the stack above its guard is readable.
            images.iter().find_map(|image| unsafe { image.code_map().caller(frame, self.stack.frames()) })
        });
        let names = frames.filter_map(|frame| images.iter().find_map(|image| image.function_at(frame.pc)));
        names.take(MAX_BACKTRACE).map(String::from).collect()
    }
}
