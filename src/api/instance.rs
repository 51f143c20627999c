//! Running a module in this process.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::{error, fmt};

use anyhow::bail;

use super::trap::HostError;
use super::value::{self, Value, ValueType};
use super::{Error, binary};
use crate::codegen::Addressing;
use crate::debug::Source;
use crate::decode;
use crate::ir::{Import, Signature, World};
use crate::load::instance::{self, Extern, InstanceId, Store, Unlinkable};
use crate::settings::{OptLevel, Settings};

type Outcome = Result<Vec<Value>, Box<dyn error::Error + Send + Sync>>;
type Body = dyn Fn(&mut Caller, &[Value]) -> Outcome;

/// Makes [`Instance`]s of modules, and gives them host functions to import.
///
/// ```
/// use wasmelt::{Linker, Value, ValueType};
///
/// let module = r#"
///     (import "host" "fill" (func $fill (param i32)))
///     (memory (export "memory") 1)
///     (func (export "first") (result i32) (call $fill (i32.const 4)) (i32.load8_u (i32.const 0)))"#;
///
/// let mut linker = Linker::new();
/// linker.function("host", "fill", &[ValueType::I32], &[], |caller, args| {
///     let [Value::I32(len)] = *args else { unreachable!("the type was declared") };
///     let memory = caller.memory_mut("memory").ok_or("there is no memory")?;
///     memory.get_mut(..len as usize).ok_or("that is too long")?.fill(7);
///     Ok(vec![])
/// });
/// let mut instance = linker.instantiate(module)?;
/// assert_eq!(instance.call("first", &[])?, [Value::I32(7)]);
/// assert_eq!(instance.memory("memory").unwrap()[..5], [7, 7, 7, 7, 0]);
/// # Ok::<(), wasmelt::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Linker {
    settings: Settings,
    /// By module and name.
    functions: BTreeMap<(String, String), HostFunction>,
}

#[derive(Clone)]
struct HostFunction {
    signature: Signature,
    body: Rc<Body>,
}

impl Linker {
    /// A linker that optimizes fully and has nothing to import.
    pub fn new() -> Linker {
        Linker::default()
    }

    /// Sets how hard to optimize.
    pub fn level(&mut self, level: OptLevel) -> &mut Linker {
        self.settings.level = level;
        self
    }

    /// Defines the import `module`.`name`, in place of any earlier definition.
    ///
    /// `body` gets arguments of the types in `params`, and must return values of the types in `results`. If
    /// it fails, so does the call that led to it, with that [`Error::host_error`]. If it panics, the panic
    /// goes on from that call. The module can catch neither.
    ///
    /// It runs on the instance's stack. That has 8 MiB, of which the module leaves it at least 64 KiB.
    pub fn function(
        &mut self,
        module: impl Into<String>,
        name: impl Into<String>,
        params: &[ValueType],
        results: &[ValueType],
        body: impl Fn(&mut Caller, &[Value]) -> Outcome + 'static,
    ) -> &mut Linker {
        let signature = Signature { params: value::to_types(params), results: value::to_types(results) };
        self.functions.insert((module.into(), name.into()), HostFunction { signature, body: Rc::new(body) });
        self
    }

    /// Compiles a module in the binary or the text format, loads it, and runs its start function.
    ///
    /// # Errors
    /// Fails if the module is invalid, unsupported or too large, if an import is missing or has another type,
    /// if the processor lacks x86-64-v3, or if the module traps as it starts.
    pub fn instantiate(&self, module: impl AsRef<[u8]>) -> Result<Instance, Error> {
        self.try_instantiate(module.as_ref()).map_err(Error::new)
    }

    fn try_instantiate(&self, module: &[u8]) -> anyhow::Result<Instance> {
        let binary = binary(module)?;
        let program = decode::program(&binary, World::Open, &self.settings)?;
        let mut store = Store::new(self.settings.clone())?;
        let mut imports = vec![];
        for import in &program.module.imports {
            imports.push(self.resolve(import, &mut store)?);
        }
        let id = store.instantiate(program, &Source::read(&binary), &imports, Addressing::Fixed)?;
        Ok(Instance { store, id })
    }

    fn resolve(&self, import: &Import, store: &mut Store) -> Result<Extern, Unlinkable> {
        let found = self.functions.get(&(import.module.clone(), import.name.clone()));
        let HostFunction { signature, body } = found.cloned().ok_or_else(|| Unlinkable::unknown(import))?;
        Ok(store.host_function(signature, move |caller, args| {
            let results = body(&mut Caller(caller), &value::from_store(args)?)
                .map_err(|error| HostError { error, backtrace: vec![] })?;
            Ok(value::to_store(&results))
        }))
    }
}

impl fmt::Debug for Linker {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Linker").field("functions", &self.functions.keys()).finish_non_exhaustive()
    }
}

/// A module that is ready to be called. It stays on the thread that made it.
///
/// Traps are caught as signals, so the first instance installs handlers in the process. They pass on each
/// signal that is not theirs to the handler that was there before. Each memory reserves 8 GiB or more of
/// address space, of which only what is used costs anything. Nothing limits how long a call runs.
///
/// ```
/// use wasmelt::{Linker, Trap, Value::I32};
///
/// let module = r#"(func (export "div") (param i32 i32) (result i32) local.get 0 local.get 1 i32.div_s)"#;
/// let mut instance = Linker::new().instantiate(module)?;
/// assert_eq!(instance.call("div", &[I32(1), I32(0)]).unwrap_err().trap(), Some(Trap::DivideByZero));
/// assert_eq!(instance.call("div", &[I32(84), I32(2)])?, [I32(42)]);
/// # Ok::<(), wasmelt::Error>(())
/// ```
pub struct Instance {
    /// It holds no other instance, so this one is the caller of each of its host functions.
    store: Store,
    id: InstanceId,
}

impl Instance {
    /// Calls an exported function, and returns its results.
    ///
    /// # Errors
    /// Fails if there is no such function, if `args` do not suit it, if it traps, if a host function fails,
    /// or if it returns a reference. The instance stays usable, and keeps what the call had written.
    pub fn call(&mut self, export: &str, args: &[Value]) -> Result<Vec<Value>, Error> {
        self.try_call(export, args).map_err(Error::new)
    }

    fn try_call(&mut self, export: &str, args: &[Value]) -> anyhow::Result<Vec<Value>> {
        let Some(func) = self.store.export(self.id, export) else {
            bail!("there is no export `{}`", export.escape_debug());
        };
        value::from_store(&self.store.call(func, &value::to_store(args))?)
    }

    /// The contents of the memory that is exported under this name, if one is.
    pub fn memory(&self, export: &str) -> Option<&[u8]> {
        self.store.memory(self.id, export)
    }

    /// Like [`memory`](Self::memory), but for writing too.
    pub fn memory_mut(&mut self, export: &str) -> Option<&mut [u8]> {
        self.store.memory_mut(self.id, export)
    }
}

impl fmt::Debug for Instance {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Instance").finish_non_exhaustive()
    }
}

/// The instance that called a host function.
///
/// If the host itself made the call, through an export that merely repeats an import, it has no memories.
pub struct Caller<'a>(instance::Caller<'a>);

impl Caller<'_> {
    /// The contents of the memory that it exports under this name, if it does.
    pub fn memory(&self, export: &str) -> Option<&[u8]> {
        self.0.memory(export)
    }

    /// Like [`memory`](Self::memory), but for writing too.
    pub fn memory_mut(&mut self, export: &str) -> Option<&mut [u8]> {
        self.0.memory_mut(export)
    }
}

impl fmt::Debug for Caller<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Caller").finish_non_exhaustive()
    }
}
