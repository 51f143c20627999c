//! What a case should do, according to wasmtime.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, anyhow, bail};
use wasmtime::{
    Config, Engine, FrameInfo, Instance, Module, OperatorCost, OptLevel, RegallocAlgorithm, ResourceLimiter,
    Store, ThrownException, Val, WasmBacktrace,
};

use super::case::{Call, Case};
use super::script::{Outcome, Record, Script};
use crate::ir::{Const, Type};
use crate::runtime::abi::{FIXED_MAX_PAGES, PAGE_SIZE, Trap};

/// How many instructions a case may execute. A reduction often makes a loop endless.
const FUEL: u64 = 20_000_000;

/// The stack that a case may use: so much less than wasmelt's that the sizes of frames do not matter.
const STACK_BYTES: usize = 128 << 10;

/// How much a case may allocate in all, since wasmtime is built with a collector that frees nothing.
const HEAP_BYTES: u64 = 128 << 20;

const MAX_TABLE_LEN: usize = 100_000;

/// The opcodes of `call_indirect`, `call_ref` and their tail-calling forms.
const INDIRECT_CALLS: [u8; 4] = [0x11, 0x13, 0x14, 0x15];

const THROW_REF: u8 = 0x0a;

pub struct Oracle {
    engine: Engine,
}

impl Oracle {
    /// The one whose word counts.
    pub fn careful() -> Result<Oracle> {
        Oracle::new(config().consume_fuel(true))
    }

    /// One that is just as right, but makes other NaNs.
    pub fn with_other_nans() -> Result<Oracle> {
        Oracle::new(config().consume_fuel(true).cranelift_nan_canonicalization(true))
    }

    /// One that compiles sooner. It does not stop an endless case, and wasmtime does not vouch for its
    /// register allocator, so it serves only to find the cases that deserve a closer look.
    pub fn quick() -> Result<Oracle> {
        Oracle::new(config().cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass))
    }

    fn new(config: &Config) -> Result<Oracle> {
        Ok(Oracle { engine: Engine::new(config)? })
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Runs `case`. It is an error if the case is invalid, if its parts do not fit together, or if it reaches
    /// a limit of the engine, since then there is no one right behavior. So it is if wasmtime panics.
    pub fn observe(&self, case: Case) -> Result<Script> {
        let binaries = case.encode()?;
        self.observe_encoded(case, &binaries)
    }

    /// The same, given the case's modules as `binaries`.
    pub fn observe_encoded(&self, case: Case, binaries: &[Vec<u8>]) -> Result<Script> {
        let translated = case.in_exnref_form().map(|case| case.encode()).transpose()?;
        let binaries = translated.as_deref().unwrap_or(binaries);
        let mut store = Store::new(&self.engine, Limits);
        store.limiter(|limits| limits);
        if self.engine.get_consume_fuel() {
            store.set_fuel(FUEL)?;
        }
        let mut run = Run { store, modules: vec![] };
        let homes = case.homes();
        let mut records = vec![];
        for (stage, binary) in case.stages.iter().zip(binaries) {
            let instantiation = run.instantiate(stage.module.name(), binary)?;
            let mut calls = vec![];
            for call in &stage.calls {
                let home = homes.get(call.function.as_str()).context("a function is not defined")?;
                calls.push(run.invoke(*home, call)?);
            }
            records.push(Record { instantiation, calls });
        }
        Ok(Script { case, records })
    }
}

fn config() -> Config {
    let mut config = Config::new();
    config.wasm_wide_arithmetic(true).shared_memory(true).max_wasm_stack(STACK_BYTES);
    config.operator_cost(fuel_costs());
    config.gc_heap_reservation(HEAP_BYTES).gc_heap_may_move(false);
    config.wasm_component_model_map(true);
    // Without optimization it compiles sooner, and has fewer ways to be wrong itself.
    config.cranelift_opt_level(OptLevel::None).cranelift_debug_verifier(false);
    config.native_unwind_info(false).debug_symbols(false).memory_init_cow(false);
    config
}

/// wasmtime charges for a range of elements before it checks it. So a count far past an array's end would use up the
/// fuel, and the case would be discarded.
fn fuel_costs() -> OperatorCost {
    let mut costs = OperatorCost::new();
    costs.variable.array_copy_per_element = 0;
    costs.variable.array_fill_per_element = 0;
    costs.variable.array_init_data_per_element = 0;
    costs.variable.array_init_elem_per_element = 0;
    costs
}

/// A case under way.
struct Run<'a> {
    store: Store<Limits>,
    /// One for each stage so far.
    modules: Vec<Loaded<'a>>,
}

struct Loaded<'a> {
    name: Option<&'a str>,
    binary: &'a [u8],
    module: Module,
    /// `None` if it could not be made.
    instance: Option<Instance>,
}

impl<'a> Run<'a> {
    fn instantiate(&mut self, name: Option<&'a str>, binary: &'a [u8]) -> Result<Outcome> {
        let module = catching_panics(|| Module::new(self.store.engine(), binary))??;
        let position = self.modules.len();
        self.modules.push(Loaded { name, binary, module: module.clone(), instance: None });
        let mut imports = vec![];
        for import in module.imports() {
            let exporter = self.modules[..position].iter().find(|other| other.name == Some(import.module()));
            let Some(instance) = exporter.context("an import is from no module")?.instance else {
                return Ok(Outcome::Skipped);
            };
            imports
                .push(instance.get_export(&mut self.store, import.name()).context("an import is unknown")?);
        }
        match catching_panics(|| Instance::new(&mut self.store, &module, &imports))? {
            Ok(instance) => {
                self.modules[position].instance = Some(instance);
                Ok(Outcome::Returned(vec![]))
            }
            Err(error) => self.trapped(error),
        }
    }

    /// Makes a call into the module of the stage at position `home`.
    fn invoke(&mut self, home: usize, call: &Call) -> Result<Outcome> {
        let loaded = self.modules.get(home).context("a function is called before its module is there")?;
        let Some(instance) = loaded.instance else { return Ok(Outcome::Skipped) };
        let function = instance.get_func(&mut self.store, &call.function).context("a function is private")?;
        let args: Vec<_> = call.args.iter().copied().map(to_val).collect();
        let mut results = vec![Val::I32(0); function.ty(&self.store).results().len()];
        match catching_panics(|| function.call(&mut self.store, &args, &mut results))? {
            Ok(()) => Ok(Outcome::Returned(results.iter().map(from_val).collect::<Result<_>>()?)),
            Err(error) => self.trapped(error),
        }
    }

    fn trapped(&mut self, error: wasmtime::Error) -> Result<Outcome> {
        self.store.take_pending_exception();
        let mut binary: &[u8] = &[];
        if let Some(frame) = innermost_frame(&error) {
            let loaded = self.modules.iter().find(|loaded| Module::same(&loaded.module, frame.module()));
            binary = loaded.expect("all code is from the case").binary;
        }
        Ok(Outcome::Trapped(trap(error, binary)?))
    }
}

/// Makes a call into wasmtime, whose own faults must not end a campaign. Version 48 panics when an access to an
/// imported shared memory is out of bounds. The error ends the case, so the store is not used again.
pub fn catching_panics<T>(call: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|_| anyhow!("wasmtime panicked"))
}

fn to_val(value: Const) -> Val {
    match value.ty() {
        Type::I32 => Val::I32(value.signed() as i32),
        Type::I64 => Val::I64(value.signed()),
        Type::F32 => Val::F32(value.unsigned() as u32),
        Type::F64 => Val::F64(value.unsigned()),
        Type::V128 => Val::V128(value.bits().into()),
        Type::V256 => unreachable!("no module has a value of this type"),
        Type::FuncRef | Type::Narrow(_) => Val::null_func_ref(),
        Type::ExternRef => Val::null_extern_ref(),
        Type::AnyRef => Val::null_any_ref(),
        Type::ExnRef => Val::ExnRef(None),
    }
}

fn from_val(value: &Val) -> Result<Const> {
    Ok(match *value {
        Val::I32(value) => Const::int(Type::I32, value.into()),
        Val::I64(value) => Const::int(Type::I64, value),
        Val::F32(bits) => Const::new(Type::F32, bits.into()),
        Val::F64(bits) => Const::new(Type::F64, bits.into()),
        Val::V128(bits) => Const::new(Type::V128, bits.into()),
        _ => bail!("a result is a reference"),
    })
}

fn innermost_frame(error: &wasmtime::Error) -> Option<&FrameInfo> {
    error.downcast_ref::<WasmBacktrace>()?.frames().first()
}

/// The trap of the specification that `error` reports. `binary` is the module whose code was running.
pub fn trap(error: wasmtime::Error, binary: &[u8]) -> Result<Trap> {
    use wasmtime::Trap::*;
    // wasmtime has one code for a table's bounds and one for null references, so the instruction must tell.
    let offset = innermost_frame(&error).and_then(FrameInfo::module_offset);
    let opcode = offset.and_then(|offset| binary.get(offset).copied());
    let in_call = opcode.is_some_and(|opcode| INDIRECT_CALLS.contains(&opcode));
    Ok(match error.downcast_ref() {
        Some(UnreachableCodeReached) => Trap::Unreachable,
        Some(MemoryOutOfBounds) => Trap::MemoryOutOfBounds,
        Some(TableOutOfBounds) if in_call => Trap::UndefinedElement,
        Some(TableOutOfBounds) => Trap::TableOutOfBounds,
        Some(IndirectCallToNull) => Trap::UninitializedElement,
        Some(BadSignature) => Trap::IndirectCallTypeMismatch,
        Some(IntegerDivisionByZero) => Trap::DivideByZero,
        Some(IntegerOverflow) => Trap::IntegerOverflow,
        Some(BadConversionToInteger) => Trap::InvalidConversion,
        Some(NullReference) if in_call => Trap::NullFunction,
        Some(NullReference) if opcode == Some(THROW_REF) => Trap::NullException,
        Some(NullReference) => Trap::NullReference,
        Some(ArrayOutOfBounds) => Trap::ArrayOutOfBounds,
        Some(CastFailure) => Trap::CastFailure,
        Some(HeapMisaligned) => Trap::UnalignedAtomic,
        Some(AtomicWaitNonSharedMemory) => Trap::UnsharedWait,
        None if error.is::<ThrownException>() => Trap::UncaughtException,
        _ => return Err(error.into()),
    })
}

/// Stops a case whose growth would succeed in some engines and fail in others.
struct Limits;

impl Limits {
    fn allow(desired: usize, maximum: Option<usize>, portable: usize) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        wasmtime::ensure!(desired <= portable, "a memory or table grows past what every engine allows");
        Ok(true)
    }
}

impl ResourceLimiter for Limits {
    fn memory_growing(&mut self, _: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        Limits::allow(desired, maximum, (FIXED_MAX_PAGES * PAGE_SIZE) as usize)
    }

    fn table_growing(&mut self, _: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        Limits::allow(desired, maximum, MAX_TABLE_LEN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::fuzz::case::Stage;
    use crate::testing::fuzz::sexp::Sexp;

    #[test]
    fn a_case_on_which_wasmtime_panics_is_an_error() {
        let exporter = r#"(module $first (memory $memory 1 1 shared) (export "memory" (memory $memory)))"#;
        let importer = r#"(module $second (import "first" "memory" (memory 1 1 shared))
            (func $load (result i32) (i32.load (i32.const 65536))))"#;
        let load = Call { function: "load".into(), args: vec![] };
        let stages = vec![
            Stage { module: Sexp::parse(exporter), calls: vec![] },
            Stage { module: Sexp::parse(importer), calls: vec![load] },
        ];
        let error = Oracle::careful().unwrap().observe(Case { stages }).err().unwrap();
        assert_eq!(error.to_string(), "wasmtime panicked");
    }
}
