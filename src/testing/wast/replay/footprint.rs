//! Which parts of an instance's state a call may touch.
//!
//! This reads the unoptimized program and relies on nothing but [`Op::effects`], so a mistake in the
//! optimizer's own analyses cannot hide itself by changing what is replayed. Linear in the program's size.

use std::collections::BTreeSet;

use super::stand_in::StandIn;
use crate::ir::{Exit, FuncId, Function, GlobalId, Init, MemoryId, Op, Program, State, TableId};
use crate::support::reachable;

/// A part of an instance's state.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Memory(MemoryId),
    Table(TableId),
    Global(GlobalId),
    /// Which segments have been dropped.
    Segments,
    Fields,
    /// Any part, and whatever lies outside the instance.
    Any,
}

impl Part {
    fn of(state: State) -> Option<Part> {
        match state {
            State::Nothing | State::Unwinding | State::Identity | State::Counters => None,
            State::Fields => Some(Part::Fields),
            State::Memory(memory) | State::MemorySize(memory) => Some(Part::Memory(memory)),
            State::Table(table) => Some(Part::Table(table)),
            State::Global(global) => Some(Part::Global(global)),
            State::Segments => Some(Part::Segments),
            State::AllMemories | State::Everything => Some(Part::Any),
        }
    }
}

#[derive(Default)]
pub struct Footprint {
    /// What the call may read or write. A write also depends on the state, since the size decides its trap.
    pub used: BTreeSet<Part>,
    pub written: BTreeSet<Part>,
    /// What the call may have written when it traps.
    pub written_before_trap: BTreeSet<Part>,
}

impl Footprint {
    /// The footprint of a call of `entry` from outside.
    pub fn of_call(entry: FuncId, program: &Program, stand_ins: &[StandIn]) -> Footprint {
        let mut footprint = Footprint::default();
        let mut indirect_targets = referenced_functions(program);
        let mut is_recursive = false;
        reachable([entry], |func, callees| {
            let Some(body) = &program.bodies[func] else {
                if is_wasi(func, program, stand_ins) {
                    footprint.add_write(Part::Any, false);
                }
                return;
            };
            footprint.add_body(body, func == entry);
            let known = callees.len();
            for op in body.ops() {
                match op {
                    Op::Call(callee) => callees.push(callee),
                    _ if op.is_call() => callees.append(&mut indirect_targets),
                    _ => {}
                }
            }
            is_recursive |= callees[known..].contains(&entry);
        });
        if is_recursive {
            // The last write of an inner activation is not the last thing that the call does.
            footprint.written_before_trap = footprint.written.clone();
        }
        footprint
    }

    pub fn of_global(global: GlobalId) -> Footprint {
        Footprint { used: BTreeSet::from([Part::Global(global)]), ..Footprint::default() }
    }

    fn add_body(&mut self, body: &Function, is_entry: bool) {
        for block in body.blocks.values() {
            // An operation that traps has written nothing. So a write is never followed by a trap if all
            // that comes after it is sure to return to the outside.
            let mut is_sure_to_finish = is_entry && block.exit == Exit::Return;
            for &inst in block.insts.iter().rev() {
                let op = body.op(inst);
                let (reads, writes) = own_effects(op);
                self.used.extend(Part::of(reads));
                if let Some(part) = Part::of(writes) {
                    self.add_write(part, is_sure_to_finish);
                }
                is_sure_to_finish &= !op.effects().may_trap;
            }
        }
    }

    fn add_write(&mut self, part: Part, is_sure_to_finish: bool) {
        self.used.insert(part);
        self.written.insert(part);
        if !is_sure_to_finish {
            self.written_before_trap.insert(part);
        }
    }
}

/// What `op` reads and writes by itself, apart from its callee and from the order that it imposes.
fn own_effects(op: Op) -> (State, State) {
    match op {
        Op::CallIndirect(table, _) => (State::Table(table), State::Nothing),
        Op::Atomic(_, access) => (State::Nothing, State::Memory(access.memory)),
        Op::Call(_) | Op::CallRef(_) | Op::Fence => (State::Nothing, State::Nothing),
        Op::Throw(_) | Op::ThrowRef => (State::Nothing, State::Nothing),
        _ => (op.effects().reads, op.effects().writes),
    }
}

/// The functions that a table or a reference may hold.
fn referenced_functions(program: &Program) -> Vec<FuncId> {
    let mut funcs: Vec<FuncId> = program.module.inits().filter_map(Init::func).collect();
    for op in program.functions().flat_map(|(_, body)| body.ops()) {
        if let Op::RefFunc(func) = op {
            funcs.push(func);
        }
    }
    funcs
}

fn is_wasi(func: FuncId, program: &Program, stand_ins: &[StandIn]) -> bool {
    let mut imports = program.module.imports.iter().zip(stand_ins);
    imports.any(|(import, stand_in)| import.entity.func() == Some(func) && matches!(stand_in, StandIn::Wasi))
}
