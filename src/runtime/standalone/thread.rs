//! The state that each thread has for WASI calls and for signal handlers.

use core::cell::Cell;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};
use core::time::Duration;

use super::kernel::{self, Timer};
use super::storage::Storage;
use crate::runtime::abi::ThreadHeader;
use crate::runtime::arch::x64;
use crate::runtime::execution::Surroundings;
use crate::runtime::gc;
use crate::runtime::huge_pages;
use crate::runtime::lock::HAS_THREADS;
use crate::runtime::manifest::Manifest;
use crate::runtime::unwind::LoadedImage;

pub struct Thread {
    pub storage: Storage,
    images: [LoadedImage<'static>; 1],
    heap: gc::Config<'static>,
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

/// The thread of a program that has no other.
static ONLY: AtomicPtr<Thread> = AtomicPtr::new(ptr::null_mut());

impl Thread {
    pub fn new(manifest: &'static Manifest, storage: Storage, survey_timer: Option<Timer>) -> Thread {
        Thread {
            images: [storage.loaded_image(manifest)],
            heap: manifest.heap.config(),
            storage,
            refusal: Cell::new(None),
            survey_timer,
            survey_period: Cell::new(huge_pages::SHORTEST_PERIOD),
        }
    }

    /// Makes this the present thread, ready to run generated code.
    ///
    /// # Safety
    /// It must stay where it is for as long as the thread runs generated code or can get a signal, and no other
    /// thread may use its storage.
    pub unsafe fn install(&self) {
        let storage = &self.storage;
        // SAFETY: the storage is this thread's alone, and no generated code is running on it yet.
        unsafe {
            if HAS_THREADS {
                (*storage.header).context = ptr::from_ref(self).cast();
            } else {
                ONLY.store(ptr::from_ref(self).cast_mut(), Ordering::Release);
            }
            kernel::use_signal_stack(storage.signal_stack);
            (*storage.execution).prepare(Surroundings {
                images: &self.images,
                stack: storage.stack.usable(),
                heap: self.heap,
                supertypes: &[],
            });
        }
    }

    /// Only a call from generated code or a signal handler may ask, and may not keep the answer.
    pub fn current() -> &'static Thread {
        // SAFETY: each thread has its data and is installed before it runs generated code or takes a signal,
        // and stays in place for as long as it may do either.
        unsafe {
            if HAS_THREADS {
                &*(*x64::thread::data().cast::<ThreadHeader>()).context.cast()
            } else {
                &*ONLY.load(Ordering::Acquire)
            }
        }
    }
}
