//! Letting a value wait on the stack, beneath whole blocks, loops and ifs, for a later read of its local.
//!
//! ```text
//! call f; local.set x                call f; local.tee x
//! local.get c; if ... end      =>    local.get c; if ... end
//! local.get x; call g                call g
//! ```
//!
//! `stackify` does that within a block, but only structured code shows what nests. The `local.get` must be in the
//! scope of the `local.set`, at the height at which that left the stack, and nothing between them may reach beneath
//! that height or write the local. Every path to the one then comes through the other, and a branch out of the scope
//! just discards the value. `dead_writes` removes the `local.tee` if nothing else reads it. Linear.

use cranelift_entity::SecondaryMap;

use super::steps::{Kind, Scope, Scopes, Step};
use crate::encode::stack::instr::{Instr, Local};

/// `result_count` is that of the function.
pub fn replace_reads(steps: &mut Vec<Step>, scopes: &Scopes, result_count: usize) {
    let mut finder = Finder {
        scopes,
        result_count,
        frame: Frame::default(),
        outer: vec![],
        last_writes: SecondaryMap::new(),
    };
    let mut is_removed = vec![false; steps.len()];
    for position in 0..steps.len() {
        if let Step::Code(Instr::Get(local)) = steps[position] {
            if let Some(write) = finder.take_offer(local, 0) {
                steps[write] = Step::Code(Instr::Tee(local));
                is_removed[position] = true;
            } else if let Some(&Step::Code(next)) = steps.get(position + 1)
                && let Some(swapped) = next.swapped()
                && let Some(write) = finder.take_offer(local, 1)
            {
                steps[write] = Step::Code(Instr::Tee(local));
                steps[position + 1] = Step::Code(swapped);
                is_removed[position] = true;
            }
        }
        finder.step(position, &steps[position]);
    }
    let mut is_removed = is_removed.into_iter();
    steps.retain(|_| is_removed.next() == Some(false));
}

/// A `local.set` whose value could still be on the stack.
struct Offer {
    position: usize,
    /// The height at which it left the stack.
    height: isize,
}

/// The part of the stack that belongs to one scope.
#[derive(Default)]
struct Frame {
    /// Only differences count, so it need not know of the values that a `catch` delivers.
    height: isize,
    /// In the order of the code, which is also that of their heights.
    offers: Vec<Offer>,
}

impl Frame {
    fn apply(&mut self, pops: usize, pushes: usize) {
        self.height -= pops as isize;
        while self.offers.pop_if(|offer| offer.height > self.height).is_some() {}
        self.height += pushes as isize;
    }
}

struct Finder<'a> {
    scopes: &'a Scopes,
    result_count: usize,
    frame: Frame,
    outer: Vec<Frame>,
    /// The position of each local's latest write, in any scope.
    last_writes: SecondaryMap<Local, Option<usize>>,
}

impl Finder<'_> {
    /// The position of the write whose value could now lie beneath `depth` others, if `local` still has that value.
    fn take_offer(&mut self, local: Local, depth: isize) -> Option<usize> {
        let position = self.last_writes[local]?;
        let offers = &mut self.frame.offers;
        let index = offers.binary_search_by_key(&position, |offer| offer.position).ok()?;
        if offers[index].height + depth != self.frame.height {
            return None;
        }
        // The values of the later ones would lie on top of it.
        offers.truncate(index);
        Some(position)
    }

    fn step(&mut self, position: usize, step: &Step) {
        match *step {
            Step::Code(instr) => self.instr(position, instr),
            Step::Begin(_, Kind::If, _) => {
                self.frame.apply(1, 0);
                self.enter();
            }
            Step::Begin(_, Kind::Landing(_), _) => {
                // It may end in several values.
                self.frame.offers.clear();
                self.enter();
            }
            Step::Begin(..) => self.enter(),
            Step::TryTable(result, _) | Step::TryDelegate(result) => {
                // Their ends do not tell of the result, which nothing can touch until then.
                self.frame.apply(0, result.is_some().into());
                self.enter();
            }
            Step::End(scope) => {
                self.leave();
                self.frame.apply(0, self.scopes[scope].result.is_some().into());
            }
            Step::EndTryTable | Step::Delegate(_) => self.leave(),
            Step::BrIf(scope) => {
                let carried = self.label_arity(scope);
                self.frame.apply(carried + 1, carried);
            }
            Step::Else
            | Step::Catch(..)
            | Step::Br(_)
            | Step::BrOn(..)
            | Step::BrTable(_)
            | Step::Unreachable => {
                self.frame.offers.clear();
            }
            Step::Hint(_)
            | Step::Throwing { .. }
            | Step::EndThrowing { .. }
            | Step::Boundary
            | Step::Within(_) => {}
        }
    }

    fn instr(&mut self, position: usize, instr: Instr) {
        let (pops, pushes) = instr.arity();
        self.frame.apply(pops, pushes);
        if let Instr::Set(local) | Instr::Tee(local) = instr {
            self.last_writes[local] = Some(position);
        }
        if let Instr::Set(_) = instr {
            self.frame.offers.push(Offer { position, height: self.frame.height });
        }
    }

    fn enter(&mut self) {
        self.outer.push(std::mem::take(&mut self.frame));
    }

    fn leave(&mut self) {
        self.frame = self.outer.pop().expect("a scope is open");
    }

    /// How many values a branch to `scope` takes along.
    fn label_arity(&self, scope: Scope) -> usize {
        match self.scopes[scope].kind {
            _ if scope == Scope::BODY => self.result_count,
            Kind::Loop => 0,
            _ => self.scopes[scope].result.is_some().into(),
        }
    }
}
