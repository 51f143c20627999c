//! What a host gives its plug-ins, and making one.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;
use std::{error, fmt, ptr};

use anyhow::{bail, ensure};

use super::context::{Context, Shell};
use super::instance::{Plugin, Resources};
use super::interrupt::Interrupt;
use super::module::Module;
use super::typed::{self, Values};
use super::wasi::Wasi;
use crate::api::Error;
use crate::api::value::{self, Value, ValueType};
use crate::driver::native::{DEFAULT_STACK_SIZE, check_stack_size};
use crate::ir::{Signature, Type};
use crate::load::hosted::{ItemType, Owned};
use crate::runtime::abi::{Binding, HostFunc, Slot};
use crate::runtime::hosted::Limits;

/// What a host function returns. An error ends the call that led to it.
pub type HostResult<T> = Result<T, Box<dyn error::Error + Send + Sync>>;

/// By module, and then by name.
pub type Definitions = BTreeMap<String, BTreeMap<String, Definition>>;

#[derive(Clone)]
pub struct Definition {
    signature: Signature,
    /// It finds the address of `body` in its record.
    call: unsafe extern "C" fn(*const HostFunc, *mut Slot) -> bool,
    body: Arc<dyn Send + Sync>,
}

/// Makes [`Plugin`]s, and says what they get: host functions, WASI and limits. Each has a state of type `T`.
///
/// A clone is cheap, so plug-ins can share the functions and differ in the rest.
///
/// ```
/// use wasmelt::{Host, Module};
///
/// let module = Module::new(r#"
///     (import "host" "say" (func $say (param i32 i32)))
///     (memory (export "memory") 1)
///     (data (i32.const 8) "hello")
///     (func (export "greet") (call $say (i32.const 8) (i32.const 5)))"#)?;
///
/// let mut host = Host::<Vec<u8>>::new();
/// host.max_memory(1 << 20).function("host", "say", |plugin, (start, len): (u32, u32)| {
///     let (memory, said) = plugin.memory_and_state("memory").ok_or("there is no memory")?;
///     said.extend(memory.get(start as usize..start as usize + len as usize).ok_or("out of bounds")?);
///     Ok(())
/// });
/// let mut plugin = host.instantiate(&module, vec![])?;
/// plugin.call("greet", &[])?;
/// assert_eq!(plugin.state(), b"hello");
/// # Ok::<(), wasmelt::Error>(())
/// ```
pub struct Host<T> {
    definitions: Arc<Definitions>,
    wasi: Arc<Wasi>,
    limits: Limits,
    interrupt: Option<Interrupt>,
    /// The functions both read and write a `T`, but it holds none.
    state: PhantomData<fn(T) -> T>,
}

impl<T> Host<T> {
    /// A host with no functions, no grants, and no limit on memory.
    pub fn new() -> Host<T> {
        Host {
            definitions: Arc::default(),
            wasi: Arc::default(),
            limits: Limits { max_memory: Limits::NO_MAXIMUM, stack_size: DEFAULT_STACK_SIZE },
            interrupt: None,
            state: PhantomData,
        }
    }

    /// Defines the import `module`.`name`, in place of any earlier definition or of WASI's. Its type is that of
    /// `Params` and `Results`.
    ///
    /// If `body` fails, so does the call that led to it, with that [`Error::host_error`]. If it panics, the panic goes
    /// on from that call. The module can catch neither. It runs on the plug-in's stack, with at least 1 MiB left.
    pub fn function<Params: Values, Results: Values>(
        &mut self,
        module: impl Into<String>,
        name: impl Into<String>,
        body: impl Fn(&mut Context<T>, Params) -> HostResult<Results> + Send + Sync + 'static,
    ) -> &mut Host<T> {
        let signature = typed::signature::<Params, Results>();
        self.define(module.into(), name.into(), signature, move |context, slots| {
            // SAFETY: the slots suit the signature.
            unsafe { body(context, Params::read(slots))?.write(slots) };
            Ok(())
        })
    }

    /// Like [`function`](Self::function), for a type that is known only at run time. `body` gets arguments of the
    /// types in `params`, and must return values of the types in `results`.
    pub fn dynamic_function(
        &mut self,
        module: impl Into<String>,
        name: impl Into<String>,
        params: &[ValueType],
        results: &[ValueType],
        body: impl Fn(&mut Context<T>, &[Value]) -> HostResult<Vec<Value>> + Send + Sync + 'static,
    ) -> &mut Host<T> {
        let signature = Signature { params: value::to_types(params), results: value::to_types(results) };
        self.define(module.into(), name.into(), signature.clone(), move |context, slots| {
            // SAFETY: the slots suit the signature, and no function with a reference in that is ever bound.
            let results = body(context, &unsafe { value::read_all(&signature.params, slots) })?;
            if let Err(error) = value::check(&results, &signature.results) {
                return Err(Error::new(error.context("wrong results from a host function")).into());
            }
            for (position, result) in results.iter().enumerate() {
                // SAFETY: there is a slot for each result.
                unsafe { slots.add(position).write(value::to_slot(result)) };
            }
            Ok(())
        })
    }

    /// `body` gets a slot for each argument or result of `signature`.
    fn define<Body>(&mut self, module: String, name: String, signature: Signature, body: Body) -> &mut Host<T>
    where
        Body: Fn(&mut Context<T>, *mut Slot) -> HostResult<()> + Send + Sync + 'static,
    {
        let definition = Definition { signature, call: enter::<T, Body>, body: Arc::new(body) };
        Arc::make_mut(&mut self.definitions).entry(module).or_default().insert(name, definition);
        self
    }

    /// Sets what WASI lets a plug-in see. One that imports WASI preview 1 has it in any case, with no grants.
    pub fn wasi(&mut self, wasi: &Wasi) -> &mut Host<T> {
        self.wasi = Arc::new(wasi.clone());
        self
    }

    /// Lets each plug-in's memories, with what its tables grow by, take no more than this many bytes together. Past
    /// that, growth fails. Its garbage-collected heap may take as many again.
    pub fn max_memory(&mut self, bytes: u64) -> &mut Host<T> {
        self.limits.max_memory = bytes;
        self
    }

    /// Sets each plug-in's room for nested calls, from 128 KiB to 4 GiB. The default is 8 MiB.
    pub fn stack_size(&mut self, bytes: u64) -> &mut Host<T> {
        self.limits.stack_size = bytes;
        self
    }

    /// Lets `interrupt` stop every plug-in that is made from now on, even while it starts.
    pub fn interrupted_by(&mut self, interrupt: &Interrupt) -> &mut Host<T> {
        self.interrupt = Some(interrupt.clone());
        self
    }

    /// Makes a plug-in that has this `state`, and runs its start function and then its `_initialize`.
    ///
    /// # Errors
    /// Fails if an import is missing or has another type, if a directory cannot be opened, if the memory starts over
    /// the limit, if an option is out of range, if the system refuses, or if one of those two calls fails.
    pub fn instantiate(&self, module: &Module, state: T) -> Result<Plugin<T>, Error> {
        let resources = self.prepare(module).map_err(Error::new)?;
        // SAFETY: the instance is of this module, and each import is bound to WASI or to a function for `T`.
        unsafe { Plugin::start(resources, Shell::new(module.clone(), state)) }
    }

    fn prepare(&self, module: &Module) -> anyhow::Result<Resources> {
        check_stack_size(self.limits.stack_size)?;
        let instance = Owned::new(module.0.loaded.clone(), self.limits)?;
        let mut resources = Resources::new(instance, self.definitions.clone());
        if self.bind_imports(&resources.instance)? {
            resources.grant(self.wasi.clone())?;
        }
        if let Some(interrupt) = &self.interrupt {
            resources.obey(interrupt.clone());
        }
        Ok(resources)
    }

    /// Returns whether any is WASI's.
    fn bind_imports(&self, instance: &Owned) -> anyhow::Result<bool> {
        let mut uses_wasi = false;
        for (position, import) in instance.module().interface.imports.iter().enumerate() {
            let found = self.definitions.get(&import.module).and_then(|names| names.get(&import.name));
            let Some(Definition { signature, call, body }) = found else {
                // SAFETY: the instance is new.
                ensure!(unsafe { instance.bind_to_wasi(position) }, "unknown import {import}, {}", import.ty);
                uses_wasi = true;
                continue;
            };
            match &import.ty {
                ItemType::Function(wanted) if wanted.types().any(Type::is_reference) => {
                    bail!("the import {import} has type {wanted}, and no reference can pass to the host")
                }
                ItemType::Function(wanted) if wanted == signature => {}
                wanted => {
                    bail!("incompatible import type for {import}: expected {wanted}, found {signature}")
                }
            }
            let func = HostFunc { call: *call, context: Arc::as_ptr(body).cast::<()>().expose_provenance() };
            // SAFETY: the instance is new, and the types agree. The plug-in keeps the definitions.
            unsafe { instance.bind(position, Binding { func, extra: 0 }) };
        }
        Ok(uses_wasi)
    }
}

/// # Safety
/// Only the code of a plug-in with state `T` may call it, through a record that has the address of a `Body`.
unsafe extern "C" fn enter<T, Body>(record: *const HostFunc, slots: *mut Slot) -> bool
where
    Body: Fn(&mut Context<T>, *mut Slot) -> HostResult<()>,
{
    // SAFETY: the caller vouches for both.
    unsafe {
        let body = &*ptr::with_exposed_provenance::<Body>((*record).context);
        Context::serve(|context| body(context, slots))
    }
}

impl<T> Default for Host<T> {
    fn default() -> Host<T> {
        Host::new()
    }
}

impl<T> Clone for Host<T> {
    fn clone(&self) -> Host<T> {
        Host {
            definitions: self.definitions.clone(),
            wasi: self.wasi.clone(),
            limits: self.limits,
            interrupt: self.interrupt.clone(),
            state: PhantomData,
        }
    }
}

impl<T> fmt::Debug for Host<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Host").field("limits", &self.limits).finish_non_exhaustive()
    }
}
