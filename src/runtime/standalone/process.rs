//! The state that start-up leaves for WASI calls and for signal handlers.

use core::cell::{Cell, RefCell};
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};
use core::time::Duration;

use super::kernel::Timer;
use crate::runtime::manifest::Manifest;
use crate::runtime::stack::Stack;
use crate::runtime::wasi::{Descriptors, Files, Invocation};

pub struct Process {
    pub manifest: &'static Manifest,
    pub invocation: Invocation,
    pub files: Files,
    pub stack: Stack,
    /// Borrowed for the whole of a WASI call, so that a nested call is caught.
    pub descriptors: RefCell<&'static mut Descriptors>,
    pub refusal: Cell<Option<Refusal>>,
    /// When to survey the memories for huge pages. Without a timer, that happens only as they grow.
    pub survey_timer: Option<Timer>,
    pub survey_period: Cell<Duration>,
}

/// A trap that an import has raised.
#[derive(Clone, Copy)]
pub struct Refusal {
    pub function: &'static str,
    pub reason: &'static str,
}

static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

impl Process {
    /// Makes this the current process.
    ///
    /// # Safety
    /// It must stay where it is until the process exits. It is not `Sync`, so no second thread may start.
    pub unsafe fn install(&self) {
        CURRENT.store(ptr::from_ref(self).cast_mut(), Ordering::Release);
    }

    pub fn current() -> &'static Process {
        // SAFETY: `install` was promised that the process lives to the end, on its only thread.
        unsafe { CURRENT.load(Ordering::Acquire).as_ref() }.expect("start-up has installed the process")
    }
}
