//! The state that start-up leaves for WASI calls and for the signal handler.

use core::cell::Cell;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};

use super::super::manifest::Manifest;
use super::super::stack::Stack;
use super::super::wasi::{Descriptors, Invocation};

pub struct Process {
    pub manifest: &'static Manifest,
    pub invocation: Invocation,
    pub stack: Stack,
    pub descriptors: *mut Descriptors,
    /// The WASI function that raised a trap, and why.
    pub refusal: Cell<Option<(&'static str, &'static str)>>,
}

static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

impl Process {
    /// Makes this the current process.
    ///
    /// # Safety
    /// It must stay where it is until the process exits.
    pub unsafe fn install(&self) {
        CURRENT.store(ptr::from_ref(self).cast_mut(), Ordering::Release);
    }

    pub fn current() -> &'static Process {
        // SAFETY: an installed process lives to the end, and there is one thread.
        unsafe { CURRENT.load(Ordering::Acquire).as_ref() }.expect("start-up has installed the process")
    }
}
