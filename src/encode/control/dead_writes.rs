//! Removing each `local.tee` whose value nothing reads, as `waiting` leaves them.
//!
//! Liveness is found by walking the structured code backward, until what is live at the head of each loop stays the
//! same. It tracks only the first locals, which are the busiest, so that a set of them is one number. A function is
//! left alone if it has handlers, or if its loops nest too deeply for a few walks.
//!
//! A write to a local that excludes null stays, since validation may need it to allow a later read. Linear.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::steps::{Kind, Scope, Scopes, Step};
use crate::encode::stack::instr::{Instr, Local};
use crate::ir::Type;

const MAX_WALKS: usize = 16;

/// A bit for each local that is tracked.
type LocalSet = u128;

pub fn remove(steps: &mut Vec<Step>, scopes: &Scopes, locals: &PrimaryMap<Local, Type>) {
    if steps.iter().any(|step| matches!(step, Step::Catch(..) | Step::TryTable(..))) {
        return;
    }
    let mut liveness =
        Liveness { scopes, locals, at_labels: SecondaryMap::new(), is_dead: vec![false; steps.len()] };
    for _ in 0..MAX_WALKS {
        if liveness.walk(steps) {
            let mut is_dead = liveness.is_dead.into_iter();
            steps.retain(|_| is_dead.next() == Some(false));
            return;
        }
    }
}

/// The set of just `local`, which is empty if that is not tracked.
fn only(local: Local) -> LocalSet {
    LocalSet::checked_shl(1, local.as_u32()).unwrap_or(0)
}

struct Liveness<'a> {
    scopes: &'a Scopes,
    locals: &'a PrimaryMap<Local, Type>,
    /// What is live where a branch to each scope arrives.
    at_labels: SecondaryMap<Scope, LocalSet>,
    /// For each step, whether it is a needless `local.tee`.
    is_dead: Vec<bool>,
}

impl Liveness<'_> {
    /// Returns whether it has reached the fixed point.
    fn walk(&mut self, steps: &[Step]) -> bool {
        let mut is_stable = true;
        let mut live: LocalSet = 0;
        // For each open `if`, its scope and what is live where a false condition leads.
        let mut ifs: Vec<(Scope, LocalSet)> = vec![];
        for (position, step) in steps.iter().enumerate().rev() {
            match *step {
                Step::Code(Instr::Get(local)) => live |= only(local),
                Step::Code(Instr::Set(local)) => live &= !only(local),
                Step::Code(Instr::Tee(local)) => {
                    self.is_dead[position] = only(local) & !live != 0 && !self.locals[local].excludes_null();
                    live &= !only(local);
                }
                Step::End(scope) if self.scopes[scope].kind != Kind::Loop => {
                    self.at_labels[scope] = live;
                    if self.scopes[scope].kind == Kind::If {
                        ifs.push((scope, live));
                    }
                }
                Step::Else => {
                    let (scope, if_false) = ifs.last_mut().expect("an `if` is open");
                    *if_false = live;
                    live = self.at_labels[*scope];
                }
                Step::Begin(_, Kind::If, _) => live |= ifs.pop().expect("an `if` is open").1,
                Step::Begin(scope, Kind::Loop, _) => {
                    is_stable &= self.at_labels[scope] == live;
                    self.at_labels[scope] = live;
                }
                Step::Br(scope) => live = self.at_labels[scope],
                Step::BrIf(scope) | Step::BrOn(scope, _) => live |= self.at_labels[scope],
                Step::BrTable(ref table) => {
                    live = table.iter().fold(0, |all, &scope| all | self.at_labels[scope])
                }
                Step::Unreachable => live = 0,
                _ => {}
            }
        }
        is_stable
    }
}
