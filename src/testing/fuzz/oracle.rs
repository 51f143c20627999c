//! What a case should do, according to wasmtime.

use anyhow::{Context, Result, bail};
use wasmtime::{
    Caller, Config, Engine, Func, Instance, Module, OptLevel, ResourceLimiter, Store, ThrownException, Val,
    WasmBacktrace,
};

use super::case::{Behavior, Call, Outcome};
use crate::ir::{Const, Type};
use crate::runtime::abi::{FIXED_MAX_PAGES, PAGE_SIZE, Trap};

/// How many instructions a case may execute. A reduction often makes a loop endless.
const FUEL: u64 = 20_000_000;

/// The stack that a case may use: so much less than wasmelt's that the sizes of frames do not matter.
const STACK_BYTES: usize = 128 << 10;

const MAX_TABLE_LEN: usize = 100_000;

/// The opcodes of `call_indirect`, `call_ref` and their tail-calling forms.
const INDIRECT_CALLS: [u8; 4] = [0x11, 0x13, 0x14, 0x15];

const THROW_REF: u8 = 0x0a;

pub struct Oracle {
    engine: Engine,
    /// An engine that is just as right, but makes other NaNs.
    other_nans: Engine,
}

impl Oracle {
    pub fn new() -> Result<Oracle> {
        let mut config = Config::new();
        // Without optimization it compiles sooner, and has fewer ways to be wrong itself.
        config.wasm_wide_arithmetic(true).cranelift_opt_level(OptLevel::None).cranelift_debug_verifier(false);
        config
            .shared_memory(true)
            .consume_fuel(true)
            .max_wasm_stack(STACK_BYTES)
            .native_unwind_info(false)
            .memory_init_cow(false);
        Ok(Oracle {
            engine: Engine::new(&config)?,
            other_nans: Engine::new(config.cranelift_nan_canonicalization(true))?,
        })
    }

    /// Makes `calls` on a new instance. It is an error if they do not fit the module, or reach a limit of
    /// the engine, since then there is no one right behavior.
    pub fn run(&self, binary: &[u8], calls: &[Call]) -> Result<Behavior> {
        run(&self.engine, binary, calls)
    }

    /// Whether `behavior` holds whichever NaNs are made, as far as a second choice of them can tell.
    pub fn confirms(&self, binary: &[u8], calls: &[Call], behavior: &Behavior) -> bool {
        run(&self.other_nans, binary, calls).is_ok_and(|other| other == *behavior)
    }
}

fn run(engine: &Engine, binary: &[u8], calls: &[Call]) -> Result<Behavior> {
    let module = Module::new(engine, binary)?;
    let mut store = Store::new(engine, Limits);
    store.limiter(|limits| limits);
    store.set_fuel(FUEL)?;
    let call_back = |caller: Caller<Limits>, function: Option<Func>| {
        let function = function.ok_or(wasmtime::Trap::IndirectCallToNull)?;
        function.typed::<(), ()>(&caller).map_err(|_| wasmtime::Trap::BadSignature)?.call(caller, ())
    };
    let imports: Vec<_> = module.imports().map(|_| Func::wrap(&mut store, call_back).into()).collect();
    let instance = match Instance::new(&mut store, &module, &imports) {
        Ok(instance) => instance,
        Err(error) => return Ok(Err(trap(error, binary)?)),
    };
    calls.iter().map(|call| invoke(&mut store, instance, call, binary)).collect::<Result<_>>().map(Ok)
}

fn invoke(store: &mut Store<Limits>, instance: Instance, call: &Call, binary: &[u8]) -> Result<Outcome> {
    let function = instance.get_func(&mut *store, &call.function).context("a function is not exported")?;
    let args: Vec<_> = call.args.iter().copied().map(to_val).collect();
    let mut results: Vec<_> = function.ty(&*store).results().map(|_| Val::I32(0)).collect();
    let ended = function.call(&mut *store, &args, &mut results);
    store.take_pending_exception();
    match ended {
        Ok(()) => results.iter().map(from_val).collect::<Result<_>>().map(Ok),
        Err(error) => trap(error, binary).map(Err),
    }
}

fn to_val(value: Const) -> Val {
    match value.ty() {
        Type::I32 => Val::I32(value.signed() as i32),
        Type::I64 => Val::I64(value.signed()),
        Type::F32 => Val::F32(value.unsigned() as u32),
        Type::F64 => Val::F64(value.unsigned()),
        Type::V128 => Val::V128(value.bits().into()),
        Type::FuncRef | Type::Narrow(_) => Val::null_func_ref(),
        Type::ExternRef => Val::null_extern_ref(),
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

/// The trap of the specification that `error` reports, from running the module `binary`.
pub fn trap(error: wasmtime::Error, binary: &[u8]) -> Result<Trap> {
    use wasmtime::Trap::*;
    // wasmtime has one code for a table's bounds and one for null references, so the instruction must tell.
    let offset =
        error.downcast_ref::<WasmBacktrace>().and_then(|trace| trace.frames().first()?.module_offset());
    let opcode = offset.map(|offset| binary[offset]);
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
        Some(HeapMisaligned) => Trap::UnalignedAtomic,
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
