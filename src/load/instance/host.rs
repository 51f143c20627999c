//! Functions of the host, as generated code calls them.
//!
//! Neither an error nor a panic can travel through generated frames. It is set aside, the call traps with
//! `Trap::Host`, and [`take_failure`] picks it up on the other side.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::{ptr, slice};

use anyhow::{Context, Error, Result};

use super::Id;
use super::exports::Instance;
use super::value::{self, Value};
use crate::ir::{Signature, Types};
use crate::runtime::abi::{HostFunc, Slot};

type Body = Box<dyn Fn(Caller, &[Value]) -> Result<Vec<Value>>>;

enum Failure {
    Error(Error),
    Panic(Box<dyn Any + Send>),
}

thread_local! {
    static FAILURE: Cell<Option<Failure>> = const { Cell::new(None) };
    /// The instance that the innermost call from the host went into, or null.
    static ENTERED: Cell<*const Instance> = const { Cell::new(ptr::null()) };
}

/// What a host function sees of the instance that the host called, which is suspended while it runs.
#[derive(Default)]
pub struct Caller<'a>(Option<&'a Instance>);

impl Caller<'_> {
    pub fn memory(&self, name: &str) -> Option<&[u8]> {
        let bytes = self.0?.memory(name)?;
        // SAFETY: no code of the store runs before the host function returns, and no other `Caller` of this
        // instance exists.
        Some(unsafe { &*bytes })
    }

    pub fn memory_mut(&mut self, name: &str) -> Option<&mut [u8]> {
        let bytes = self.0?.memory(name)?;
        // SAFETY: as in `memory`, and this `Caller` is borrowed for as long as the bytes are.
        Some(unsafe { &mut *bytes })
    }
}

/// Makes `instance` the [`Caller`] of the host functions that `call` leads to.
pub fn entering<T>(instance: &Instance, call: impl FnOnce() -> T) -> T {
    struct Restore(*const Instance);
    impl Drop for Restore {
        fn drop(&mut self) {
            ENTERED.set(self.0);
        }
    }
    let _outer = Restore(ENTERED.replace(instance));
    call()
}

/// It starts with its record, so a pointer to one is a pointer to the other.
#[repr(C)]
pub struct Host {
    record: HostFunc,
    store: Id,
    pub signature: Signature,
    body: Body,
}

impl Host {
    /// Boxed, because generated code holds its address.
    pub fn new(store: Id, signature: Signature, body: Body) -> Box<Host> {
        Box::new(Host { record: HostFunc { call: enter, context: 0 }, store, signature, body })
    }

    pub fn record(&self) -> *const u8 {
        ptr::from_ref(self).cast()
    }

    pub fn call(&self, caller: Caller, args: &[Value]) -> Result<Vec<Value>> {
        // A host's signature names no type of a module.
        let types = Types::default();
        value::check(args, &self.signature.params, self.store, &types).context("wrong arguments")?;
        let results = (self.body)(caller, args)?;
        value::check(&results, &self.signature.results, self.store, &types)
            .context("wrong results from a host function")?;
        Ok(results)
    }

    /// Takes the arguments from `slots`, and leaves the results there.
    ///
    /// # Safety
    /// A running instance must have put its arguments in the slots.
    unsafe fn call_in_place(&self, slots: &mut [Slot]) -> Result<()> {
        // SAFETY: the caller vouches for the slots.
        let args = unsafe { value::from_slots(&self.signature.params, slots, self.store) };
        // SAFETY: generated code runs only within `entering`, which borrows the instance.
        let caller = Caller(unsafe { ENTERED.get().as_ref() });
        for (slot, result) in slots.iter_mut().zip(self.call(caller, &args)?) {
            *slot = result.to_slot();
        }
        Ok(())
    }
}

/// # Safety
/// Only generated code may call it, as the `call` of a [`Host`]'s record.
unsafe extern "C" fn enter(record: *const HostFunc, values: *mut Slot) -> bool {
    // SAFETY: the record is the start of a live `Host`, and has a slot for each argument and result.
    let (host, slots) = unsafe {
        let host = &*record.cast::<Host>();
        let Signature { params, results } = &host.signature;
        (host, slice::from_raw_parts_mut(values, params.len().max(results.len())))
    };
    // SAFETY: generated code has filled in the arguments.
    let failure = match panic::catch_unwind(AssertUnwindSafe(|| unsafe { host.call_in_place(slots) })) {
        Ok(Ok(())) => return true,
        Ok(Err(error)) => Failure::Error(error),
        Err(payload) => Failure::Panic(payload),
    };
    FAILURE.set(Some(failure));
    false
}

/// The error of the host function that has just failed. If it panicked, the panic resumes.
pub fn take_failure() -> Error {
    match FAILURE.take().expect("only a host function that failed raises its trap") {
        Failure::Error(error) => error,
        Failure::Panic(payload) => panic::resume_unwind(payload),
    }
}
