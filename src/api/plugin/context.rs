//! A plug-in as it is used, from outside or from one of its host functions, and the calls in both directions.
//!
//! Neither an error nor a panic can travel through generated frames. It is set aside, the call traps, and the
//! context that made the call picks it up.

use std::any::Any;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::{error, fmt, ptr};

use anyhow::{anyhow, ensure};

use super::host::HostResult;
use super::module::Module;
use super::typed::{Function, MAX_VALUES, Values};
use crate::api::Error;
use crate::api::trap::HostError;
use crate::api::value::{self, Value};
use crate::ir::Type;
use crate::load::hosted::{self, ItemType};
use crate::runtime::abi::{Slot, Trap};
use crate::runtime::hosted::{EntryPoint, Instance, Stop};

/// The part of a plug-in that is Rust's. During a call, the instance's `host` points at it.
pub struct Shell<T> {
    pub state: T,
    pub module: Module,
    failure: Option<Failure>,
}

enum Failure {
    Error(Box<dyn error::Error + Send + Sync>),
    Panic(Box<dyn Any + Send>),
}

impl<T> Shell<T> {
    pub fn new(module: Module, state: T) -> Shell<T> {
        Shell { state, module, failure: None }
    }

    /// The bytes of the memory that `instance`, which is this shell's, exports under this name.
    pub fn memory(&self, instance: &Instance, name: &str) -> Option<*mut [u8]> {
        let export = self.module.export(name)?;
        // SAFETY: the record is a memory's, in each instance of the module.
        if export.ty == ItemType::Memory { Some(unsafe { instance.memory(export.record) }) } else { None }
    }

    pub fn global(&self, instance: &Instance, name: &str) -> Option<Value> {
        let export = self.module.export(name)?;
        let ItemType::Global(ty) = export.ty else { return None };
        // SAFETY: the record is that of a global of this type, in each instance of the module.
        if ty.is_reference() {
            None
        } else {
            Some(unsafe { value::read(ty, instance.record(export.record)) })
        }
    }
}

/// The plug-in that has called a host function. Its methods are those of [`Plugin`](crate::Plugin).
pub struct Context<'a, T> {
    instance: &'a Instance,
    shell: &'a mut Shell<T>,
    /// No context can take the place of one that lasts longer.
    invariant: PhantomData<&'a mut &'a ()>,
}

impl<'a, T> Context<'a, T> {
    /// # Safety
    /// The two must be of one plug-in, whose imports are bound to functions for `T`.
    #[inline]
    pub(super) unsafe fn new(instance: &'a Instance, shell: &'a mut Shell<T>) -> Self {
        Context { instance, shell, invariant: PhantomData }
    }

    /// Runs the body of a host function, and returns whether it succeeded.
    ///
    /// # Safety
    /// The code of a plug-in with state `T` must have called the present function.
    #[inline]
    pub(super) unsafe fn serve(body: impl FnOnce(&mut Context<T>) -> HostResult<()>) -> bool {
        // SAFETY: the call that led here has lent its shell, and uses it again only once it has returned. No panic
        // gets out.
        unsafe {
            let instance = Instance::current();
            instance.in_host(|| {
                let shell = instance.host.get().cast::<Shell<T>>();
                let run = AssertUnwindSafe(|| body(&mut Context::new(instance, &mut *shell)));
                (*shell).failure = Some(match panic::catch_unwind(run) {
                    Ok(Ok(())) => return true,
                    Ok(Err(error)) => Failure::Error(error),
                    Err(payload) => Failure::Panic(payload),
                });
                false
            })
        }
    }

    /// The plug-in's own state.
    pub fn state(&self) -> &T {
        &self.shell.state
    }

    /// Like [`state`](Self::state), but for writing too.
    pub fn state_mut(&mut self) -> &mut T {
        &mut self.shell.state
    }

    /// The module that it is an instance of.
    pub fn module(&self) -> &Module {
        &self.shell.module
    }

    /// The contents of the memory that it exports under this name, if it does.
    pub fn memory(&self, export: &str) -> Option<&[u8]> {
        // SAFETY: no code runs, and nothing writes the memory, while this is borrowed.
        self.shell.memory(self.instance, export).map(|bytes| unsafe { &*bytes })
    }

    /// Like [`memory`](Self::memory), but for writing too.
    pub fn memory_mut(&mut self, export: &str) -> Option<&mut [u8]> {
        Some(self.memory_and_state(export)?.0)
    }

    /// Both [`memory_mut`](Self::memory_mut) and [`state_mut`](Self::state_mut), to copy between the two.
    pub fn memory_and_state(&mut self, export: &str) -> Option<(&mut [u8], &mut T)> {
        let bytes = self.shell.memory(self.instance, export)?;
        // SAFETY: every other way to the memory borrows this context too, or the call that it is in.
        Some((unsafe { &mut *bytes }, &mut self.shell.state))
    }

    /// The value of the global that it exports under this name, if it does and that is no reference.
    pub fn global(&self, export: &str) -> Option<Value> {
        self.shell.global(self.instance, export)
    }

    /// Calls back into the plug-in.
    ///
    /// # Errors
    /// As for [`Plugin::call`](crate::Plugin::call). A trap ends only this inner call, unless the host function
    /// returns the error.
    pub fn call(&mut self, export: &str, args: &[Value]) -> Result<Vec<Value>, Error> {
        let module = self.shell.module.clone();
        let (signature, target) = module.exported_function(export).map_err(Error::new)?;
        let check = || {
            ensure!(
                !signature.types().any(Type::is_reference),
                "a reference cannot pass to or from the host"
            );
            value::check(args, &signature.params).map_err(|error| error.context("wrong arguments"))
        };
        check().map_err(Error::new)?;
        let mut slots: Vec<Slot> = args.iter().map(value::to_slot).collect();
        slots.resize(args.len().max(signature.results.len()), 0);
        // SAFETY: the slots suit the function, which leaves its results in them.
        unsafe {
            self.run(target, slots.as_mut_ptr())?;
            Ok(value::read_all(&signature.results, slots.as_ptr()))
        }
    }

    /// Like [`call`](Self::call), for a function whose type has been checked.
    ///
    /// # Errors
    /// As for [`Plugin::call_typed`](crate::Plugin::call_typed).
    #[inline]
    pub fn call_typed<Params: Values, Results: Values>(
        &mut self,
        function: &Function<Params, Results>,
        params: Params,
    ) -> Result<Results, Error> {
        if !Arc::ptr_eq(&function.module.0, &self.shell.module.0) {
            return Err(Error::new(anyhow!("the function is of another module")));
        }
        let mut slots = MaybeUninit::<[Slot; MAX_VALUES]>::uninit();
        let slots = slots.as_mut_ptr().cast();
        // SAFETY: the function is this module's and has these types, for which there are enough slots.
        unsafe {
            params.write(slots);
            self.run(function.target, slots)?;
            Ok(Results::read(slots))
        }
    }

    /// # Safety
    /// `target` must be of this plug-in's module, and `slots` must suit it.
    #[inline]
    pub(super) unsafe fn run(&mut self, target: EntryPoint, slots: *mut Slot) -> Result<(), Error> {
        let outer = self.instance.host.replace(ptr::from_mut(self.shell).cast());
        // SAFETY: a view of a memory would borrow this context, and the caller vouches for the rest.
        let outcome = unsafe { self.instance.call(target, slots) };
        self.instance.host.set(outer);
        outcome.map_err(|stop| self.error(stop))
    }

    /// The error for the call that has just stopped. If a host function panicked, the panic resumes.
    #[cold]
    fn error(&mut self, stop: Stop) -> Error {
        match (self.shell.failure.take(), stop) {
            (Some(Failure::Panic(payload)), _) => panic::resume_unwind(payload),
            (Some(Failure::Error(error)), Stop::Trap(Trap::Host)) => match error.downcast::<Error>() {
                // That of an inner call stays what it is.
                Ok(inner) => *inner,
                Err(error) => {
                    let backtrace = self.instance.backtrace().map(|line| line.to_string()).collect();
                    Error::new(HostError { error, backtrace }.into())
                }
            },
            _ => Error::new(hosted::failure(self.instance, stop)),
        }
    }
}

impl<T> fmt::Debug for Context<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Context").finish_non_exhaustive()
    }
}
