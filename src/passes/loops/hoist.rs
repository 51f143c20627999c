//! Moves invariant computations and loads out of loops, while registers are left to hold them.
//!
//! What cannot trap may move from anywhere in the loop that runs more often than the loop is entered. A
//! load that may trap moves only from the start of the header, where it would have been the first thing
//! to happen anyway. What an instruction can fold into an address or a branch stays, unless its user moves.
//! Linear, since loops nest only so deep.
//!
//! The counts of registers and what folds are x86-64's. They serve `opt` too, whose output mostly runs there.

use std::cell::OnceCell;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashSet;

use crate::analysis::{Accesses, Cfg, Fact, Frequencies, Loop, LoopShape, Loops, ModRef, Pred, references};
use crate::ir::*;
use crate::passes::{Visit, edit};

/// How many values may live through a whole loop. The remaining registers are for the values of one trip.
const REGISTERS: Registers = Registers { integer: 9, vector: 11 };
/// The same, for a loop that often makes a call.
const REGISTERS_ACROSS_CALLS: Registers = Registers { integer: 4, vector: 0 };
/// A loop often makes a call if it makes more than this many per trip.
const OFTEN_CALLS: f32 = 1.0 / 8.0;
/// A loop with more writes than this is taken to change everything.
const MAX_WRITES: usize = 32;
/// How many times as often as the loop is entered an instruction must run.
const MIN_GAIN: f32 = 1.5;

pub fn run(visit: &Visit, function: &mut Function) {
    if visit.context.for_size || !function.has_loop() {
        return;
    }
    let cfg = Cfg::new(function);
    let preheaders = Planner::new(visit.module, visit.summaries().mod_ref, function, &cfg).plan();
    if !preheaders.is_empty() {
        carry_out(function, preheaders);
    }
}

/// The instructions to put on the one edge into a loop.
struct Preheader {
    entry: Pred,
    insts: Vec<Value>,
}

fn carry_out(function: &mut Function, preheaders: Vec<Preheader>) {
    let mut moved = EntitySet::with_capacity(function.value_count());
    moved.extend(preheaders.iter().flat_map(|preheader| &preheader.insts).copied());
    edit::retain_insts(function, |_, inst| !moved.contains(inst));
    for Preheader { entry, insts } in preheaders {
        let block = entry.split(function);
        function.blocks[block].insts = insts;
    }
    function.compact(Substitution::default());
}

/// A count of registers of each class. Floats are in the vector registers.
#[derive(Clone, Copy)]
struct Registers {
    integer: usize,
    vector: usize,
}

impl Registers {
    /// Takes a register for a value of type `ty`, and says whether one was left.
    fn take(&mut self, ty: Type) -> bool {
        let left = match ty {
            Type::F32 | Type::F64 | Type::V128 | Type::V256 => &mut self.vector,
            _ => &mut self.integer,
        };
        if *left == 0 {
            return false;
        }
        *left -= 1;
        true
    }
}

struct Planner<'a> {
    module: &'a Module,
    mod_ref: &'a ModRef,
    function: &'a Function,
    /// Most loops have no invariant load that is safe to move, and so no need of this.
    accesses: OnceCell<Accesses<'a>>,
    homes: SecondaryMap<Value, Block>,
    cfg: &'a Cfg,
    loops: Loops,
    frequencies: Frequencies,
    /// The outermost loop that each instruction has been hoisted out of.
    hoisted_from: SecondaryMap<Value, Option<Loop>>,
}

impl<'a> Planner<'a> {
    fn new(module: &'a Module, mod_ref: &'a ModRef, function: &'a Function, cfg: &'a Cfg) -> Self {
        let loops = Loops::new(cfg);
        let frequencies = Frequencies::new(function, cfg, &loops);
        Planner {
            module,
            mod_ref,
            function,
            accesses: OnceCell::new(),
            homes: function.homes(),
            cfg,
            loops,
            frequencies,
            hoisted_from: SecondaryMap::new(),
        }
    }

    fn plan(mut self) -> Vec<Preheader> {
        let shapes = self.loops.shapes(self.cfg);
        for shape in &shapes {
            if let Some(entry) = shape.only_entry() {
                self.plan_loop(shape, self.frequencies.edge(self.cfg.edge(entry)));
            }
        }
        // Values are numbered after their operands, so this order is right.
        let mut hoisted: SecondaryMap<Loop, Vec<Value>> = SecondaryMap::new();
        for (inst, &from) in self.hoisted_from.iter() {
            if let Some(id) = from {
                hoisted[id].push(inst);
            }
        }
        let mut preheaders = vec![];
        for shape in &shapes {
            let insts = std::mem::take(&mut hoisted[shape.id]);
            if !insts.is_empty() {
                preheaders.push(Preheader { entry: shape.entries[0], insts });
            }
        }
        preheaders
    }

    fn plan_loop(&mut self, shape: &LoopShape, times_entered: f32) {
        let Planner { module, function, .. } = *self;
        // These two are found when an instruction first needs them, which is before any has moved.
        let writes = OnceCell::new();
        let mut free = None;
        // The invariant instructions that are not worth moving for their own sake.
        let mut foldable = FxHashSet::default();
        for &block in &shape.blocks {
            let runs_often = self.frequencies.block(block) >= times_entered * MIN_GAIN;
            // Whether nothing that can be seen has happened yet on this trip. All loads trap alike.
            let mut is_at_start = block == shape.header;
            for &inst in &function.blocks[block].insts {
                let effects = function.effects(module, inst);
                if effects.writes != State::Nothing {
                    is_at_start = false;
                    continue;
                }
                is_at_start &= !effects.may_trap || matches!(function.op(inst), Op::Load(_));
                if !is_at_start
                    && (effects.may_trap || effects.is_pinned && !is_safe_anywhere(module, function, inst))
                {
                    continue;
                }
                let is_invariant = |arg: &Value| self.is_outside(shape.id, *arg) || foldable.contains(arg);
                if !function.args(inst).iter().all(is_invariant) {
                    continue;
                }
                if effects.reads != State::Nothing
                    && !self.reads_the_same(inst, writes.get_or_init(|| self.writes(shape)).as_deref())
                {
                    continue;
                }
                if folds(function, inst) {
                    foldable.insert(inst);
                } else if runs_often
                    && free.get_or_insert_with(|| self.free_registers(shape)).take(function.ty(inst))
                {
                    self.hoist(shape.id, inst, &mut foldable);
                }
            }
        }
    }

    /// The loop's instructions that write something, unless there are too many to compare with.
    fn writes(&self, shape: &LoopShape) -> Option<Vec<Value>> {
        let function = self.function;
        let insts = shape.blocks.iter().flat_map(|&block| &function.blocks[block].insts).copied();
        let writes = insts.filter(|&inst| function.op(inst).effects_in(self.module).writes != State::Nothing);
        let writes: Vec<Value> = writes.take(MAX_WRITES + 1).collect();
        if writes.len() <= MAX_WRITES { Some(writes) } else { None }
    }

    /// Whether what `inst` reads stays the same throughout a loop that has these writes.
    fn reads_the_same(&self, inst: Value, writes: Option<&[Value]>) -> bool {
        let accesses =
            self.accesses.get_or_init(|| Accesses::new(self.module, self.mod_ref, self.function, self.cfg));
        let Some(location) = accesses.location(inst) else { return false };
        if accesses.is_constant(&location) {
            return true;
        }
        let Some(writes) = writes else { return false };
        !writes.iter().any(|&write| accesses.may_write(write, &location))
    }

    /// Hoists `inst`, with the instructions that were left to fold into it.
    fn hoist(&mut self, from: Loop, inst: Value, foldable: &mut FxHashSet<Value>) {
        let mut stack = vec![inst];
        while let Some(inst) = stack.pop() {
            self.hoisted_from[inst] = Some(from);
            for arg in self.function.args(inst) {
                if foldable.remove(arg) {
                    stack.push(*arg);
                }
            }
        }
    }

    fn is_outside(&self, id: Loop, value: Value) -> bool {
        self.hoisted_from[value] == Some(id) || !self.loops.contains(id, self.homes[value])
    }

    /// The registers that the loop's own variables and invariants leave.
    fn free_registers(&self, shape: &LoopShape) -> Registers {
        let function = self.function;
        let mut held: FxHashSet<Value> = function.params(shape.header).iter().copied().collect();
        let mut calls = 0.0;
        for &block in &shape.blocks {
            for value in function.uses_in(block) {
                if function.constant(value).is_none() && self.is_outside(shape.id, value) {
                    held.insert(value);
                }
            }
            let insts = function.blocks[block].insts.iter();
            held.extend(insts.filter(|&&inst| self.hoisted_from[inst].is_some()));
            if function.makes_call(block) {
                calls += self.frequencies.block(block);
            }
        }
        let calls_often = calls > self.frequencies.block(shape.header) * OFTEN_CALLS;
        let mut free = if calls_often { REGISTERS_ACROSS_CALLS } else { REGISTERS };
        for ty in held.into_iter().filter_map(|value| function.result_type(value)) {
            free.take(ty);
        }
        free
    }
}

/// Whether `inst` reads from an object whose very definition shows that it can, so that it relies on no branch.
fn is_safe_anywhere(module: &Module, function: &Function, inst: Value) -> bool {
    let op @ Op::Gc(Gc::StructGet(_) | Gc::ArrayLen { .. }) = function.op(inst) else { return false };
    let object = Fact::of_definition(module, function, function.args(inst)[0]).referent(Type::AnyRef);
    object.is_a(references::type_after(op, Type::AnyRef, &module.types), &module.types) == Some(true)
}

/// Whether `inst` usually costs nothing where it is used.
fn folds(function: &Function, inst: Value) -> bool {
    let prim = match function.op(inst) {
        Op::Prim(prim) => prim,
        op => return matches!(op, Op::Gc(Gc::Object(_) | Gc::RefEq | Gc::Test(_))),
    };
    if prim.shape().ty() == Type::V128 {
        return false;
    }
    let constant = function.args(inst).get(1).and_then(|&arg| function.int(arg));
    match prim.family() {
        Family::Add => constant.is_some(),
        Family::Shl => matches!(constant, Some(1..=3)),
        Family::Wrap | Family::ExtendU => true,
        family => family.is_comparison(),
    }
}
