//! Finds the stores, and writes of globals and of the fields of structs, that every path overwrites before anything reads them.
//!
//! Where a trap shows all state to the outside, nothing between the two stores may trap. A store that may
//! trap leaves that to the later one, which must touch the same bytes. Nothing that could be told from that
//! trap may then come between them. Each search has a budget, so the cost is linear.

use smallvec::{SmallVec, smallvec};

use crate::analysis::{Accesses, AfterTrap, Cfg, Location, ModRef};
use crate::ir::*;

/// How many instructions and edges the search from one store may look at.
const BUDGET: usize = 120;

pub fn find(module: &Module, mod_ref: &ModRef, function: &Function, after_trap: AfterTrap) -> Vec<Value> {
    let mut dead = vec![];
    if !function.inventory().iter().any(|&op| is_store(op)) {
        return dead;
    }
    let cfg = Cfg::new(function);
    let accesses = Accesses::new(module, mod_ref, function, &cfg);
    for group in accesses.groups().into_iter().filter(|group| group.is_repeated) {
        for access in group.members {
            if is_store(function.op(access)) && Search::new(&accesses, access, after_trap).is_overwritten() {
                dead.push(access);
            }
        }
    }
    dead
}

fn is_store(op: Op) -> bool {
    matches!(op, Op::Store(_) | Op::GlobalSet(_) | Op::Gc(Gc::StructSet(Member { may_be_null: false, .. })))
}

struct Search<'a> {
    accesses: &'a Accesses<'a>,
    after_trap: AfterTrap,
    store: Value,
    location: Location,
    store_may_trap: bool,
    budget: usize,
}

/// What an instruction, or several in a row, mean for the store.
#[derive(PartialEq, Eq)]
enum Verdict {
    Overwritten,
    Needed,
    Undecided,
}

impl<'a> Search<'a> {
    fn new(accesses: &'a Accesses, store: Value, after_trap: AfterTrap) -> Self {
        Search {
            accesses,
            after_trap,
            store,
            location: accesses.location(store).expect("this is a store"),
            store_may_trap: accesses.function.effects(accesses.module, store).may_trap,
            budget: BUDGET,
        }
    }

    /// Only forward edges are followed, so the address keeps its value and every path is finite.
    fn is_overwritten(&mut self) -> bool {
        let function = self.accesses.function;
        let home = self.accesses.home(self.store);
        let mut queue: SmallVec<[Block; 16]> = smallvec![home];
        let mut next = 0;
        while let Some(&block) = queue.get(next) {
            next += 1;
            let data = &function.blocks[block];
            let first =
                if block == home { data.insts.partition_point(|&inst| inst <= self.store) } else { 0 };
            match self.judge_all(&data.insts[first..]) {
                Verdict::Overwritten => continue,
                Verdict::Needed => return false,
                Verdict::Undecided => {}
            }
            if self.exit_shows_store(&data.exit) || data.edges.len() > self.budget {
                return false;
            }
            self.budget -= data.edges.len();
            for edge in &data.edges {
                if edge.target <= block {
                    return false;
                }
                if !queue.contains(&edge.target) {
                    queue.push(edge.target);
                }
            }
        }
        true
    }

    /// Whether leaving the function by `exit` lets anything tell that the store was left out.
    fn exit_shows_store(&self, exit: &Exit) -> bool {
        match exit {
            Exit::Return => true,
            Exit::Unreachable => self.after_trap == AfterTrap::Visible || self.store_may_trap,
            Exit::Jump | Exit::Branch | Exit::Switch(_) => false,
        }
    }

    fn judge_all(&mut self, insts: &[Value]) -> Verdict {
        for &inst in insts {
            let verdict = self.judge(inst);
            if verdict != Verdict::Undecided {
                return verdict;
            }
            if self.budget == 0 {
                return Verdict::Needed;
            }
            self.budget -= 1;
        }
        Verdict::Undecided
    }

    fn judge(&self, inst: Value) -> Verdict {
        let op = self.accesses.function.op(inst);
        let effects = self.accesses.function.effects(self.accesses.module, inst);
        if effects.is_repeatable() && !effects.may_trap {
            return Verdict::Undecided;
        }
        if is_store(op) && self.is_replaced_by(inst) {
            return Verdict::Overwritten;
        }
        if self.may_come_between(op, effects) && !self.accesses.may_read(inst, &self.location) {
            Verdict::Undecided
        } else {
            Verdict::Needed
        }
    }

    /// Whether an operation that does not read the location may lie between the two stores.
    fn may_come_between(&self, op: Op, effects: Effects) -> bool {
        let (may_trap, writes) = match self.accesses.mod_ref.of_call(op) {
            Some(callee) => (callee.observable, !callee.writes.is_empty()),
            None => (effects.may_trap, effects.writes != State::Nothing),
        };
        match (self.after_trap, self.store_may_trap) {
            (AfterTrap::Lost, false) => true,
            // The store's trap now comes later. All loads and stores trap alike, and what they write is lost.
            (AfterTrap::Lost, true) => is_store(op) || matches!(op, Op::Load(_)) || !may_trap && !writes,
            // A trap would show that the store is missing.
            (AfterTrap::Visible, false) => !may_trap,
            // And the store's own trap would show a write that it should have prevented.
            (AfterTrap::Visible, true) => !may_trap && !writes,
        }
    }

    /// Whether `later` covers the location, and traps just when the store would have.
    fn is_replaced_by(&self, later: Value) -> bool {
        if !self.covers(later, &self.location) {
            return false;
        }
        // If only the later store traps, the process must end there for the missing bytes to go unseen.
        self.after_trap == AfterTrap::Lost
            || self.accesses.location(later).is_some_and(|theirs| self.covers(self.store, &theirs))
            || !self.accesses.function.effects(self.accesses.module, later).may_trap
    }

    /// Whether `store` writes all of `location`, which is in bounds if the store is.
    fn covers(&self, store: Value, location: &Location) -> bool {
        self.accesses.covers(store, location).is_some_and(|within| within.in_bounds)
    }
}
