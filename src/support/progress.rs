//! How far the work has got. Stages report it here, and another thread may show it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<State>);

#[derive(Debug, Default)]
struct State {
    stage: Mutex<Stage>,
    steps_done: AtomicUsize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Stage {
    pub activity: &'static str,
    pub steps: usize,
}

impl Progress {
    pub fn begin(&self, activity: &'static str, steps: usize) {
        *self.0.stage.lock().expect("no holder panics") = Stage { activity, steps };
        self.0.steps_done.store(0, Ordering::Relaxed);
    }

    pub fn step(&self) {
        self.0.steps_done.fetch_add(1, Ordering::Relaxed);
    }

    /// The present stage, and how many of its steps are done.
    pub fn read(&self) -> (Stage, usize) {
        (*self.0.stage.lock().expect("no holder panics"), self.0.steps_done.load(Ordering::Relaxed))
    }
}
