//! Running generated code, and turning its traps into errors.

use std::cell::{Cell, UnsafeCell};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use anyhow::{Context, Result, ensure};

use super::loader::Loaded;
use super::types::StoreTypes;
use super::{host, signals};
use crate::codegen::Call;
use crate::runtime::abi::{Entry, Slot, Trap};
use crate::runtime::arch::x64::processor;
use crate::runtime::arch::x64::signal::SignalContext;
use crate::runtime::execution::{Execution, Surroundings};
use crate::runtime::fault::Fault;
use crate::runtime::stack::Stack;
use crate::runtime::unwind::{Frame, Stopped};
use crate::runtime::{gc, hosted, huge_pages};

const STACK_SIZE: usize = 8 << 20;
const HEAP_LIMIT: usize = 4 << 30;
const MAX_BACKTRACE: usize = 8;

/// A call that ended in a trap.
#[derive(Debug)]
pub struct Trapped {
    pub trap: Trap,
    /// The innermost few functions that were running and their places, from the inside out. They are printable.
    pub backtrace: Vec<String>,
}

impl fmt::Display for Trapped {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "trap: {}{}", self.trap.message(), innermost_frames(&self.backtrace))
    }
}

/// The end of a message, which says where a call stopped.
pub fn innermost_frames(backtrace: &[String]) -> String {
    if backtrace.is_empty() {
        return String::new();
    }
    format!(", in {}", backtrace[..backtrace.len().min(MAX_BACKTRACE)].join(" < "))
}

impl std::error::Error for Trapped {}

/// What a thread needs to run generated code. It cannot leave the thread that made it.
pub struct Executor {
    stack: Stack,
    /// Boxed, because generated code holds its address.
    execution: Box<UnsafeCell<Execution>>,
    /// A library has no timer, so memories are surveyed for huge pages between calls.
    last_survey: Cell<Instant>,
    survey_period: Cell<Duration>,
    gc_stress: bool,
}

impl Executor {
    pub fn new(gc_stress: bool) -> Result<Executor> {
        ensure!(processor::is_supported(), hosted::TOO_OLD);
        signals::prepare().context("cannot set up a signal stack")?;
        Ok(Executor {
            stack: Stack::new(STACK_SIZE).context("cannot map a stack")?,
            execution: Box::default(),
            last_survey: Cell::new(Instant::now()),
            survey_period: Cell::new(huge_pages::SHORTEST_PERIOD),
            gc_stress,
        })
    }

    pub fn execution(&self) -> *mut Execution {
        self.execution.get()
    }

    /// Makes a call into `image`, which may reach any of `images`.
    ///
    /// # Safety
    /// `call` must be from `image`, `slots` must suit it, and all that the image points at must be live. No
    /// other call may be under way on this executor, and nothing may hold a borrow of a memory.
    pub unsafe fn run(
        &self,
        image: &Loaded,
        call: Call,
        slots: &mut [Slot],
        images: &[&Loaded],
        types: &StoreTypes,
    ) -> Result<()> {
        if self.last_survey.get().elapsed() >= self.survey_period.get() {
            // SAFETY: the caller vouches that no code is running and that no memory is borrowed.
            let found_dense = unsafe { image.survey_memories() };
            self.survey_period.update(|period| huge_pages::next_period(period, found_dense));
            self.last_survey.set(Instant::now());
        }
        let loaded: Vec<_> = images.iter().map(|image| image.loaded_image()).collect();
        let heap = gc::Config { shapes: types.shapes.as_shapes(), limit: HEAP_LIMIT, stress: self.gc_stress };
        let surroundings =
            Surroundings { images: &loaded, stack: self.stack.usable(), heap, supertypes: &types.supertypes };
        // SAFETY: only generated code shares the record, and none is running.
        unsafe { (*self.execution()).prepare(surroundings) };

        let caught = Cell::new(None);
        let intercept = |fault: Fault, context: &mut SignalContext| {
            let Some(trap) = self.classify(fault, images) else { return false };
            caught.set(Some((trap, fault.frame)));
            // SAFETY: a trap is raised only in generated code, and that of `images` runs only on this stack.
            unsafe { self.stack.abandon(context) };
            true
        };
        // SAFETY: `call.entry` is an `Entry`, `loaded` outlives the call, and the caller vouches for the
        // rest.
        signals::intercepting(&intercept, || unsafe {
            let entry = mem::transmute::<*const u8, Entry>(image.address(call.entry));
            self.stack.call(entry, slots.as_mut_ptr(), image.address(call.code));
        });
        match caught.get() {
            None => Ok(()),
            Some((Trap::Host, _)) => Err(host::take_failure()),
            Some((trap, frame)) => Err(Trapped { trap, backtrace: self.backtrace(frame, images) }.into()),
        }
    }

    /// The trap that `fault` stands for, if it is one. This runs in a signal handler.
    fn classify(&self, fault: Fault, images: &[&Loaded]) -> Option<Trap> {
        let code = image_at(fault.frame.pc, images)?.code_map().code;
        let in_memory = |address| any_memory_covers(address, images);
        fault.trap(code, self.stack.guard(), in_memory)
    }

    fn backtrace(&self, mut frame: Frame, images: &[&Loaded]) -> Vec<String> {
        let mut lines = vec![];
        let mut stopped = Stopped::At;
        while lines.len() < MAX_BACKTRACE
            && let Some(image) = image_at(frame.pc, images)
        {
            lines.extend(image.describe_frame(frame.pc, stopped));
            // SAFETY: all of the stack above its guard is readable.
            let Some(caller) = (unsafe { image.code_map().caller(frame, self.stack.usable()) }) else {
                break;
            };
            (frame, stopped) = (caller, Stopped::After);
        }
        lines.truncate(MAX_BACKTRACE);
        lines
    }
}

fn image_at<'a>(pc: usize, images: &[&'a Loaded]) -> Option<&'a Loaded> {
    images.iter().copied().find(|image| image.code_map().contains(pc))
}

fn any_memory_covers(address: usize, images: &[&Loaded]) -> bool {
    images.iter().any(|image| image.covers(address))
}
