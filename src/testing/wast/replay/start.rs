//! The generated `_start`, which takes a recording's steps in order.
//!
//! A trap ends the process, so an executable is compiled once and run several times, and the argument of
//! `_start` numbers the *run*. Each step belongs to one run: a step that is to trap has its own, and the
//! others are put in batches. A run takes its own steps and, for the sake of the state, each earlier step
//! that may write. So the only work that is repeated is that of the writing calls.
//!
//! ```text
//! (invoke "set" 5)                      set(5)
//! (assert_return (invoke "get") 5)      if run == 0 { slot0 = get() }
//! (assert_trap (invoke "div" 0))   =>   if run == 1 { slot0 = div(0); return slots }
//! (assert_return (invoke "next") 6)     slot1 = next()
//!                                       if run == 0 { return slots }
//! ```
//!
//! The *slots* are `i64` globals that collect the bits of a run's results. `_start` returns them, and the
//! executable prints them. So the comparison is made outside, where no optimizer can fold it.

use anyhow::{Context, Result};
use wasm_encoder::{
    AbstractHeapType, BlockType, Function, HeapType, Ieee32, Ieee64, Instruction, InstructionSink, ValType,
};

use crate::ir::{FuncId, GlobalId, Module, Type};
use crate::load::instance::Value;
use crate::testing::wast::values::Observed;

/// A batch ends before its results pass this many slots.
const BATCH_SLOTS: usize = 128;
/// The most results that a function may have.
const MAX_SLOTS: usize = 1000;

/// The parameter of `_start`, and its local that holds a vector while the halves are taken out.
const RUN_LOCAL: u32 = 0;
const VECTOR_LOCAL: u32 = 1;

pub enum Action {
    /// Every run does this before `_start`, so it needs no code.
    Instantiate,
    Call(FuncId, Vec<Value>),
    Get(GlobalId),
}

pub struct Step {
    pub action: Action,
    /// Whether the script expects a trap.
    pub traps: bool,
    /// Whether it may change the state.
    pub writes: bool,
}

pub struct Run {
    number: usize,
    /// The positions of its steps, in order.
    steps: Vec<usize>,
    slot_count: usize,
}

impl Run {
    /// What selects this run on the executable's command line.
    pub fn argument(&self) -> String {
        self.number.to_string()
    }

    pub fn steps(&self) -> impl Iterator<Item = usize> {
        self.steps.iter().copied()
    }
}

/// Where the results of a step come out.
#[derive(Clone, Copy)]
struct Place {
    run: usize,
    first_slot: usize,
}

pub struct Start<'a> {
    module: &'a Module,
    steps: &'a [Step],
    /// One for each step.
    places: Vec<Place>,
    runs: Vec<Run>,
    slot_count: usize,
}

impl<'a> Start<'a> {
    pub fn has_room_for(results: &[Type]) -> bool {
        slots_for(results) <= MAX_SLOTS
    }

    pub fn plan(module: &'a Module, steps: &'a [Step]) -> Start<'a> {
        let mut start = Start { module, steps, places: vec![], runs: vec![], slot_count: 0 };
        let mut batch: Option<usize> = None;
        for (position, step) in steps.iter().enumerate() {
            let needed = slots_for(start.result_types(step));
            let number = match batch {
                _ if step.traps => start.add_run(),
                Some(batch) if start.runs[batch].slot_count + needed <= BATCH_SLOTS => batch,
                _ => *batch.insert(start.add_run()),
            };
            let run = &mut start.runs[number];
            start.places.push(Place { run: number, first_slot: run.slot_count });
            run.steps.push(position);
            run.slot_count += needed;
            start.slot_count = start.slot_count.max(run.slot_count);
        }
        start
    }

    fn add_run(&mut self) -> usize {
        let number = self.runs.len();
        self.runs.push(Run { number, steps: vec![], slot_count: 0 });
        number
    }

    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// The number of slots, which are the globals after the module's own and the results of `_start`.
    pub fn slot_count(&self) -> usize {
        self.slot_count
    }

    /// The results of the step at `position`, from the slots that its run printed.
    pub fn results(&self, position: usize, printed: &[String]) -> Result<Vec<Observed>> {
        let mut slot = self.places[position].first_slot;
        let mut results = vec![];
        for &ty in self.result_types(&self.steps[position]) {
            let mut bits = 0;
            for half in 0..slots_for(&[ty]) {
                let word: i64 = printed[slot].parse().context("a result is unreadable")?;
                bits |= u128::from(word.cast_unsigned()) << (64 * half);
                slot += 1;
            }
            results.push(observe(ty, bits));
        }
        Ok(results)
    }

    fn result_types(&self, step: &Step) -> &'a [Type] {
        match step.action {
            Action::Instantiate => &[],
            Action::Call(func, _) => &self.module.signature(func).results,
            Action::Get(global) => std::slice::from_ref(&self.module.globals[global].ty),
        }
    }

    pub fn body(&self) -> Function {
        let mut body = Function::new([(1, ValType::V128)]);
        body.instructions().block(BlockType::Empty);
        if self.runs.len() == 1 {
            for position in 0..self.steps.len() {
                self.write_step(&mut body, position);
            }
        } else {
            self.write_runs(&mut body);
        }
        body.instructions().end();
        for slot in 0..self.slot_count {
            body.instructions().global_get(self.global(slot));
        }
        body.instructions().end();
        body
    }

    /// Writes the steps in a block, which each run leaves after its last step.
    fn write_runs(&self, body: &mut Function) {
        // Neighbours that only one run takes share an `if`. This is the run of the `if` that is open.
        let mut open_guard = None;
        for (position, step) in self.steps.iter().enumerate() {
            let run = self.places[position].run;
            let guard = if step.writes && !step.traps { None } else { Some(run) };
            if guard != open_guard {
                if open_guard.is_some() {
                    body.instructions().end();
                }
                if guard.is_some() {
                    test_run(&mut body.instructions(), run).if_(BlockType::Empty);
                }
                open_guard = guard;
            }
            self.write_step(body, position);
            if self.runs[run].steps.last() == Some(&position) {
                match open_guard.take() {
                    Some(_) => body.instructions().br(1).end(),
                    None => test_run(&mut body.instructions(), run).br_if(0),
                };
            }
        }
    }

    fn write_step(&self, body: &mut Function, position: usize) {
        let step = &self.steps[position];
        match &step.action {
            Action::Instantiate => {}
            Action::Get(global) => {
                body.instructions().global_get(global.as_u32());
            }
            Action::Call(func, args) => {
                for (&arg, &param) in args.iter().zip(&self.module.signature(*func).params) {
                    body.instruction(&constant(arg, param));
                }
                body.instructions().call(func.as_u32());
            }
        }
        // The last result is on top of the stack.
        let types = self.result_types(step);
        let mut slot = self.places[position].first_slot + slots_for(types);
        for &ty in types.iter().rev() {
            slot -= slots_for(&[ty]);
            self.write_store(&mut body.instructions(), ty, slot);
        }
    }

    /// Pops a `ty` into the slots from `slot` on. Of a reference, only whether it is null is kept.
    fn write_store(&self, code: &mut InstructionSink, ty: Type, slot: usize) {
        match ty {
            Type::I64 => code,
            Type::I32 => code.i64_extend_i32_u(),
            Type::F32 => code.i32_reinterpret_f32().i64_extend_i32_u(),
            Type::F64 => code.i64_reinterpret_f64(),
            Type::V128 => {
                code.local_tee(VECTOR_LOCAL).i64x2_extract_lane(1).global_set(self.global(slot + 1));
                code.local_get(VECTOR_LOCAL).i64x2_extract_lane(0)
            }
            _ => code.ref_is_null().i64_extend_i32_u(),
        }
        .global_set(self.global(slot));
    }

    fn global(&self, slot: usize) -> u32 {
        (self.module.globals.len() + slot) as u32
    }
}

fn slots_for(types: &[Type]) -> usize {
    types.iter().map(|&ty| if ty == Type::V128 { 2 } else { 1 }).sum()
}

/// Pushes whether the present run is `run`.
fn test_run<'s, 'c>(code: &'s mut InstructionSink<'c>, run: usize) -> &'s mut InstructionSink<'c> {
    code.local_get(RUN_LOCAL).i32_const(run as i32).i32_eq()
}

/// Pushes `value`, which is null if it is a reference, for a parameter of type `param`.
fn constant(value: Value, param: Type) -> Instruction<'static> {
    let null = |top, bottom| {
        let ty = if param == param.top() { top } else { bottom };
        Instruction::RefNull(HeapType::Abstract { shared: false, ty })
    };
    match value {
        Value::I32(value) => Instruction::I32Const(value),
        Value::I64(value) => Instruction::I64Const(value),
        Value::F32(bits) => Instruction::F32Const(Ieee32::new(bits)),
        Value::F64(bits) => Instruction::F64Const(Ieee64::new(bits)),
        Value::V128(bits) => Instruction::V128Const(bits.cast_signed()),
        Value::FuncRef(_) => null(AbstractHeapType::Func, AbstractHeapType::NoFunc),
        Value::ExternRef(_) => null(AbstractHeapType::Extern, AbstractHeapType::NoExtern),
        Value::AnyRef(_) => null(AbstractHeapType::Any, AbstractHeapType::None),
        Value::ExnRef { .. } => null(AbstractHeapType::Exn, AbstractHeapType::NoExn),
    }
}

/// The inverse of [`Start::write_store`].
fn observe(ty: Type, bits: u128) -> Observed {
    match ty {
        Type::I32 => Observed::Value(Value::I32(bits as i32)),
        Type::I64 => Observed::Value(Value::I64(bits as i64)),
        Type::F32 => Observed::Value(Value::F32(bits as u32)),
        Type::F64 => Observed::Value(Value::F64(bits as u64)),
        Type::V128 => Observed::Value(Value::V128(bits)),
        _ if bits == 0 => Observed::NotNull(ty.top()),
        _ => Observed::null(ty),
    }
}
