//! Removes writes that nothing can see: stores and writes of globals that every path overwrites before
//! anything reads them, and calls that have no effect and whose results are unused.
//!
//! In the open world a trap shows all state to the outside, so nothing between the two stores may trap.
//! In the closed world it ends the process, and shows nothing. An exception shows state to its handler, so
//! a module that has any, or has an import that might throw one, is treated as open.
//!
//! A store that may trap leaves that to the later one, which must touch the same bytes. Nothing that could
//! be told from that trap may then come between them. Each search has a budget, so the cost is linear.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::analysis::import_effects;
use crate::analysis::{Accesses, Cfg, Location, ModRef};
use crate::ir::*;
use crate::passes::{Context, Remark, edit};

/// How many instructions and blocks the search from one store may look at.
const BUDGET: usize = 120;

pub fn run(program: &mut Program, context: &Context) {
    let mod_ref = ModRef::new(program);
    let closed = import_effects::is_the_host(program) && program.module.tags.is_empty();
    program.transform_functions(|module, id, function| {
        let cfg = Cfg::new(function);
        let accesses = Accesses::new(module, &mod_ref, function, &cfg);
        let mut dead = vec![false; function.value_count()];
        let mut stores = 0;
        for group in accesses.groups().into_iter().filter(|group| group.shared) {
            for store in group.members.into_iter().filter(|&access| function.result_type(access).is_none()) {
                dead[store.index()] = Search::new(&accesses, store, closed).is_overwritten();
                stores += usize::from(dead[store.index()]);
            }
        }
        if stores > 0 {
            context.note(module, id, || Remark::DeadStores { stores });
        }
        let is_removable =
            |inst: &Value| mod_ref.of_call(function.op(*inst)).is_some_and(|summary| summary.is_removable());
        let mut uses = None;
        for call in function.instructions().filter(is_removable) {
            dead[call.index()] = uses.get_or_insert_with(|| function.use_counts())[call.index()] == 0;
        }
        if edit::retain_insts(function, |_, inst| !dead[inst.index()]) {
            function.compact(Substitution::default());
        }
    });
}

struct Search<'a> {
    accesses: &'a Accesses<'a>,
    store: Value,
    location: Location,
    may_trap: bool,
    closed: bool,
}

/// What an instruction means for the store.
enum Step {
    Overwrites,
    Needs,
    Passes,
}

impl<'a> Search<'a> {
    fn new(accesses: &'a Accesses, store: Value, closed: bool) -> Self {
        let location = accesses.location(store).expect("this is a store");
        Search {
            accesses,
            store,
            location,
            may_trap: accesses.function.effects(accesses.module, store).may_trap,
            closed,
        }
    }

    /// Only forward edges are followed, so the address keeps its value and every path is finite.
    fn is_overwritten(&self) -> bool {
        let function = self.accesses.function;
        let home = self.accesses.home(self.store);
        let mut start = function.blocks[home].insts.partition_point(|&inst| inst <= self.store);
        let mut blocks = SmallVec::<[Block; 16]>::from_slice(&[home]);
        let (mut next, mut budget) = (0, BUDGET);
        'blocks: while let Some(&block) = blocks.get(next) {
            let data = &function.blocks[block];
            next += 1;
            for &inst in &data.insts[std::mem::take(&mut start)..] {
                match self.step(inst) {
                    Step::Overwrites => continue 'blocks,
                    Step::Passes if budget > 0 => budget -= 1,
                    _ => return false,
                }
            }
            let unseen = data.exit == Exit::Unreachable && self.closed && !self.may_trap;
            if data.edges.is_empty() && !unseen || data.edges.len() > budget {
                return false;
            }
            budget -= data.edges.len();
            for edge in &data.edges {
                if edge.target <= block {
                    return false;
                } else if !blocks.contains(&edge.target) {
                    blocks.push(edge.target);
                }
            }
        }
        true
    }

    fn step(&self, inst: Value) -> Step {
        let Accesses { module, function, mod_ref, .. } = self.accesses;
        let (op, effects) = (function.op(inst), function.effects(module, inst));
        if effects.is_repeatable() && !effects.may_trap {
            return Step::Passes;
        } else if matches!(op, Op::Store(_) | Op::GlobalSet(_)) && self.is_replaced_by(inst) {
            return Step::Overwrites;
        }
        let callee = mod_ref.of_call(op);
        let may_trap = callee.map_or(effects.may_trap, |callee| callee.observable);
        let writes = callee.map_or(effects.writes != State::Nothing, |callee| !callee.writes.is_empty());
        let is_access = matches!(op, Op::Load(_) | Op::Store(_) | Op::GlobalSet(_));
        let harmless = match (self.closed, self.may_trap) {
            (true, false) => true,
            (true, true) => is_access || !may_trap && !writes,
            (false, false) => !may_trap,
            (false, true) => !may_trap && !writes,
        };
        if harmless && !self.accesses.may_read(inst, &self.location) { Step::Passes } else { Step::Needs }
    }

    /// Whether `later` covers the location, and traps just when the store would have.
    fn is_replaced_by(&self, later: Value) -> bool {
        let covers = |outer, inner: &Location| {
            self.accesses.covers(outer, inner).is_some_and(|within| within.in_bounds)
        };
        let covered = || self.accesses.location(later).is_some_and(|theirs| covers(self.store, &theirs));
        // If only the later store traps, the process must end there for the missing bytes to go unseen.
        covers(later, &self.location)
            && (self.closed
                || covered()
                || !self.accesses.function.effects(self.accesses.module, later).may_trap)
    }
}
