//! Branches, loops, switches on a type, and exceptions that carry objects.

use std::mem;

use super::body::{Body, Role, Variable};
use super::module::Tag;
use super::types::{Heap, I32, Null, Slot, ValueType};
use crate::testing::fuzz::sexp::spaced;

const EXNREF: ValueType = ValueType::Ref(Heap::Exn, Null::Possible);

/// The most trips of nested loops together.
const MAX_TRIPS: u32 = 30;

impl Body<'_, '_> {
    pub fn conditional(&mut self) -> Option<String> {
        let (condition, label) = (self.condition(), self.name("if"));
        self.labels.push(label.clone());
        let then = self.statements();
        let otherwise = if self.percent(50) { self.statements() } else { String::new() };
        self.labels.pop();
        Some(format!("(block {label} (if {condition} (then {then}) (else {otherwise})))"))
    }

    pub fn branch(&mut self) -> Option<String> {
        let label = self.module.random.any(&self.labels)?.clone();
        Some(format!("(br_if {label} {})", self.condition()))
    }

    pub fn repeat(&mut self) -> Option<String> {
        self.counted_loop(|body| body.statements() + &body.statements())
    }

    /// A loop of a few trips around the code that `trip` writes, if there is room for one.
    pub fn counted_loop(&mut self, trip: impl FnOnce(&mut Self) -> String) -> Option<String> {
        let count = self.random().pick(&[2, 3, 5, 10]);
        if self.trips * count > MAX_TRIPS {
            return None;
        }
        self.spend(count)?;
        let (counter, done, next) = (self.local(I32), self.name("done"), self.name("next"));
        self.variables.push(Variable { name: counter.clone(), slot: I32.into(), role: Role::ReadOnly });
        self.labels.push(done.clone());
        self.trips *= count;
        let code = trip(self);
        self.trips /= count;
        self.labels.pop();
        self.variables.pop();

        let mut first = format!("(i32.const {count})");
        if self.percent(50) {
            first = format!("(i32.sub {first} (i32.and {} (i32.const 1)))", self.hidden_number());
        }
        let left = format!("(local.tee {counter} (i32.sub (local.get {counter}) (i32.const 1)))");
        Some(format!(
            "(local.set {counter} {first}) (block {done} (loop {next} {code} (br_if {next} {left})))"
        ))
    }

    /// Tries one value as several types in turn. Each arm has it in a variable of its type.
    pub fn type_switch(&mut self) -> Option<String> {
        let some_type = self.types.any_reference(self.module.random);
        let ty = self.types.widen(self.module.random, some_type);
        if ty == EXNREF {
            return None;
        }
        let value = self.tested_value(ty, 1);
        let (set, get) = self.bind(ty, &value);
        let done = self.name("done");
        let mut arms = vec![];
        for number in 1..=self.random().within(1..=4) {
            // A cast cannot tell that null is avoided.
            let target = match self.types.narrow(self.module.random, ty) {
                ValueType::Ref(heap, Null::Avoided) => ValueType::Ref(heap, Null::Excluded),
                target => target,
            };
            if !self.types.validates(target, ty) {
                continue;
            }
            let (name, other) = (self.local(target), self.name("other"));
            self.variables.push(Variable { name: name.clone(), slot: target.into(), role: Role::Ordinary });
            let code = self.statements();
            self.variables.pop();
            let note = format!("(call {} (i64.const {number}))", self.module.own("note"));
            let cast = format!("(local.set {name} (br_on_cast_fail {other} {ty} {target} {get}))");
            arms.push(format!("(drop (block {other} (result {ty}) {cast} {note} {code} (br {done})))"));
        }
        Some(format!("{set} (block {done} {})", spaced(arms)))
    }

    pub fn throw(&mut self) -> Option<String> {
        if !self.may_throw {
            return None;
        }
        let mut code = self.throw_new()?;
        if self.percent(20) {
            let none = self.name("none");
            code = format!("(block {none} (throw_ref (br_on_null {none} {})))", self.value(EXNREF, 2));
        }
        Some(format!("(if {} (then {code}))", self.condition()))
    }

    fn throw_new(&mut self) -> Option<String> {
        let Tag { name, payload } = self.module.random.any(&self.module.scope.tags)?.clone();
        let slots = Vec::from_iter(payload.into_iter().map(Slot::from));
        // An exception may hold another, but not without end.
        let depth = if slots.iter().any(|slot| slot.holds == EXNREF) { 0 } else { 1 };
        Some(format!("(throw {name} {})", self.values(&slots, depth)))
    }

    /// An exception as a value.
    pub fn new_exception(&mut self) -> String {
        let Some(throw) = self.throw_new() else { return self.module.null(Heap::Exn) };
        let caught = self.name("caught");
        format!("(block {caught} (result exnref) (try_table (catch_all_ref {caught}) {throw}) (unreachable))")
    }

    /// Looks into a new exception, once it has been the only holder of its payload for a while.
    pub fn hold_exception(&mut self) -> Option<String> {
        if self.module.scope.tags.is_empty() {
            return None;
        }
        let (garbage, exception) = (self.churn()?, self.new_exception());
        let (set, get) = self.bind(EXNREF, &exception);
        Some(format!("{set} {garbage} {}", self.observe_value(EXNREF, &get)))
    }

    /// Code with a handler for one tag. Other exceptions go on, if they may, after a cleanup.
    pub fn attempt(&mut self) -> Option<String> {
        let Tag { name: tag, payload } = self.module.random.any(&self.module.scope.tags)?.clone();
        let may_throw = mem::replace(&mut self.may_throw, true);
        let mut code = self.statement() + &self.statements();
        if self.percent(30) {
            code += &self.throw().expect("there is a tag");
        }
        self.may_throw = may_throw;

        let handler =
            self.consume(&payload) + &if self.percent(30) { self.statements() } else { String::new() };
        let cleanup = self.churn().unwrap_or_default();
        let label = self.name("try");
        if self.module.plan.has_legacy_try {
            let rethrow = if may_throw { format!("(rethrow {label})") } else { String::new() };
            return Some(format!(
                "(try {label} (do {code}) (catch {tag} {handler}) (catch_all {cleanup} {rethrow}))"
            ));
        }
        let rethrow = if may_throw { "(throw_ref)" } else { "(drop)" };
        Some(format!(
            "(block {label}
               (block {label}.other (result exnref)
                 (block {label}.caught (result {})
                   (try_table (catch {tag} {label}.caught) (catch_all_ref {label}.other) {code})
                   (br {label}))
                 {handler} (br {label}))
               {cleanup} {rethrow})",
            spaced(&payload)
        ))
    }
}
