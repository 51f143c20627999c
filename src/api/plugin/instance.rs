//! A plug-in, and all that it keeps alive.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};
use std::{fmt, ptr};

use super::context::{Context, Shell};
use super::host::Definitions;
use super::interrupt::{Interrupt, Subscription};
use super::module::Module;
use super::typed::{Function, Values};
use super::wasi::{Granted, Wasi};
use crate::api::{Error, Value};
use crate::load::hosted::Owned;

/// An instance, between what points at it and what it points at. The fields are dropped in this order.
pub struct Resources {
    own_interrupt: OnceLock<Subscription>,
    hosts_interrupt: Option<Subscription>,
    pub instance: Owned,
    wasi: Option<Granted>,
    _definitions: Arc<Definitions>,
}

impl Resources {
    pub fn new(instance: Owned, definitions: Arc<Definitions>) -> Resources {
        Resources {
            own_interrupt: OnceLock::new(),
            hosts_interrupt: None,
            instance,
            wasi: None,
            _definitions: definitions,
        }
    }

    /// This comes once, before any call.
    pub fn grant(&mut self, wasi: Arc<Wasi>) -> anyhow::Result<()> {
        // SAFETY: what is granted stays here until the instance has gone.
        unsafe { self.wasi.insert(Granted::new(wasi)).give_to(&self.instance) }
    }

    pub fn obey(&mut self, interrupt: Interrupt) {
        // SAFETY: the subscription is dropped before the instance.
        self.hosts_interrupt = Some(unsafe { Subscription::new(interrupt, &self.instance) });
    }
}

/// An instance of a [`Module`], with a state of type `T` for its host functions. It can move between threads.
///
/// [`Host::instantiate`](crate::Host::instantiate) makes one. It has its own memories, globals, tables, heap, stack and
/// descriptors, and gives them all back when it is dropped.
pub struct Plugin<T> {
    resources: Resources,
    shell: Shell<T>,
    /// Its host functions both read and write a `T`.
    invariant: PhantomData<fn(T) -> T>,
}

// SAFETY: nothing in an instance belongs to a thread between calls, and its host functions are `Send` and `Sync`.
unsafe impl<T: Send> Send for Plugin<T> {}
// SAFETY: a shared borrow runs no code, and only reads the state and the records.
unsafe impl<T: Sync> Sync for Plugin<T> {}

impl<T> Plugin<T> {
    /// # Safety
    /// The instance must be of the shell's module, with each import bound to WASI or to a function for `T`.
    pub(super) unsafe fn start(resources: Resources, shell: Shell<T>) -> Result<Plugin<T>, Error> {
        let mut plugin = Plugin { resources, shell, invariant: PhantomData };
        let instance = &*plugin.resources.instance;
        for &initializer in instance.initializers() {
            // SAFETY: the caller vouches for the two. An initializer takes and returns nothing.
            unsafe { Context::new(instance, &mut plugin.shell).run(initializer, ptr::dangling_mut())? };
        }
        Ok(plugin)
    }

    #[inline]
    fn context(&mut self) -> Context<'_, T> {
        // SAFETY: `start` was promised it.
        unsafe { Context::new(&self.resources.instance, &mut self.shell) }
    }

    /// Calls an exported function, and returns its results.
    ///
    /// # Errors
    /// Fails if there is no such function, if `args` do not suit it, if its type has a reference, if it traps or exits,
    /// if a host function fails, or if the plug-in has been interrupted. After any but the last it stays usable, and
    /// keeps what the call had written.
    pub fn call(&mut self, export: &str, args: &[Value]) -> Result<Vec<Value>, Error> {
        self.context().call(export, args)
    }

    /// Like [`call`](Self::call), but with no search, check or allocation.
    ///
    /// # Errors
    /// As for `call`, and if the function is of another module.
    #[inline]
    pub fn call_typed<Params: Values, Results: Values>(
        &mut self,
        function: &Function<Params, Results>,
        params: Params,
    ) -> Result<Results, Error> {
        self.context().call_typed(function, params)
    }

    /// A handle by which another thread can stop this plug-in, and no other.
    pub fn interrupt_handle(&self) -> Interrupt {
        let Resources { own_interrupt, instance, .. } = &self.resources;
        // SAFETY: the subscription is dropped before the instance.
        own_interrupt.get_or_init(|| unsafe { Subscription::new(Interrupt::new(), instance) }).handle()
    }

    /// Its own state.
    pub fn state(&self) -> &T {
        &self.shell.state
    }

    /// Like [`state`](Self::state), but for writing too.
    pub fn state_mut(&mut self) -> &mut T {
        &mut self.shell.state
    }

    /// Ends the plug-in, and returns its state.
    pub fn into_state(self) -> T {
        self.shell.state
    }

    /// The module that it is an instance of.
    pub fn module(&self) -> &Module {
        &self.shell.module
    }

    /// The contents of the memory that it exports under this name, if it does.
    pub fn memory(&self, export: &str) -> Option<&[u8]> {
        // SAFETY: no code runs, and nothing writes the memory, while this is borrowed.
        self.shell.memory(&self.resources.instance, export).map(|bytes| unsafe { &*bytes })
    }

    /// Like [`memory`](Self::memory), but for writing too.
    pub fn memory_mut(&mut self, export: &str) -> Option<&mut [u8]> {
        // SAFETY: every other way to the memory borrows this too.
        self.shell.memory(&self.resources.instance, export).map(|bytes| unsafe { &mut *bytes })
    }

    /// The value of the global that it exports under this name, if it does and that is no reference.
    pub fn global(&self, export: &str) -> Option<Value> {
        self.shell.global(&self.resources.instance, export)
    }
}

impl<T> fmt::Debug for Plugin<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Plugin").finish_non_exhaustive()
    }
}
