//! The state that start-up leaves for WASI calls and for signal handlers, and that all threads share.

use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};

use crate::runtime::manifest::Manifest;
use crate::runtime::wasi::{DescriptorTable, Files, Invocation};

pub struct Process {
    pub manifest: &'static Manifest,
    pub invocation: Invocation,
    pub files: Files,
    pub descriptors: &'static DescriptorTable,
}

static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

impl Process {
    /// Makes this the current process. The bound has Rust check that whatever can change in it is locked.
    ///
    /// # Safety
    /// It must stay where it is until the process exits.
    pub unsafe fn install(&self)
    where
        Self: Sync,
    {
        CURRENT.store(ptr::from_ref(self).cast_mut(), Ordering::Release);
    }

    pub fn current() -> &'static Process {
        // SAFETY: `install` was promised that the process lives to the end.
        unsafe { CURRENT.load(Ordering::Acquire).as_ref() }.expect("start-up has installed the process")
    }
}
