//! wasi-threads for wasmtime, which has shared memories but no `thread-spawn`.
//!
//! Each thread is an instance in a store of its own. wasmtime's WASI belongs to one store, so that holds a
//! *proxy*: a module with the same memory, and a function that makes each call. Threads take turns with it, which
//! is enough where no call blocks for long. A thread cannot be stopped, so once the program has ended, the others
//! run on until their next call.

use std::fmt::Write;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;

use wasmtime::{
    Extern, ExternType, Func, FuncType, Instance, Linker, Module, Result, SharedMemory, Store, Val,
    format_err,
};
use wasmtime_wasi::p1::{self, WasiP1Ctx};

use crate::decode::text;
use crate::runtime::imports::{MEMORY, MODULE, THREAD_SPAWN_NAME, THREAD_START};

/// What the main thread does with its instance.
type Main = fn(&mut Store<()>, Instance) -> Result<()>;

struct Process {
    module: Module,
    /// One for each import of a memory.
    memories: Vec<SharedMemory>,
    /// It is gone once the program has ended.
    proxy: Mutex<Option<(Store<WasiP1Ctx>, Instance)>>,
    last_id: AtomicI32,
    /// The first outcome that is sent ends the program.
    ending: Sender<Result<()>>,
}

/// Whether `module` needs more of its host than WASI.
pub fn are_wanted(module: &Module) -> bool {
    module.imports().any(|import| import.module() != MODULE)
}

/// Runs `main` on an instance, until that returns or any thread traps or exits.
pub fn run(module: &Module, wasi: WasiP1Ctx, main: Main) -> Result<()> {
    let mut memories = vec![];
    for import in module.imports() {
        if let ExternType::Memory(ty) = import.ty() {
            memories.push(SharedMemory::new(module.engine(), ty)?);
        }
    }
    let proxy = Mutex::new(Some(proxy(module, wasi, memories.first())?));
    let (ending, endings) = mpsc::channel();
    let process = Arc::new(Process { module: module.clone(), memories, proxy, last_id: 0.into(), ending });

    let main_process = process.clone();
    thread::Builder::new().spawn(move || {
        let outcome = main_process.instantiate().and_then(|(mut store, instance)| main(&mut store, instance));
        main_process.end(outcome);
    })?;
    endings.recv()?
}

fn proxy(
    module: &Module,
    wasi: WasiP1Ctx,
    memory: Option<&SharedMemory>,
) -> Result<(Store<WasiP1Ctx>, Instance)> {
    let mut linker = Linker::new(module.engine());
    p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
    let mut store = Store::new(module.engine(), wasi);

    let (mut imports, mut wrappers) = (String::new(), String::new());
    if let Some(memory) = memory {
        linker.define(&store, "", MEMORY, memory.clone())?;
        let ty = memory.ty();
        let (min, max) = (ty.minimum(), ty.maximum().unwrap_or_default());
        write!(imports, r#"(memory (export "{MEMORY}") (import "" "{MEMORY}") {min} {max} shared)"#)?;
    }
    for (position, import) in module.imports().enumerate() {
        if let (MODULE, ExternType::Func(ty)) = (import.module(), import.ty()) {
            let (name, signature) = (import.name(), signature(&ty));
            write!(imports, r#"(func $f{position} (import "{MODULE}" "{name}") {signature})"#)?;
            let args: String = (0..ty.params().len()).map(|param| format!("(local.get {param})")).collect();
            write!(wrappers, r#"(func (export "{position}") {signature} (call $f{position} {args}))"#)?;
        }
    }
    let binary = text::to_binary("proxy.wat".as_ref(), format!("(module {imports} {wrappers})").into());
    let proxy = Module::new(module.engine(), binary.map_err(wasmtime::Error::from_anyhow)?)?;
    let instance = linker.instantiate(&mut store, &proxy)?;
    Ok((store, instance))
}

fn signature(ty: &FuncType) -> String {
    let params = ty.params().map(|ty| format!("(param {ty})"));
    params.chain(ty.results().map(|ty| format!("(result {ty})"))).collect()
}

impl Process {
    fn instantiate(self: &Arc<Self>) -> Result<(Store<()>, Instance)> {
        let mut store = Store::new(self.module.engine(), ());
        let mut memories = self.memories.iter();
        let mut externs: Vec<Extern> = vec![];
        for (position, import) in self.module.imports().enumerate() {
            let process = self.clone();
            externs.push(match import.ty() {
                ExternType::Func(_)
                    if format!("{}.{}", import.module(), import.name()) == THREAD_SPAWN_NAME =>
                {
                    Func::wrap(&mut store, move |argument| process.spawn(argument)).into()
                }
                ExternType::Func(ty) => {
                    Func::new(&mut store, ty, move |_, args, results| process.call(position, args, results))
                        .into()
                }
                _ => {
                    memories.next().expect("an executable imports only functions and memories").clone().into()
                }
            });
        }
        let instance = Instance::new(&mut store, &self.module, &externs)?;
        Ok((store, instance))
    }

    /// Calls the WASI function that is the import at `position`.
    fn call(&self, position: usize, args: &[Val], results: &mut [Val]) -> Result<()> {
        let mut proxy = self.proxy.lock().expect("no thread panics");
        let (store, instance) = proxy.as_mut().ok_or_else(|| format_err!("the program has ended"))?;
        let wrapper = instance.get_func(&mut *store, &position.to_string()).expect("the proxy has each call");
        wrapper.call(store, args, results)
    }

    fn spawn(self: &Arc<Self>, argument: i32) -> i32 {
        const FAILED: i32 = -1;
        if self.module.get_export(THREAD_START).is_none() {
            return FAILED;
        }
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let process = self.clone();
        let thread = thread::Builder::new().spawn(move || {
            if let Err(error) = process.run_thread(id, argument) {
                process.end(Err(error));
            }
        });
        if thread.is_ok() { id } else { FAILED }
    }

    fn run_thread(self: &Arc<Self>, id: i32, argument: i32) -> Result<()> {
        let (mut store, instance) = self.instantiate()?;
        instance.get_typed_func::<_, ()>(&mut store, THREAD_START)?.call(store, (id, argument))
    }

    fn end(&self, outcome: Result<()>) {
        let mut proxy = self.proxy.lock().expect("no thread panics");
        *proxy = None;
        // Nobody listens for a second outcome.
        let _ = self.ending.send(outcome);
    }
}
