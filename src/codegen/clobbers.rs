//! Which registers a call changes, for callees that are compiled before their callers.
//!
//! The convention lets a callee change every caller-saved register, but a small one changes few. Its callers can
//! keep values in the others, vector registers included. So functions are compiled in *waves*, callees first, and
//! those of one wave in parallel. Linear.

use anyhow::Result;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rayon::prelude::*;

use super::flow::Flow;
use super::machine::asm::RegSet;
use super::machine::convention::CALLER_SAVED;
use super::mir::{Kind, Mir};
use super::regalloc::{Allocation, Move};
use crate::ir::{Exit, FuncId, Function, Op};

/// A function above so many levels of calls changes nearly every register.
const EARLY_WAVES: usize = 3;

/// The caller-saved registers that each function may have changed when it returns.
pub struct Clobbers(SecondaryMap<FuncId, RegSet>);

impl Default for Clobbers {
    fn default() -> Self {
        Clobbers(SecondaryMap::with_default(CALLER_SAVED))
    }
}

impl Clobbers {
    pub fn of(&self, func: FuncId) -> RegSet {
        self.0[func]
    }
}

/// Something that was made of a function, and the caller-saved registers that its code changes.
pub struct Compiled<T> {
    pub product: T,
    pub changed: RegSet,
}

/// Calls `compile` for every function, with what is known of its callees, and returns the products in order.
pub fn compile_in_waves<T: Send>(
    mut bodies: PrimaryMap<FuncId, Option<Function>>,
    compile: impl Fn(FuncId, Option<Function>, &Clobbers) -> Result<Compiled<T>> + Sync,
) -> Result<Vec<T>> {
    let mut clobbers = Clobbers::default();
    let mut products: Vec<Option<T>> = bodies.keys().map(|_| None).collect();
    for wave in waves(&bodies) {
        let jobs: Vec<_> = wave.iter().map(|&func| (func, bodies[func].take())).collect();
        let done: Vec<_> =
            jobs.into_par_iter().map(|(func, body)| compile(func, body, &clobbers)).collect::<Result<_>>()?;
        for (func, Compiled { product, changed }) in wave.into_iter().zip(done) {
            clobbers.0[func] = changed;
            products[func.index()] = Some(product);
        }
    }
    Ok(products.into_iter().flatten().collect())
}

/// The functions in the order of their waves. Those of each wave but the last call only those of earlier ones.
fn waves(bodies: &PrimaryMap<FuncId, Option<Function>>) -> Vec<Vec<FuncId>> {
    let callees: Vec<_> =
        bodies.values().as_slice().par_iter().map(|body| direct_callees(body.as_ref()?)).collect();
    let callees: PrimaryMap<FuncId, Option<Vec<FuncId>>> = callees.into();
    let mut is_placed: SecondaryMap<FuncId, bool> = SecondaryMap::new();
    let mut waiting: Vec<FuncId> = bodies.keys().collect();
    let mut waves = vec![];
    for _ in 0..EARLY_WAVES {
        let is_ready = |func: &mut FuncId| match &callees[*func] {
            Some(callees) => callees.iter().all(|&callee| is_placed[callee]),
            None => false,
        };
        let wave: Vec<FuncId> = waiting.extract_if(.., is_ready).collect();
        for &func in &wave {
            is_placed[func] = true;
        }
        waves.push(wave);
    }
    waves.push(waiting);
    waves
}

/// What `function` calls, unless it makes an indirect call. A call just before a trap does not count.
fn direct_callees(function: &Function) -> Option<Vec<FuncId>> {
    let mut callees = vec![];
    for data in function.blocks.values().filter(|data| data.exit != Exit::Unreachable) {
        for &inst in &data.insts {
            match function.op(inst) {
                Op::Call(callee) => callees.push(callee),
                op if op.is_call() => return None,
                _ => {}
            }
        }
    }
    Some(callees)
}

/// The caller-saved registers that a function writes on its ways to a return. An exception leaves by another way,
/// and a call that catches one keeps nothing in any register.
pub fn changed_by(mir: &Mir, flow: &Flow, allocation: &Allocation) -> RegSet {
    let mut changed = RegSet::EMPTY;
    for block in flow.cfg.blocks().filter(|&block| !flow.frequencies.is_doomed(block)) {
        for inst in mir.block(block) {
            changed |= written_by(allocation.moves_before(inst));
            // These two claim every register only to keep other values out of their fixed ones.
            if matches!(mir.insts[inst].kind, Kind::Label | Kind::Return) {
                continue;
            }
            changed |= mir.insts[inst].clobbers;
            for (operand, location) in mir.operands(inst).iter().zip(allocation.locations_of(mir, inst)) {
                if operand.role.defines() {
                    changed |= location.registers();
                }
            }
        }
        for edge in flow.cfg.edges(block) {
            changed |= written_by(allocation.moves_on_edge(edge));
        }
    }
    changed & CALLER_SAVED
}

fn written_by(moves: &[Move]) -> RegSet {
    let mut written = RegSet::EMPTY;
    for &step in moves {
        written |= match step {
            Move::Copy { to, .. } => to.registers(),
            Move::Swap(a, b) => RegSet::of(&[a, b]),
        };
    }
    written
}
