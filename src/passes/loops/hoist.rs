//! Moves invariant computations and loads out of loops, while registers are left to hold them.
//!
//! What cannot trap may move from anywhere in the loop that runs more often than the loop is entered. A
//! load that may trap moves only from the start of the header, where it would have been the first thing
//! to happen anyway. What an instruction can fold into an address or a branch stays, unless its user moves.
//! Linear, since loops nest only so deep.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;

use crate::analysis::{Accesses, Cfg, Frequencies, Loop, Loops, ModRef, Pred};
use crate::ir::*;
use crate::passes::{Context, edit};

/// How many integers, and how many other values, may live through a whole loop. The remaining registers are
/// for the values of one trip.
const REGISTERS: [usize; 2] = [9, 11];
/// The same, for a loop that often makes a call.
const REGISTERS_ACROSS_CALLS: [usize; 2] = [4, 0];
/// A loop with more writes than this is taken to change everything.
const MAX_WRITES: usize = 32;
/// How many times as often as the loop is entered an instruction must run.
const MIN_GAIN: f32 = 1.5;

pub fn run(program: &mut Program, context: &Context) {
    if context.for_size {
        return;
    }
    let mod_ref = ModRef::new(program);
    program.transform_functions(|module, _, function| {
        if function.has_loop() {
            let cfg = Cfg::new(function);
            let moves = Planner::new(&Accesses::new(module, &mod_ref, function, &cfg), &cfg).plan();
            if !moves.is_empty() {
                carry_out(function, moves);
            }
        }
    });
}

/// The instructions to put on the one edge into a loop.
type Move = (Pred, Vec<Value>);

fn carry_out(function: &mut Function, moves: Vec<Move>) {
    let mut moved = vec![false; function.value_count()];
    moves.iter().flat_map(|(_, insts)| insts).for_each(|inst| moved[inst.index()] = true);
    edit::retain_insts(function, |_, inst| !moved[inst.index()]);
    for (entry, insts) in moves {
        let (edge, preheader) = (function.blocks[entry.block].edges[entry.position], function.add_block(&[]));
        function.blocks[preheader].insts = insts;
        function.set_exit(preheader, Exit::Jump, &[], &[edge]);
        function.blocks[entry.block].edges[entry.position] =
            Edge { target: preheader, args: List::default(), ..edge };
    }
    function.compact(Substitution::default());
}

struct Planner<'a> {
    accesses: &'a Accesses<'a>,
    cfg: &'a Cfg,
    loops: Loops,
    frequencies: Frequencies,
    /// For each value's index, the outermost loop that it has left.
    left: Vec<Option<Loop>>,
}

impl<'a> Planner<'a> {
    fn new(accesses: &'a Accesses, cfg: &'a Cfg) -> Self {
        let loops = Loops::new(cfg);
        let frequencies = Frequencies::new(accesses.function, cfg, &loops);
        Planner { accesses, cfg, loops, frequencies, left: vec![None; accesses.function.value_count()] }
    }

    fn plan(mut self) -> Vec<Move> {
        let (members, mut entries) = (self.loops.members(), vec![None; self.loops.bound()]);
        for id in self.loops.iter().collect::<Vec<_>>() {
            let outside = |pred: &&Pred| !self.loops.contains(id, pred.block);
            let mut ways_in =
                members[id.index()].iter().flat_map(|&block| self.cfg.preds(block)).filter(outside);
            if let (Some(&entry), None) = (ways_in.next(), ways_in.next()) {
                entries[id.index()] = Some(entry);
                self.plan_loop(id, &members[id.index()], self.frequencies.edge(self.cfg.edge(entry)));
            }
        }
        // Values are numbered after their operands, so this order is right.
        let mut lists = vec![vec![]; entries.len()];
        for (value, left) in self.accesses.function.values().zip(self.left) {
            left.into_iter().for_each(|id| lists[id.index()].push(value));
        }
        entries
            .into_iter()
            .zip(lists)
            .filter_map(|(entry, list)| Some((entry.filter(|_| !list.is_empty())?, list)))
            .collect()
    }

    fn plan_loop(&mut self, id: Loop, members: &[Block], entered: f32) {
        let Accesses { module, function, .. } = *self.accesses;
        let insts = || {
            members
                .iter()
                .flat_map(|&block| function.blocks[block].insts.iter().map(move |&inst| (block, inst)))
        };
        let writes = insts()
            .map(|(_, inst)| inst)
            .filter(|&inst| function.op(inst).effects().writes != State::Nothing);
        let writes: Vec<_> = writes.take(MAX_WRITES + 1).collect();
        let mut free = self.free_registers(id, members);
        // The invariant instructions that are not worth moving for their own sake.
        let mut foldable = FxHashSet::default();
        let mut at_start = true;
        for (block, inst) in insts() {
            let (op, effects) = (function.op(inst), function.effects(module, inst));
            at_start &= block == members[0]
                && effects.writes == State::Nothing
                && (!effects.may_trap || matches!(op, Op::Load(_)));
            let is_invariant = |arg: &Value| self.is_outside(id, *arg) || foldable.contains(arg);
            let is_unchanged = || match self.accesses.location(inst) {
                Some(location) if self.accesses.is_constant(&location) => true,
                Some(location) => {
                    writes.len() <= MAX_WRITES
                        && !writes.iter().any(|&write| self.accesses.may_write(write, &location))
                }
                None => false,
            };
            let can_move = effects.writes == State::Nothing
                && (at_start || !effects.may_trap)
                && function.args(inst).iter().all(is_invariant)
                && (effects.reads == State::Nothing || is_unchanged());
            if !can_move {
                continue;
            }
            let free = &mut free[class(function.ty(inst))];
            if folds(function, inst) {
                foldable.insert(inst);
            } else if *free > 0 && self.frequencies.block(block) >= entered * MIN_GAIN {
                *free -= 1;
                let mut stack = vec![inst];
                while let Some(value) = stack.pop() {
                    self.left[value.index()] = Some(id);
                    stack.extend(function.args(value).iter().filter(|arg| foldable.remove(arg)));
                }
            }
        }
    }

    fn is_outside(&self, id: Loop, value: Value) -> bool {
        self.left[value.index()] == Some(id) || !self.loops.contains(id, self.accesses.home(value))
    }

    /// For each class, the registers that the loop's own variables and invariants leave.
    fn free_registers(&self, id: Loop, members: &[Block]) -> [usize; 2] {
        let function = self.accesses.function;
        let mut held: FxHashSet<Value> = function.params(members[0]).iter().copied().collect();
        let mut calls = 0.0;
        for &block in members {
            let insts = &function.blocks[block].insts;
            let uses = function.uses_in(block);
            held.extend(
                uses.filter(|&value| function.constant(value).is_none() && self.is_outside(id, value)),
            );
            held.extend(insts.iter().filter(|inst| self.left[inst.index()].is_some()));
            if insts.iter().any(|&inst| function.op(inst).is_call()) {
                calls += self.frequencies.block(block);
            }
        }
        let mut free =
            if calls * 8.0 > self.frequencies.block(members[0]) { REGISTERS_ACROSS_CALLS } else { REGISTERS };
        for class in held.into_iter().filter_map(|value| function.result_type(value)).map(class) {
            free[class] = free[class].saturating_sub(1);
        }
        free
    }
}

fn class(ty: Type) -> usize {
    usize::from(matches!(ty, Type::F32 | Type::F64 | Type::V128))
}

/// Whether `inst` usually costs nothing where it is used.
fn folds(function: &Function, inst: Value) -> bool {
    let Op::Prim(prim) = function.op(inst) else { return false };
    let constant = function.args(inst).get(1).and_then(|&arg| function.int(arg));
    prim.shape().ty() != Type::V128
        && (prim.family().is_comparison()
            || matches!(
                (prim.family(), constant),
                (Family::Add, Some(_)) | (Family::Shl, Some(1..=3)) | (Family::Wrap | Family::ExtendU, _)
            ))
}
