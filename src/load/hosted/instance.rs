//! A hosted instance that Rust owns, and the errors in which its calls end.

use std::fmt;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

use anyhow::{Error, Result};

use super::loaded::Loaded;
use crate::load::instance::{Trapped, innermost_frames};
use crate::runtime::hosted::{Instance, Limits, Stop};

pub struct Owned {
    instance: NonNull<Instance>,
    module: Arc<Loaded>,
}

impl Owned {
    /// An instance that has no import bound, and has run no code.
    pub fn new(module: Arc<Loaded>, limits: Limits) -> Result<Owned> {
        let spare = module.spare().take();
        // SAFETY: loading has prepared the process, the spare is this module's, and the module is kept until the
        // instance has gone.
        let instance = unsafe { Instance::create(module.blueprint()?, limits, spare)? };
        Ok(Owned { instance, module })
    }

    pub fn module(&self) -> &Loaded {
        &self.module
    }
}

impl Deref for Owned {
    type Target = Instance;

    #[inline]
    fn deref(&self) -> &Instance {
        // SAFETY: it lives until this is dropped.
        unsafe { self.instance.as_ref() }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if self.module.spare().is_some() {
            // SAFETY: a call would hold a borrow.
            return unsafe { Instance::destroy(self.instance) };
        }
        // SAFETY: likewise.
        let space = unsafe { Instance::retire(self.instance) };
        *self.module.spare() = space;
    }
}

/// A call that ended in any other way than by a trap of its code.
#[derive(Debug)]
pub struct Halted {
    pub stop: Stop,
    pub backtrace: Vec<String>,
}

impl fmt::Display for Halted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.stop, innermost_frames(&self.backtrace))
    }
}

impl std::error::Error for Halted {}

/// The error for the call of `instance` that has just stopped. It is a [`Trapped`] or a [`Halted`].
pub fn failure(instance: &Instance, stop: Stop) -> Error {
    let backtrace = instance.backtrace().map(|line| line.to_string()).collect();
    match stop {
        Stop::Trap(trap) => Trapped { trap, backtrace }.into(),
        _ => Halted { stop, backtrace }.into(),
    }
}
