//! Sending exceptions to the right handlers.
//!
//! Structured code decides by itself where an exception goes: to the innermost legacy `try`, or else to the
//! caller. Code whose exceptions belong elsewhere gets a *guard* around it, which is a `try` with a `delegate`,
//! or a `try_table`. One guard serves a whole run of such code, with the scopes in it:
//!
//! ```text
//! call f   (to $h)                     try_table (catch_all $h)
//! if call g end   (to $h)      =>        call f; if call g end
//! call k   (to the caller)             end
//!                                      call k
//! ```
//!
//! One walk finds where the exceptions of each scope go, and a second one the runs. Linear.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::steps::{Kind, Scope, Scopes, Step};
use crate::encode::prepare::call_suffixes::Unwind;
use crate::encode::stack::instr::{Instr, Local};
use crate::ir::Type;

/// Replaces the marks around code that throws by the guards that it needs.
pub fn add(steps: Vec<Step>, scopes: &Scopes, locals: &mut PrimaryMap<Local, Type>) -> Vec<Step> {
    let mut finder = Finder { scopes, run: None, ambient: Unwind::ToCaller, open: vec![], guards: vec![] };
    finder.walk(&steps, &extents(&steps));
    let mut guards = finder.guards;
    guards.sort_unstable_by_key(|guard| guard.first);

    let mut guarded = Vec::with_capacity(steps.len());
    let mut later = guards.into_iter().peekable();
    let mut open = vec![];
    let mut scratch_locals = FxHashMap::default();
    for (position, step) in steps.into_iter().enumerate() {
        if let Some(guard) = later.next_if(|guard| guard.first == position) {
            // A guard with a parameter would need a type of its own, and another feature.
            let scratch = guard.input.map(|ty| *scratch_locals.entry(ty).or_insert_with(|| locals.push(ty)));
            guarded.extend(scratch.map(|local| Step::Code(Instr::Set(local))));
            let (begin, end) = guard.steps(scopes);
            guarded.push(begin);
            guarded.extend(scratch.map(|local| Step::Code(Instr::Get(local))));
            open.push((guard.last, end));
        }
        if !matches!(step, Step::Throwing { .. } | Step::EndThrowing { .. }) {
            guarded.push(step);
        }
        if let Some((_, end)) = open.pop_if(|(last, _)| *last == position) {
            guarded.push(end);
        }
    }
    guarded
}

/// Steps whose exceptions all go to one place.
struct Run {
    unwind: Unwind<Scope>,
    first: usize,
    last: usize,
    /// What is on the stack before it and after it.
    input: Option<Type>,
    result: Option<Type>,
}

impl Run {
    /// The beginning and the end of its guard.
    fn steps(&self, scopes: &Scopes) -> (Step, Step) {
        match self.unwind {
            Unwind::To(first) if scopes[first].kind != Kind::Try => {
                (Step::TryTable(self.result, first), Step::EndTryTable)
            }
            Unwind::To(target) => (Step::TryDelegate(self.result), Step::Delegate(target)),
            Unwind::ToCaller | Unwind::Never => (Step::TryDelegate(self.result), Step::Delegate(Scope::BODY)),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Extent {
    /// The position of the scope's end.
    end: usize,
    /// Where all its exceptions go, unless that differs or it holds a handler.
    unwind: Option<Unwind<Scope>>,
}

fn extents(steps: &[Step]) -> SecondaryMap<Scope, Extent> {
    let mut extents: SecondaryMap<Scope, Extent> = SecondaryMap::new();
    let mut outer = vec![];
    let mut unwind = Some(Unwind::Never);
    for (position, step) in steps.iter().enumerate() {
        match *step {
            Step::Begin(_, kind, _) => {
                outer.push(unwind);
                unwind =
                    if matches!(kind, Kind::Try | Kind::Landing(_)) { None } else { Some(Unwind::Never) };
            }
            Step::Throwing { unwind: own, .. } => unwind = common(unwind, Some(own)),
            Step::End(scope) => {
                extents[scope] = Extent { end: position, unwind };
                unwind = common(unwind, outer.pop().expect("the scope has begun"));
            }
            _ => {}
        }
    }
    extents
}

fn common(a: Option<Unwind<Scope>>, b: Option<Unwind<Scope>>) -> Option<Unwind<Scope>> {
    match (a?, b?) {
        (Unwind::Never, only) | (only, Unwind::Never) => Some(only),
        (a, b) if a == b => Some(a),
        _ => None,
    }
}

/// The ambient handlers after the body of an open scope.
struct OpenScope {
    in_catches: Unwind<Scope>,
    afterwards: Unwind<Scope>,
}

struct Finder<'a> {
    scopes: &'a Scopes,
    /// The run that may yet grow. It lies in the innermost open scope.
    run: Option<Run>,
    /// Where an exception goes from the present place if there is no guard.
    ambient: Unwind<Scope>,
    open: Vec<OpenScope>,
    guards: Vec<Run>,
}

impl Finder<'_> {
    fn walk(&mut self, steps: &[Step], extents: &SecondaryMap<Scope, Extent>) {
        let mut position = 0;
        while let Some(step) = steps.get(position) {
            match *step {
                Step::Throwing { unwind, input } => self.begin_or_resume_run(unwind, position, input),
                Step::EndThrowing { result } => self.extend_run(position, result),
                Step::Begin(scope, kind, result) => {
                    let Extent { end, unwind } = extents[scope];
                    match unwind {
                        Some(Unwind::Never) => position = end,
                        // A run cannot begin between an `if` and its condition.
                        Some(unwind) if kind != Kind::If || self.is_running(unwind) => {
                            self.begin_or_resume_run(unwind, position, None);
                            self.extend_run(end, result);
                            position = end;
                        }
                        _ => self.enter(scope, position, end),
                    }
                }
                Step::Else => self.end_run(),
                Step::Catch(..) => {
                    self.end_run();
                    self.ambient = self.open.last().expect("a `try` is open").in_catches;
                }
                Step::End(_) => {
                    self.end_run();
                    self.ambient = self.open.pop().expect("a scope is open").afterwards;
                }
                _ => {}
            }
            position += 1;
        }
        self.end_run();
    }

    /// Goes into the scope that begins at `first` and ends at `last`.
    fn enter(&mut self, scope: Scope, first: usize, last: usize) {
        self.end_run();
        let data = &self.scopes[scope];
        let mut open = OpenScope { in_catches: self.ambient, afterwards: self.ambient };
        // What a `try` does not catch may need a guard too.
        if data.uncaught != Unwind::Never && data.uncaught != self.ambient {
            self.guards.push(Run { unwind: data.uncaught, first, last, input: None, result: data.result });
            open.in_catches = data.uncaught;
        }
        if data.kind == Kind::Try {
            self.ambient = Unwind::To(scope);
        }
        self.open.push(open);
    }

    fn is_running(&self, unwind: Unwind<Scope>) -> bool {
        self.run.as_ref().is_some_and(|run| run.unwind == unwind)
    }

    fn begin_or_resume_run(&mut self, unwind: Unwind<Scope>, position: usize, input: Option<Type>) {
        if !self.is_running(unwind) {
            self.end_run();
            self.run = Some(Run { unwind, first: position, last: position, input, result: None });
        }
    }

    fn extend_run(&mut self, last: usize, result: Option<Type>) {
        let run = self.run.as_mut().expect("a run has begun");
        run.last = last;
        run.result = result;
    }

    fn end_run(&mut self) {
        if let Some(run) = self.run.take()
            && run.unwind != self.ambient
        {
            self.guards.push(run);
        }
    }
}
